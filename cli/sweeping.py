"""sweep, restore and doctor."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.options import Format, FormatOption, StoreOption, open_store, with_settings
from loaders.settings import setting
from models.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from collector.host import Host
    from loaders.store.store import Store

MACHINE_SETTINGS = ("host_root", "state_folder")
RESULT_COLUMNS = (
    *("load", "itr_us", "dvfs_ghz", "power_cap_w", "time_s", "p50_us", "p99_us"),
    *("energy_j", "cpu_busy_s", "status"),
)


def open_host() -> "Host":
    from collector.host import Host

    root = Path(setting("host_root") or "/").expanduser().absolute()
    if not root.is_dir():
        raise UserError(f"--host-root {root} is not a folder.")
    return Host(root)


def stored_runs(store: "Store", run_ids: list[str]) -> "pd.DataFrame":
    """In the order given, which is the order that they ran in."""
    from loaders.store.catalog import Catalog

    place = "list_position(?::VARCHAR[], run_id)"
    return Catalog(store).frame(f"WHERE {place} > 0 ORDER BY {place}", [run_ids, run_ids])


@contextmanager
def exiting_on_signal(advice: str = "") -> Iterator[None]:
    from cli.output import remark
    from collector.stopping import Stopped

    try:
        yield
    except Stopped as stop:
        remark(f"Stopped by {stop}. The knobs are restored, and finished trials stored.{advice}")
        raise typer.Exit(stop.exit_status) from None


@with_settings("ring_mb", *MACHINE_SETTINGS)
def sweep(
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

    from cli.output import print_rows, remark
    from collector.sweeps.bench import knobs_for
    from collector.sweeps.grid import agenda_of, run_sweep
    from collector.sweeps.plan import planned_rows
    from collector.sweeps.sweep_file import SweepFile
    from models.runs import own_knobs

    file, opened, host = SweepFile(path, campaign), open_store(store), open_host()
    agenda = agenda_of(file, opened, host, retry_failed)
    remark(agenda.words(file))
    if dry_run:
        print_rows(pd.DataFrame(planned_rows(file, agenda.pending)), form)
        file.check_machine(knobs_for(file, host))
        return
    with exiting_on_signal(" Run the same command to resume."):
        made = run_sweep(file, opened, host, agenda.pending, remark) if agenda.pending else []
    runs = stored_runs(opened, [run["run_id"] for run in made])
    print_rows(runs, form, ["run_id", "system", *own_knobs(runs.columns), *RESULT_COLUMNS])
    if failed := int((runs.status == "failed").sum()):
        raise UserError(
            f"{failed:,} of {len(runs):,} trials failed. --retry-failed runs them again."
        )


@with_settings(*MACHINE_SETTINGS)
def restore(
    forget: Annotated[
        bool, typer.Option("--forget", help="Give up on the values that cannot be put back.")
    ] = False,
) -> None:
    """Put back the knobs that a killed sweep or policy, or tune --apply, left changed."""
    from cli.output import remark
    from collector.knobs.control import restore_knobs

    with exiting_on_signal():
        restore_knobs(open_host(), remark, forget=forget)


@with_settings(*MACHINE_SETTINGS)
def doctor(
    interface: Annotated[str | None, typer.Option(help="Examine only this interface.")] = None,
    form: FormatOption = Format.table,
) -> None:
    """List what this machine can measure and set, what would disturb a sweep, and the fixes."""
    import pandas as pd

    from cli.output import print_rows, tame
    from collector.doctor import examine

    findings = examine(open_host(), interface)
    if form is not Format.table:
        print_rows(
            pd.DataFrame([asdict(each) | {"fix": each.fix or None} for each in findings]), form
        )
        return
    # Sentences are too long for columns.
    width = max(len(each.name) for each in findings)
    titles = {"measure": "Measuring", "set": "Setting", "disturb": "Disturbances"}
    for topic, title in titles.items():
        print(title)
        for each in (each for each in findings if each.topic == topic):
            verdict = "ok" if each.is_fine else "warn" if topic == "disturb" else "no"
            print(tame(f"  {verdict:4}  {each.name:{width}}  {each.detail}"))
            if each.fix:
                print(tame(f"  {'':4}  {'':{width}}  fix: {each.fix}"))
