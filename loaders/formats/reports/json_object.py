"""Results that a user's own script prints as a JSON object."""

import json
import math
import re
from contextlib import suppress

from jouletrace.loaders.formats.outputs import Output
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.store.segments import INTERNAL_FIELDS
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.metrics import CATALOGUE
from jouletrace.models.quality import add_note
from jouletrace.models.runs import KEY_FIELDS, TEXT_FIELDS, Run

# These describe a run, so a workload may not set them.
_RESERVED = frozenset({*KEY_FIELDS, *TEXT_FIELDS, *INTERNAL_FIELDS, "repeat", "has_trace"})
_OWN_FIGURES = {"time_s": "bench_time_s", "energy_j": "bench_energy_j"}


def parse_json(text: str) -> Output | None:
    """Read the last object that starts a line, so that a script may print progress first."""
    found, end = None, 0
    for start in re.finditer(r"^[ \t]*(?=\{)", text, re.MULTILINE):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                found, end = json.JSONDecoder(parse_int=float).raw_decode(text, start.end())
    if found is None:
        return None
    results: Run = {}
    for name, value in found.items():
        is_number = isinstance(value, float) and math.isfinite(value)
        is_allowed = name not in _RESERVED and not name.startswith(KNOB_PREFIX)
        if is_number and is_allowed and re.fullmatch(r"[a-z][a-z0-9_]*|p[0-9]+\.[0-9]+_us", name):
            results[_OWN_FIGURES.get(name, name)] = value
        elif name in CATALOGUE and is_allowed and value is not None:
            raise FormatError(f"{name} is {quoted(json.dumps(value))}, which is not a number")
    if found.get("status") in ("failed", "suspect"):
        reason = found.get("notes") or f"the workload reported {found['status']}"
        add_note(results, str(reason)[:200], found["status"])
    if not results:
        raise FormatError('the JSON holds no result, such as {"p99_us": 180}')
    return Output(results)
