"""Tell which metric or knob a heading names, from the spellings and units in their tables."""

import re
from functools import lru_cache
from typing import NamedTuple

from jouletrace.models.knobs import KNOB_NAMES
from jouletrace.models.metrics import CATALOGUE, metric
from jouletrace.models.units import UNITS, Unit, split_unit, unit_named, words_of

_SYNONYMS = {
    "lat": "latency",
    "avg": "mean",
    "average": "mean",
    "pkg": "package",
    "watt": "watts",
    "joule": "joules",
    "freq": "frequency",
    "median": "p50",
}
# A run's mean power is its power, and its total energy is its energy.
_WHOLE_RUN = re.compile(
    r"(?<![a-z])(avg|average|mean|total)(?![a-z])|Avg|Mean|Total|AVG|MEAN|TOTAL"
)
_BESIDE_A_PERCENTILE = {"latency", "percentile", "pct", "tail", "read", "response", "time", "rtt"}


class Named(NamedTuple):
    """The fields that a heading could mean, and the unit that it states, if any."""

    fields: tuple[str, ...]
    unit: Unit | None


def _key(words: list[str]) -> frozenset[str]:
    return frozenset(_SYNONYMS.get(word, word) for word in words)


@lru_cache(maxsize=1)
def _fields_by_words(names: tuple[str, ...]) -> dict[frozenset[str], tuple[str, ...]]:
    found: dict[frozenset[str], tuple[str, ...]] = {}
    for name in names:
        entry = CATALOGUE[name]
        stem = split_unit(name)[0] if entry.unit else []
        phrases = map(words_of, (name, entry.label, *entry.spellings))
        for key in {_key(words) for words in (stem, *phrases) if words}:
            found[key] = (*found.get(key, ()), name)
    return found


def stored_unit(field: str, written: Unit) -> Unit | None:
    """Give the unit in which a field is stored, or None if `written` cannot be converted to it."""
    entry = metric(field)
    units = filter(None, map(unit_named, (entry.unit, *entry.other_units)))
    return next((unit for unit in units if written.converts_to(unit)), None)


def plausible_units(field: str, values: list[float]) -> list[Unit]:
    """List the units in which most of these values would be plausible for a field."""
    low, high = metric(field).plausible or (0, 0)
    return [
        unit
        for unit in UNITS
        if (stored := stored_unit(field, unit))
        and 2 * sum(low <= value * unit.size / stored.size <= high for value in values)
        > len(values)
    ]


def _percentile_field(words: list[str]) -> str | None:
    """Name the percentile in words such as "99.9th percentile", lat_p999 or "median latency"."""
    words = [_SYNONYMS.get(word, word) for word in words]
    rank = ".".join(word for word in words if word not in _BESIDE_A_PERCENTILE)
    is_marked = rank.startswith("p") or rank.endswith("th") or rank != ".".join(words)
    if not is_marked or not (match := re.fullmatch(r"p?(9\d|[1-8]\d?)\.?(\d*)(th)?", rank)):
        return None
    if match[2] and "." not in rank and not match[1].startswith("9"):
        return None  # Such as p100.
    decimals = match[2].rstrip("0")
    return f"p{match[1]}.{decimals}_us" if decimals else f"p{match[1]}_us"


def named_by(heading: str, unit: Unit | None = None) -> Named:
    """Look a heading up. `unit` is that of its cells, where something else has stated it."""
    index = _fields_by_words(tuple(CATALOGUE))
    for text in dict.fromkeys((heading, _WHOLE_RUN.sub(" ", heading))):
        stem, own = split_unit(text)
        stated = own or unit
        fields = index.get(_key(words_of(text))) or index.get(_key(stem)) or ()
        if not fields and (percentile := _percentile_field(stem)):
            fields = (percentile,)
        if text != heading:
            # A mean frequency was measured, and not set.
            fields = tuple(name for name in fields if name not in (*KNOB_NAMES, "load"))
        if stated:
            fields = tuple(name for name in fields if stored_unit(name, stated))
        if fields:
            return Named(fields, stated)
    return Named((), own or unit)
