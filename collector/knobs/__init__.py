"""The knobs of a machine: read, set, and put back."""

from contextlib import suppress

from jouletrace.collector.host import Host
from jouletrace.collector.knobs.delay import Delay, Method
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import Knob
from jouletrace.collector.knobs.power_cap import PowerCap
from jouletrace.collector.knobs.sleep_limit import SleepLimit
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_FIELDS
from jouletrace.models.runs import Run


def knobs_of(host: Host, interface: str, method: Method = "auto") -> dict[str, Knob]:
    """By name, whether or not this machine has them."""
    knobs = (Delay(host, interface, method), Frequency(host), PowerCap(host), SleepLimit(host))
    return {knob.name: knob for knob in knobs}


def fields_of(knob: Knob) -> Run:
    """What cannot be read is left out."""
    with suppress(UserError, OSError, ValueError):
        return knob.current()
    return {}


def current_setting(host: Host, interface: str) -> Run:
    """Those of a run's knob fields that can be read now. Changes nothing, and never raises."""
    found = [fields_of(knob) for knob in knobs_of(host, interface).values()]
    return {name: fields[name] for fields in found for name in KNOB_FIELDS if name in fields}
