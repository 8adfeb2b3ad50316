"""sweep and restore."""

from pathlib import Path
from typing import Annotated

import typer

from jouletrace.cli.machine import MACHINE_SETTINGS, RESULT_COLUMNS, exiting_on_signal, open_host
from jouletrace.cli.options import Format, FormatOption, StoreOption, open_store, with_settings
from jouletrace.models.errors import UserError


@with_settings("ring_mb", *MACHINE_SETTINGS)
def sweep(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="SWEEP.toml", help="The sweep file.")],
    campaign: Annotated[str | None, typer.Option(help="In place of the file's own.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the trials and check the machine. No change.")
    ] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Also run the trials stored as failed.")
    ] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Record a workload under a grid of settings. Run it again to resume."""
    import pandas as pd

    from jouletrace.cli.output import print_rows, remark
    from jouletrace.collector.sweeps.bench import knobs_for
    from jouletrace.collector.sweeps.grid import backlog_of, run_sweep
    from jouletrace.collector.sweeps.sweep_file import SweepFile
    from jouletrace.collector.sweeps.trials import planned_rows
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.models.knobs import own_knobs

    opened = open_store(context)
    file, host = SweepFile(path, campaign, settings=opened.settings), open_host(context)
    backlog = backlog_of(file, opened, host, retry_failed)
    remark(backlog.words(file))
    if dry_run:
        print_rows(pd.DataFrame(planned_rows(file, backlog.pending)), form)
        file.check_machine(knobs_for(file, host), remark)
        file.meters(host)
        return
    with exiting_on_signal(" Run the same command to resume."):
        made = run_sweep(file, opened, host, backlog.pending, remark) if backlog.pending else []
    runs = Catalog(opened).in_order([run["run_id"] for run in made])
    print_rows(runs, form, ["run_id", "system", *own_knobs(runs.columns), *RESULT_COLUMNS])
    if failed := int((runs.status == "failed").sum()):
        raise UserError(
            f"{failed:,} of {len(runs):,} trials failed. --retry-failed runs them again."
        )


@with_settings(*MACHINE_SETTINGS)
def restore(
    context: typer.Context,
    forget: Annotated[
        bool, typer.Option("--forget", help="Give up on the values that cannot be put back.")
    ] = False,
) -> None:
    """Put back the knobs that a killed sweep or policy, or tune --apply, left changed."""
    from jouletrace.cli.output import remark
    from jouletrace.collector.knobs.control import restore_knobs

    with exiting_on_signal():
        restore_knobs(open_host(context), remark, forget=forget)
