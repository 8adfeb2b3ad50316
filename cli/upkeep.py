"""store verify, store compact and store remove."""

from dataclasses import asdict
from typing import Annotated

import typer

from jouletrace.cli import options as shared
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    existing_store,
    filters_of,
    open_catalog,
)
from jouletrace.models.errors import UserError

store_app = typer.Typer(help="Check and tidy the store.", no_args_is_help=True)


@store_app.command()
def verify(
    context: typer.Context, store: StoreOption = None, form: FormatOption = Format.table
) -> None:
    """Read every file against its checksums, and every trace against its summary."""
    import pandas as pd

    from jouletrace.cli.output import print_rows, progress_bar, remark
    from jouletrace.loaders.store import verifying

    with progress_bar("Verifying") as progress:
        faults = list(verifying.verify(existing_store(context), progress))
    if faults or form is not Format.table:
        print_rows(pd.DataFrame(map(asdict, faults), columns=["run_id", "problem"]), form)
    if faults:
        raise UserError(
            "The store has faults. Use `store remove` on the runs named, and `store compact "
            "--drop-damaged` for a catalog file; then import them again."
        )
    remark("The store is sound.")


@store_app.command()
def compact(
    context: typer.Context,
    grace_s: Annotated[
        float, typer.Option(min=0, help="Keep dropped files this long, for readers that have them.")
    ] = 3600,
    drop_damaged: Annotated[
        bool, typer.Option("--drop-damaged", help="Give up the runs of damaged catalog files.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Merge the catalog into one file, and delete files that are no longer used."""
    from jouletrace.cli.output import remark
    from jouletrace.loaders.store import upkeep

    freed_bytes = upkeep.compact(existing_store(context), grace_s, drop_damaged)
    remark(f"Compacted; {freed_bytes / 1e6:,.1f} MB freed.")


@store_app.command()
@shared.with_filters
def remove(
    context: typer.Context,
    run_id: Annotated[list[str] | None, typer.Argument(help="Runs to remove.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    store: StoreOption = None,
) -> None:
    """Remove runs by id or by filter. Their files go at a later compact."""
    from jouletrace.cli.output import remark
    from jouletrace.loaders.store import upkeep
    from jouletrace.models.labels import count

    catalog = open_catalog(context)
    filters = filters_of(context, catalog)
    if not run_id and not filters.active():
        raise UserError("Name the runs to remove, by id or with a filter such as --campaign.")
    matching = set(catalog.runs(filters).run_id)
    if unknown := [name for name in run_id or () if name not in matching]:
        raise UserError(f"No run {unknown[0]!r} matches; nothing was removed.")
    if not matching:
        raise UserError("No run matches; nothing was removed.")
    doomed = set(run_id or matching)
    if dry_run:
        remark(f"Would remove {count(len(doomed), 'run')}.")
    else:
        remark(f"Removed {count(upkeep.remove(catalog.store, doomed), 'run')}.")


@store_app.command()
def define(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Such as total_energy_j.")] = None,
    terms: Annotated[
        str | None, typer.Argument(metavar="[SUM]", help="Such as energy_j+dram_energy_j.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Remove the named sum.")] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Name a sum of columns, to use as a metric everywhere. With no name, list the sums."""
    import pandas as pd

    from jouletrace.api import sums
    from jouletrace.cli.output import print_rows

    if (name or forget) and (not name or bool(terms) == forget):
        raise UserError("Give a name and its sum, or a name and --forget.")
    if name:
        sums.define(existing_store(context), name, terms)
    print_rows(pd.DataFrame(open_catalog(context).sums.items(), columns=["name", "sum"]), form)
