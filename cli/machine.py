"""What the verbs that trace or change this machine share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from jouletrace.cli.options import settings_of
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.collector.host import Host

MACHINE_SETTINGS = ("host_root", "state_folder")
RESULT_COLUMNS = (
    *("load", "itr_us", "dvfs_ghz", "power_cap_w", "time_s", "p50_us", "p99_us"),
    *("energy_j", "cpu_busy_s", "status"),
)


@contextmanager
def exiting_on_signal(advice: str = "") -> Iterator[None]:
    from jouletrace.cli.output import remark
    from jouletrace.collector.stopping import Stopped

    try:
        yield
    except Stopped as stop:
        remark(f"Stopped by {stop}. The knobs are restored, and finished trials stored.{advice}")
        raise typer.Exit(stop.exit_status) from None


def open_host(context: typer.Context) -> "Host":
    from jouletrace.collector.host import Host

    return Host.from_settings(settings_of(context))


def check_duration(duration_s: float | None) -> None:
    if duration_s is not None and not 0 < duration_s < math.inf:
        raise UserError(f"--duration-s must be above 0, not {duration_s:g}.")
