"""The vocabulary of runs: their fields, what makes a setting, and their identity."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from jouletrace.models.knobs import FIXED, KNOB_FIELDS, KNOBS, MODE_OF, own_knobs
from jouletrace.models.metrics import MEASURED, SCOPE

# A run as a plain dict. A field that is absent or None was not measured.
Run = dict[str, Any]

PANEL_FIELDS = ("campaign", "workload", "load")
KEY_FIELDS = ("campaign", "workload", "system", "load", *KNOB_FIELDS)
UNSPECIFIED = "unspecified"
# The column in which `store exclude` gives its reason. Such a run is also marked as failed.
EXCLUSION = "exclusion_reason"
# No CPU comes near it, but a frequency in MHz or a register's value does.
MOST_GHZ = 20

RUN_FIELDS = (
    "run_id",
    *KEY_FIELDS,
    "repeat",
    *(metric.name for metric in (*MEASURED, *SCOPE)),
    "status",
    "notes",
    "origin",
    "source",
    "has_trace",
)
TEXT_FIELDS = frozenset(
    {"run_id", "campaign", "workload", "system", *MODE_OF.values()}
    | {"status", "notes", "origin", "source"}
)
CHOICES = {
    **{knob.mode_column: (FIXED, *knob.modes) for knob in KNOBS if knob.mode_column},
    "status": ("ok", "suspect", "failed"),
    "origin": ("imported", "recorded", "simulated"),
}
# What answers say of runs and points. A user's column that has such a name is renamed.
BOOKKEEPING = (
    *("setting", "cut_short", "scaled_from_requests", "example_run_id", "row_"),
    *("repeats", "suspect_repeats", "sla_violations", "within_sla"),
    *("sla_untested", "served_load", "can_win"),
)

DIGEST_DIGITS = 16
_canonical_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def own_name(name: str) -> str:
    """Rename a user's column whose name we use for something else."""
    return f"own_{name}"


def setting_fields(columns: Iterable[str]) -> list[str]:
    """Runs that agree on these fields are repeats of one another."""
    return [*KEY_FIELDS, *own_knobs(columns)]


def is_missing(value: Any) -> bool:
    return value is None or value != value


def digest(values: Mapping[str, Any]) -> str:
    """A short hash that ignores order, nulls, and the difference between 20 and 20.0.

    Stored run ids come from this, so a change here would duplicate every run imported again.
    """
    canonical = {
        name: value if isinstance(value, str) else float(value)
        for name, value in values.items()
        if value is not None
    }
    return hashlib.sha256(_canonical_json(canonical).encode()).hexdigest()[:DIGEST_DIGITS]
