"""The knobs of a machine: read, set, and put back."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from jouletrace.collector.host import Host
from jouletrace.collector.knobs.declared import Declared
from jouletrace.collector.knobs.delay import Delay, Method
from jouletrace.collector.knobs.frequency import Frequency, Preference
from jouletrace.collector.knobs.knob import Knob, PartKnob
from jouletrace.collector.knobs.network import BusyPoll, Deferrals, Frames, Suspension, TxDelay
from jouletrace.collector.knobs.power_cap import PowerCap
from jouletrace.collector.knobs.sleep import IdleGovernor, SleepLimit
from jouletrace.collector.knobs.turbo import Turbo
from jouletrace.collector.knobs.uncore import Uncore
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_NAMES
from jouletrace.models.runs import Run

_ALWAYS_GIVEN = (*KNOB_NAMES, SleepLimit.name)


def all_knobs(host: Host, interface: str, method: Method = "auto") -> list[Knob]:
    """List the built-in knobs in the order to set them, whether or not this machine has them."""
    delay, frequency = Delay(host, interface, method), Frequency(host)
    return [
        delay,
        *(part(delay) for part in (Frames, TxDelay, Deferrals, Suspension)),
        BusyPoll(host),
        Turbo(host),
        frequency,
        Preference(frequency),
        *(kind(host) for kind in (Uncore, PowerCap, SleepLimit, IdleGovernor)),
    ]


def knobs_of(
    host: Host,
    interface: str,
    method: Method = "auto",
    names: Collection[str] = (),
    declared: Mapping[str, str] | None = None,
) -> dict[str, Knob]:
    """Give the delay, frequency, power cap and sleep limit, and any others that are named.

    `declared` gives the path of each knob that a sweep file defines.
    """
    own = [Declared(host, name, path) for name, path in (declared or {}).items()]
    knobs = (*all_knobs(host, interface, method), *own)
    return {knob.name: knob for knob in knobs if knob.name in (*_ALWAYS_GIVEN, *names)}


def to_hold(knobs: Mapping[str, Knob], names: Collection[str]) -> list[Knob]:
    """List the knobs to take control of, in order to set the named ones."""
    wholes = [knob.whole for name in names if isinstance(knob := knobs[name], PartKnob)]
    return [knob for name, knob in knobs.items() if name in names or knob in wholes]


def fields_of(knob: Knob) -> Run:
    """Read a knob's run fields. What cannot be read is left out."""
    with suppress(UserError, OSError, ValueError):
        return knob.current()
    return {}


def read_setting(knobs: Mapping[str, Knob], swept: Collection[str] = ()) -> Run:
    """Read back the knobs that every run has, and the swept ones. Never raises.

    Every machine has some value for the rest too, but it would not tell settings apart.
    """
    read = (fields_of(knob) for name, knob in knobs.items() if name in (*KNOB_NAMES, *swept))
    return {name: value for fields in read for name, value in fields.items()}
