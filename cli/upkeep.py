"""store: correct, share, check and tidy a store."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.api.questions import RunsQuestion
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    existing_store,
    open_catalog,
    open_store,
    question_of,
    with_filters,
)
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count

if TYPE_CHECKING:
    from jouletrace.api.corrections import Selection
    from jouletrace.loaders.store.store import Store

store_app = typer.Typer(help="Correct, copy, check and tidy the store.", no_args_is_help=True)

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")]
RunIds = Annotated[list[str] | None, typer.Argument(help="Runs, by id.")]


def _selection(
    context: typer.Context, run_ids: list[str] | None, every: bool = False
) -> "Selection":
    from jouletrace.api.corrections import Selection

    return Selection(question_of(context, RunsQuestion), tuple(run_ids or ()), every)


def _report(sentence: str, runs: int, form: Format) -> None:
    import pandas as pd

    from jouletrace.cli.output import print_rows, remark

    remark(sentence)
    if form is not Format.table:
        print_rows(pd.DataFrame({"runs": [runs]}), form)


@store_app.command("set")
@with_filters
def set_(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(metavar="[RUN_ID]... COLUMN=VALUE...", help="COLUMN= clears a value."),
    ],
    run: Annotated[list[str] | None, typer.Option(help="A run whose id holds an = sign.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every run in the store.")] = False,
    dry_run: DryRun = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Relabel runs, or give them a column. Ids, traces and links stay."""
    from jouletrace.api.corrections import set_columns

    pairs = [word.split("=", 1) for word in words if "=" in word]
    chosen = _selection(context, [*(run or ()), *(w for w in words if "=" not in w)], every)
    values = [(name, value) for name, value in pairs]
    _report(*set_columns(existing_store(context), chosen, values, dry_run), form)


@store_app.command()
@with_filters
def exclude(
    context: typer.Context,
    run_id: RunIds = None,
    reason: Annotated[str | None, typer.Option(help="Why. The Runs page shows it.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Let these runs count again.")] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Take runs out of every answer, and keep them with the reason."""
    from jouletrace.api import corrections

    if clear == (reason is not None):
        raise UserError("Give --reason TEXT to exclude runs, or --clear to let them count again.")
    _report(
        *corrections.exclude(existing_store(context), _selection(context, run_id), reason), form
    )


@store_app.command()
@with_filters
def remove(
    context: typer.Context,
    run_id: RunIds = None,
    dry_run: DryRun = False,
    store: StoreOption = None,
) -> None:
    """Remove runs by id or by filter. Their files go at a later compact."""
    from jouletrace.cli.output import remark, warn
    from jouletrace.loaders.store import upkeep
    from jouletrace.loaders.store.database import disconnect

    catalog, chosen = open_catalog(context), _selection(context, run_id)
    doomed = chosen.run_ids(catalog, "remove", "removed")
    if dry_run:
        remark(f"Would remove {count(len(doomed), 'run')}.")
    else:
        # DuckDB's copy of a wide catalog's footers takes as much memory as the rewriting does.
        disconnect()
        remark(f"Removed {count(upkeep.remove(catalog.store, doomed, str(chosen), warn), 'run')}.")


@store_app.command()
def log(
    context: typer.Context, store: StoreOption = None, form: FormatOption = Format.table
) -> None:
    """List every change to the store, oldest first."""
    from jouletrace.cli.output import print_rows
    from jouletrace.loaders.store.log import log as read_log
    from jouletrace.loaders.store.store import REPAIR_ADVICE

    rows, faults = read_log(existing_store(context))
    print_rows(rows, form)
    if faults:
        raise UserError("\n".join([*faults, REPAIR_ADVICE]))


@store_app.command()
def undo(
    context: typer.Context,
    redo: Annotated[bool, typer.Option("--redo", help="Reverse the last undo instead.")] = False,
    dry_run: DryRun = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Reverse the last change, an import included. Repeat it to go further back."""
    from jouletrace.loaders.store.log import undo as reverse

    _report(*reverse(existing_store(context), redo, dry_run), form)


@store_app.command()
@with_filters
def copy(
    context: typer.Context,
    to: Annotated[str, typer.Option(metavar="STORE", help="A new folder, or a prefix in S3.")],
    run_id: RunIds = None,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Write some of the runs as a store of their own, with no path of this machine."""
    from jouletrace.api.corrections import copy_runs
    from jouletrace.cli.output import progress_bar

    with progress_bar("Copying") as progress:
        done = copy_runs(existing_store(context), _selection(context, run_id, True), to, progress)
    _report(*done, form)


@store_app.command()
def verify(
    context: typer.Context, store: StoreOption = None, form: FormatOption = Format.table
) -> None:
    """Check the history for gaps, and every file against its checksums."""
    import pandas as pd

    from jouletrace.cli.output import print_rows, progress_bar, remark
    from jouletrace.loaders.store import verifying
    from jouletrace.loaders.store.store import REPAIR_ADVICE

    with progress_bar("Verifying") as progress:
        faults = list(verifying.verify(existing_store(context), progress))
    if faults or form is not Format.table:
        print_rows(pd.DataFrame(map(asdict, faults), columns=["run_id", "problem"]), form)
    if faults:
        raise UserError(f"The store has faults. {REPAIR_ADVICE}")
    remark("The store is sound.")


@store_app.command()
def repair(
    context: typer.Context, store: StoreOption = None, form: FormatOption = Format.table
) -> None:
    """Rebuild the catalog from whatever survives. It deletes nothing."""
    _repair(open_store(context), form)


def _repair(store: "Store", form: Format | None) -> None:
    import pandas as pd

    from jouletrace.cli.output import print_rows, progress_bar, remark
    from jouletrace.loaders.store.repair import repair as mend

    with progress_bar("Repairing") as progress:
        repaired = mend(store, progress)
    if form and form is not Format.table:
        rows = map(asdict, repaired.findings)
        print_rows(pd.DataFrame(rows, columns=["outcome", "run_id", "detail"]), form)
    else:
        for each in repaired.findings:
            remark(f"{each.outcome}: {f'run {each.run_id}: ' if each.run_id else ''}{each.detail}")
    remark(repaired.summary)


@store_app.command()
def compact(
    context: typer.Context,
    grace_s: Annotated[
        float, typer.Option(min=0, help="Keep dropped files this long, for readers and for undo.")
    ] = 3600,
    drop_damaged: Annotated[
        bool, typer.Option("--drop-damaged", help="Repair first, and delete the damaged files.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Merge the catalog into one file, and delete files that are no longer used."""
    from jouletrace.cli.output import remark
    from jouletrace.loaders.store import upkeep

    opened, freed_bytes = open_store(context), 0
    if drop_damaged:
        _repair(opened, None)
        freed_bytes = upkeep.delete_set_aside(opened)
    freed_bytes += upkeep.compact(opened, grace_s, remark)
    remark(f"Compacted; {freed_bytes / 1e6:,.1f} MB freed.")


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
