"""record."""

from typing import Annotated

import typer

from jouletrace.cli.machine import check_duration
from jouletrace.cli.options import Format, FormatOption, StoreOption, open_store, with_settings
from jouletrace.models.errors import UserError

_BRIEF = (
    *("run_id", "time_s", "energy_j", "cpu_busy_s", "interrupts", "polls"),
    *("rx_packets", "tx_packets", "lost_events", "status"),
)


@with_settings("ring_mb", "host_root")
def record(
    context: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(help="After --, a command to record around.")
    ] = None,
    interface: Annotated[str | None, typer.Option(help="The network interface to trace.")] = None,
    duration_s: Annotated[
        float | None, typer.Option(help="Stop after this long. Else with the command, or Ctrl-C.")
    ] = None,
    campaign: Annotated[str, typer.Option(help="The run's campaign.")] = "recorded",
    workload: Annotated[str | None, typer.Option(help="The run's workload.")] = None,
    system: Annotated[str, typer.Option(help="The run's system.")] = "linux",
    load: Annotated[float | None, typer.Option(help="The load that you apply.")] = None,
    recover: Annotated[
        bool, typer.Option("--recover", help="Save the recordings that were cut off.")
    ] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Trace an interface's interrupts and polls, and store them as a run."""
    if recover and (interface or command):
        raise UserError("--recover takes no interface and no command.")
    if not (recover or interface):
        raise UserError("Name the interface to trace with --interface.")
    check_duration(duration_s)

    from jouletrace.cli.output import print_rows, remark
    from jouletrace.collector import saving
    from jouletrace.collector.recording import record_run
    from jouletrace.loaders.store.catalog import Catalog

    opened = open_store(context)
    if interface:
        about = {"campaign": campaign, "workload": workload, "system": system, "load": load}
        run_ids = [record_run(opened, interface, about, duration_s, command or [], remark)]
    else:
        run_ids = list(saving.recover(opened))
    runs = Catalog(opened).in_order(run_ids)
    for run in runs[runs.notes.notna()].itertuples():
        remark(f"{run.run_id}: {run.notes}")
    print_rows(runs, form, _BRIEF)
    if (runs.status == "failed").any():
        raise typer.Exit(1)
