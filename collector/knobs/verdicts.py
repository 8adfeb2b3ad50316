"""Compare what a trial asked of the knobs with what the machine did, and mark the run."""

from collections.abc import Mapping

from jouletrace.collector.host import Host
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import Knob, Level
from jouletrace.collector.knobs.sleep import SleepLimit
from jouletrace.models.knobs import KNOB_FIELDS, MODE_OF, own_knobs
from jouletrace.models.labels import plain, setting_label
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run


def note_moved_knobs(report: Run, before: Run, now: Run) -> None:
    """`before` and `now` are readings of the knobs, from each end of the trial."""
    if any(now.get(n) != before.get(n) for n in (*KNOB_FIELDS, *own_knobs({*before, *now}))):
        add_note(report, f"another program changed the setting to {setting_label(now)}", "suspect")


def note_applied_values(
    run: Run, setting: Mapping[str, Level], knobs: Mapping[str, Knob], host: Host
) -> None:
    """Note where the run's knob fields, which were read back, differ from the setting."""
    for name, asked in setting.items():
        if name not in knobs or (name in MODE_OF and isinstance(asked, str)):
            continue
        if (taken := run.get(knobs[name].column)) is None:
            add_note(run, f"{name} did not read back as one value", "suspect")
        # A sleep limit is stored as the latency of the deepest state that it leaves.
        elif name != SleepLimit.name and plain(asked) != plain(taken):
            add_note(run, f"asked for {name} {plain(asked)}, and the machine took {plain(taken)}")
    note_unmeasured_frequency(run, host)


def note_unmeasured_frequency(run: Run, host: Host) -> None:
    """Note a pinned frequency that this machine is known not to keep to."""
    if not (ghz := run.get("dvfs_ghz")):
        return
    frequency = Frequency(host)
    if frequency.takes_only_hints:
        add_note(run, "amd-pstate's active mode takes the frequency only as a hint")
    if not run.get("achieved_ghz") and frequency.boosts(ghz):
        add_note(run, f"turbo was on, and takes the top step of {ghz:g} GHz higher", "suspect")
