"""Tell from its headings alone whether a line is a header, and which field each may name."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from jouletrace.loaders.formats.tables.cells import (
    is_number,
    restore,
)
from jouletrace.loaders.formats.tables.study_conventions import (
    ENCODED_KNOBS,
    STUDY_NAMES,
)
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.labels import listed
from jouletrace.models.metrics import CATALOGUE, MEASURED, latency_percentiles, metric
from jouletrace.models.runs import KEY_FIELDS, RUN_FIELDS
from jouletrace.models.spellings import named_by, stored_unit
from jouletrace.models.units import Unit, split_unit

_OTHER_NAMES = {"repeat": ("rep", "repetition", "iteration", "iter", "trial")}
_FIELD_OF_OTHER = {name: field for field, names in _OTHER_NAMES.items() for name in names}
# The labels of our own axes, such as "CPU busy time (core·s)".
_NAME_OF_TITLE = {entry.title.lower(): name for name, entry in CATALOGUE.items() if entry.unit}
_KEYS = {*KEY_FIELDS, *ENCODED_KNOBS, "run_id"}
# The last word of a user's own column of this kind, which lets it be a cost or a term of a sum.
_COST_SUFFIXES = {"J": "j", "W": "w"}
# A line that names run fields only in other words is a header if this many, or half, are known.
_CONVINCING_FIELDS = 4


def is_ours(name: str) -> bool:
    return name in CATALOGUE or name in RUN_FIELDS


@lru_cache(maxsize=4096)
def fold(heading: str) -> str:
    """Turn "Energy (J)" into energy_j. A name that is not ours only loses its case, as in SQL."""
    lowered = restore(heading).lower()
    if lowered in _NAME_OF_TITLE:
        return _NAME_OF_TITLE[lowered]
    simple = re.sub(r"[^a-z0-9]+", "_", re.sub("[µμ]", "u", lowered)).strip("_")
    is_known = is_ours(simple) or simple in STUDY_NAMES or simple in ENCODED_KNOBS
    return simple if is_known else re.sub(r"^knob[ -]", KNOB_PREFIX, lowered)


def is_result(field: str) -> bool:
    """Tell whether a column by itself makes a row a measurement."""
    if field in CATALOGUE:
        return field == "power_w" or CATALOGUE[field] in MEASURED
    return metric(field).unit in _COST_SUFFIXES or bool(latency_percentiles([field]))


def mapped_field(text: str) -> tuple[str, Unit | None]:
    """Read the FIELD of --map COLUMN=FIELD, and the unit that it carries."""
    name = fold(text)
    if not name or is_ours(name) or name.startswith(KNOB_PREFIX):
        return name, None
    fields, unit = named_by(text)
    if fields and (unit or not metric(fields[0]).unit):
        return fields[0], unit
    if meant := fields or (get_close_matches(name, [*RUN_FIELDS, *CATALOGUE], 1, 0.9)):
        raise UserError(f"--map: {text!r} is no field. Did you mean {listed(meant, 'or')}?")
    return own_column(text, unit)


def own_column(heading: str, unit: Unit | None) -> tuple[str, Unit | None]:
    """Name a user's column. Its joules and watts are converted, so that they can be summed."""
    name = fold(heading)
    stem = split_unit(heading)[0]
    if unit is None or name.startswith(KNOB_PREFIX) or not stem:
        return name, None
    if unit.base in _COST_SUFFIXES and (
        metric(name).unit != unit.symbol or not name.isidentifier()
    ):
        renamed = "_".join([*stem, _COST_SUFFIXES[unit.base]])
        if not is_ours(renamed) and metric(renamed).unit == unit.base:
            return renamed, unit
    return name, None


@lru_cache(maxsize=4096)
def candidate(heading: str) -> tuple[str, bool]:
    """Give the field that a heading may name, and whether it is that field's usual name."""
    name = fold(heading)
    if is_ours(name) or name in ENCODED_KNOBS or name.startswith(KNOB_PREFIX):
        return name, True
    if name in STUDY_NAMES:
        return STUDY_NAMES[name], True
    if len(heading) > 80 or is_number(heading):
        return "", False
    fields, unit = spelled(heading, None)
    own = own_column(heading, unit)[0]
    return fields[0] if fields else own if is_result(own) else "", False


def header_score(headings: Sequence[str], mapping: Mapping[str, str] | None = None) -> int:
    """Count the run fields that a line names, if they include both a key and a result."""
    targets = {fold(name): mapped_field(field)[0] for name, field in (mapping or {}).items()}
    found = [
        (targets[fold(heading)], True) if fold(heading) in targets else candidate(heading)
        for heading in headings
    ]
    fields = {field for field, _ in found if field}
    is_trace = "rx_bytes" in fields and "timestamp" in map(str.lower, headings)
    if is_trace and fields.isdisjoint({"time_s", "p99_us", "system", "workload"}):
        return 0
    if _describes_runs({field for field, is_usual in found if is_usual}):
        return len(fields)
    # Any sentence may hold the words "load" and "energy".
    is_convincing = len(fields) >= min(_CONVINCING_FIELDS, sum(map(bool, headings)) / 2)
    is_header = is_convincing and _describes_runs(fields) and not any(map(is_number, headings))
    return len(fields) if is_header else 0


def known_headings(headings: Sequence[str], mapping: Mapping[str, str]) -> list[str]:
    mapped = set(map(fold, mapping))
    return [heading for heading in headings if candidate(heading)[0] or fold(heading) in mapped]


def names_a_setting(headings: Sequence[str]) -> bool:
    """Tell whether a system or a knob is among the headings. A report may echo its load."""
    return any(is_key(field) and field != "load" for field, _ in map(candidate, headings))


def is_key(field: str) -> bool:
    return field in _KEYS or field.startswith(KNOB_PREFIX)


def _describes_runs(fields: set[str]) -> bool:
    has_both_axes = "energy_j" in fields and not fields.isdisjoint({"time_s", "p99_us"})
    return has_both_axes or (any(map(is_key, fields)) and any(map(is_result, fields)))


def spelled(heading: str, unit: Unit | None) -> tuple[tuple[str, ...], Unit | None]:
    """Look a heading up among the tables' spellings, and the study's names with a unit added."""
    fields, stated = named_by(heading, unit)
    field = STUDY_NAMES.get("_".join(split_unit(heading)[0]))
    if not fields and field and stated and stored_unit(field, stated):
        return (field,), stated
    if not fields and fold(heading) in _FIELD_OF_OTHER:
        return (_FIELD_OF_OTHER[fold(heading)],), None
    return fields, stated
