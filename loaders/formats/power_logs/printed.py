"""Read one measurement of power from what a command printed."""

import json
import math
import re
from typing import Any

from jouletrace.loaders.formats.outputs import unwrap
from jouletrace.loaders.formats.power_logs.sources import DCMI_NAMES, IPMI_READING
from jouletrace.loaders.formats.problems import FormatError, quoted

_PLAIN = re.compile(r"([0-9]+(?:\.[0-9]*)?(?:e[+-]?[0-9]+)?)\s*(?:W|Watts?)?", re.IGNORECASE)
# A controller that is not measuring still prints its last reading.
_DCMI_IS_OFF = re.compile(r"Power reading state is:\s*deactivated|Power Measurement\s*:\s*Not")


def printed_watts(text: str) -> float:
    """Take a number, IPMI's reading or Redfish's JSON. Errors follow the program's name."""
    text = unwrap(text).strip()
    if plain := _PLAIN.fullmatch(text):
        found = [float(plain[1])]
    else:
        found = _from_redfish(text) if text.startswith("{") else _from_ipmi(text)
    if len(found) > 1:
        raise FormatError(f"printed {len(found)} readings: make it print one, or their sum")
    if not found:
        printed = quoted(text, 120) if text else "nothing"
        raise FormatError(f"printed {printed}, not one number of watts")
    if not 0 < found[0] < math.inf:
        raise FormatError(f"read {found[0]:g} W, so it is not measuring")
    return found[0]


def _from_ipmi(text: str) -> list[float]:
    if _DCMI_IS_OFF.search(text):
        raise FormatError("says that power readings are switched off")
    lines = (IPMI_READING.match(line[:300].strip()) for line in text.split("\n"))
    readings = [line for line in lines if line and _PLAIN.fullmatch(line["watts"])]
    # The others in DCMI's answer are its minimum, maximum and average.
    present = [reading for reading in readings if reading["name"] in DCMI_NAMES]
    return [float(reading["watts"]) for reading in present or readings]


def _from_redfish(text: str) -> list[float]:
    """Read a chassis's Power or EnvironmentMetrics, or a Sensor in watts."""
    try:
        answer = json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return []
    controls = answer.get("PowerControl")
    controls = controls if isinstance(controls, list) else [answer]
    # Some controllers list the processors and the memory after the whole chassis.
    values = (
        _member(next(iter(controls), None), "PowerConsumedWatts"),
        _member(answer.get("PowerWatts"), "Reading"),
        answer.get("Reading") if answer.get("ReadingUnits") == "W" else None,
    )
    return [value for value in values if isinstance(value, float)]


def _member(table: Any, name: str) -> Any:
    return table.get(name) if isinstance(table, dict) else None
