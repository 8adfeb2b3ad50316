"""init, testbed, sweep and restore."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.cli.machine import MACHINE_SETTINGS, RESULT_COLUMNS, exiting_on_signal, open_host
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    open_store,
    settings_of,
    with_settings,
)
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.collector.sweeps.sweep_file import SweepFile

_File = Annotated[Path, typer.Argument(metavar="SWEEP.toml", help="The sweep file.")]
_Campaign = Annotated[str | None, typer.Option(help="In place of the file's own.")]
_DryRun = Annotated[
    bool, typer.Option("--dry-run", help="List the trials and check the machine. No change.")
]
_RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Also run the trials stored as failed.")
]


class Server(StrEnum):
    memcached = "memcached"
    redis = "redis"
    nginx = "nginx"


@with_settings("host_root")
def init(
    context: typer.Context,
    workload: Annotated[
        Server, typer.Argument(metavar="memcached|redis|nginx", help="The server.")
    ],
    interface: Annotated[
        str | None, typer.Option(help="Where requests arrive. By default, the default route's.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, as in memcached.toml.")
    ] = None,
) -> None:
    """Write a first sweep file for a server, with this machine's delays and frequencies."""
    import shlex

    from jouletrace.cli.output import remark
    from jouletrace.collector.sweeps.starter import write_starter

    path = output or Path(f"{workload}.toml")
    write_starter(workload.value, path, open_host(context), interface, remark)
    remark(f"To try it on this machine alone, as root: jouletrace testbed {shlex.quote(str(path))}")


@with_settings("ring_mb", *MACHINE_SETTINGS)
def testbed(
    context: typer.Context,
    path: _File,
    campaign: _Campaign = None,
    machine_wide: Annotated[
        bool,
        typer.Option("--machine-wide", help="Also sweep the whole machine's knobs, as dvfs_ghz."),
    ] = False,
    dry_run: _DryRun = False,
    retry_failed: _RetryFailed = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
    # The link whose namespaces this process was started in, by the same command outside them.
    inside: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run a sweep file on one machine, with the server and the load in two network namespaces."""
    settings = settings_of(context)
    if inside:
        from jouletrace.cli.output import remark
        from jouletrace.collector.testbed.adapting import in_testbed

        host = open_host(context)
        with in_testbed(inside, path, campaign, settings, host, machine_wide, remark) as file:
            _sweep(context, file, dry_run, retry_failed, form)
        return

    from jouletrace.collector.testbed.sweep import sweep_testbed

    given = {
        "--dry-run": dry_run,
        "--retry-failed": retry_failed,
        f"--campaign={campaign}": campaign,
    }
    flags = [f"--format={form}", *filter(given.get, given)]
    raise typer.Exit(sweep_testbed(path, settings, flags, machine_wide))


@with_settings("ring_mb", *MACHINE_SETTINGS)
def sweep(
    context: typer.Context,
    path: _File,
    campaign: _Campaign = None,
    dry_run: _DryRun = False,
    retry_failed: _RetryFailed = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Record a workload under a grid of settings. Run it again to resume."""
    from jouletrace.collector.sweeps.sweep_file import SweepFile

    file = SweepFile(path, campaign, settings=settings_of(context))
    _sweep(context, file, dry_run, retry_failed, form)


def _sweep(
    context: typer.Context, file: "SweepFile", dry_run: bool, retry_failed: bool, form: Format
) -> None:
    import pandas as pd

    from jouletrace.cli.output import print_rows, remark
    from jouletrace.collector.sweeps.bench import knobs_for
    from jouletrace.collector.sweeps.grid import backlog_of, run_sweep
    from jouletrace.collector.sweeps.trials import planned_rows
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.models.knobs import own_knobs

    opened, host = open_store(context), open_host(context)
    backlog = backlog_of(file, opened, host, retry_failed)
    remark(backlog.words(file))
    if dry_run:
        print_rows(pd.DataFrame(planned_rows(file, backlog.pending)), form)
        file.check_machine(knobs_for(file, host), remark)
        file.meters(host)
        return
    with exiting_on_signal(" Run the same command to resume."):
        made = run_sweep(file, opened, host, backlog, remark) if backlog.pending else []
    runs = Catalog(opened).in_order([run["run_id"] for run in made])
    meters = [f"{name}_power_w" for name in file.spec.meters]
    means = ["mean_us"] if runs.p99_us.isna().all() else []
    brief = [*own_knobs(runs.columns), *RESULT_COLUMNS[:-1], *means, *meters, "status"]
    print_rows(runs, form, ["run_id", "system", *brief])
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
    """Put back the knobs that a killed sweep or policy, apply or tune --apply left changed."""
    from jouletrace.cli.output import remark
    from jouletrace.collector.knobs.control import restore_knobs

    with exiting_on_signal():
        restore_knobs(open_host(context), remark, forget=forget)
