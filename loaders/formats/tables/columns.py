"""What the columns of a run summary mean, under every name they have had."""

import re

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.tables.cells import restore
from jouletrace.loaders.store.segments import INTERNAL_FIELDS
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.metrics import CATALOGUE, LATENCY_PERCENTILES, MEASURED, SLEEP_STATES
from jouletrace.models.runs import KEY_FIELDS, RUN_FIELDS, own_name

_FORMER_NAMES = {
    "system": ("sys",),
    "repeat": ("i", "rnd"),
    "load": ("msg_size", "msg", "target_qps", "qps_reported"),
    "power_cap_w": ("rapl",),
    "time_s": ("time",),
    "energy_j": ("joules", "joule", "pk1j"),
    "other_package_energy_j": ("pk0j",),
    "achieved_rps": ("measure_qps", "qps"),
    "throughput_mibps": ("tput",),
    "requests": ("request",),
    "interrupts": ("num_interrupts",),
    "instructions": ("ins", "ins_total", "total_ins"),
    "cycles": ("cyc", "cycles_total", "total_cyc"),
    "ref_cycles": ("refcyc", "total_refcyc"),
    "llc_miss": ("llcm", "llcmiss", "llcmiss_total", "total_llcm"),
    **{f"p{rank}_us": (f"read_{rank}th", f"lat{rank}") for rank in LATENCY_PERCENTILES},
    **{f"{state}_entries": (state,) for state in SLEEP_STATES},
}
_FIELD_OF = {former: field for field, names in _FORMER_NAMES.items() for former in names}
# In a table that otherwise uses our names, these are the user's own columns.
_COMMON_WORDS = {"i", "msg", "time", "qps", "request", "tput", *SLEEP_STATES}
# The study's own encodings of the two knobs, which need translating and not just renaming.
ENCODED_KNOBS = ("itr", "dvfs")
_KNOWN = {*RUN_FIELDS, *CATALOGUE, *ENCODED_KNOBS, *_FIELD_OF}
_RESULTS = {metric.name for metric in MEASURED}
# What an exported front says about its view, and not about its runs. It would be stale here.
_OF_THE_VIEW = {
    *("on_front", "within_sla", "sla_violations", "best_performance", "least_energy"),
    *("least_product", "baseline", "energy_vs_baseline_pct", "example_run_id", "cut_short"),
    *("served_load", "can_win", "cost_metric", "cost_vs_baseline_pct", "baseline_within_sla"),
}


def fold(heading: str) -> str:
    """'Energy (J)' is energy_j. A name that is not ours only loses its case, as SQL would."""
    lowered = restore(heading).lower()
    simple = re.sub(r"[^a-z0-9]+", "_", re.sub("[µμ]", "u", lowered)).strip("_")
    return simple if simple in _KNOWN else re.sub(r"^knob[ -]", KNOB_PREFIX, lowered)


def header_score(headings: list[str]) -> int:
    """How many of our fields a line names, if they include both a key and a result."""
    fields = {_FIELD_OF.get(name, name) for name in map(fold, headings) if name in _KNOWN}
    has_key = fields & {*KEY_FIELDS, *ENCODED_KNOBS, "run_id"} or any(
        heading.lower().startswith(KNOB_PREFIX) for heading in headings
    )
    is_trace = "rx_bytes" in fields and "timestamp" in map(str.lower, headings)
    if is_trace and fields.isdisjoint({"time_s", "p99_us", "system", "workload"}):
        return 0
    has_both_axes = "energy_j" in fields and fields & {"time_s", "p99_us"}
    return len(fields) if fields & _RESULTS and (has_key or has_both_axes) else 0


def field_names(names: list[str], knobs: tuple[str, ...], line: int) -> list[str]:
    """The run field for each folded heading; '' for a column to pass over."""
    if "cpu" in names and ("t_s" in names or {"start_s", "end_s"} <= set(names)):
        raise FormatError(
            "is an exported timeline, whose rows are not runs; import the store that it came from",
            line,
        )
    declared = {fold(knob) for knob in knobs}
    is_users = "energy_j" in names and "dvfs" not in names
    ignored = {"has_trace", *(_OF_THE_VIEW if "on_front" in names else ())}
    fields: list[str] = []
    for position, name in enumerate(names):
        field = name if is_users and name in _COMMON_WORDS else _FIELD_OF.get(name, name)
        if field != name and (field in names or (name == "pk1j" and "joules" in names)):
            field = name  # The field is there under its own name, so this is something else.
        if name in declared and field not in (*KEY_FIELDS, *ENCODED_KNOBS):
            field = name if name.startswith(KNOB_PREFIX) else KNOB_PREFIX + name
        if not name and position:  # An unnamed first column is a row number.
            field = f"column_{position + 1}"
        if field in INTERNAL_FIELDS:
            field = own_name(field)
        if field and field in fields:
            raise FormatError(f"two columns both give {field}; remove or rename one", line)
        fields.append("" if field in ignored else field)
    return fields
