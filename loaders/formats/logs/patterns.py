"""Read a run's setting from anyone's file names, by a pattern such as qps{load}_iter{repeat}."""

import re
from dataclasses import dataclass
from functools import lru_cache

from jouletrace.loaders.formats import study
from jouletrace.loaders.formats.problems import FormatError, printable, quoted
from jouletrace.loaders.locations import Location, normalised
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import FIXED, KNOB_NAMES, KNOB_PREFIX, MODE_OF, knob
from jouletrace.models.metrics import CATALOGUE
from jouletrace.models.runs import MOST_GHZ, RUN_FIELDS, Run
from jouletrace.models.spellings import named_by, stored_unit

# These say which program wrote a file, or how it was saved, and nothing about its run.
_FILE_WORD = (
    "perf|perfstat|stat|stats|turbostat|rapl|energy|power|meter|server|client"
    "|mutilate|mcperf|wrk|wrk2|memtier|benchmark|bench|sockperf|netpipe|latency|lat"
    "|report|results?|output|out|stdout|stderr|err|log|txt|csv|tsv|json|jsonl|gz|xz|zst|bz2"
)
_FILE_WORDS_AT_ENDS = re.compile(rf"(?i)^(?:(?:{_FILE_WORD})[_-])+|(?:[_-](?:{_FILE_WORD}))+$")
_LABELS = ("campaign", "workload", "system")
_COUNTS = ("repeat", "core")
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_WORD = r"[^\W_]+(?:(?<=[0-9])\.[0-9]+)*"
# A point ends a word, unless it stands between digits.
_CHARACTER = r"(?:[^/.]|(?<=[0-9])\.(?=[0-9]))"
_MULTIPLES = {"k": 1e3, "m": 1e6}
_OTHER_NAMES = {
    "qps": "load",
    "rps": "load",
    "rep": "repeat",
    "itr": "itr_us",
    "dvfs": "dvfs_ghz",
    "iter": "repeat",
    "cpu": "core",
}


@dataclass(frozen=True)
class NamePattern:
    regex: re.Pattern[str]
    # The placeholders as written, and the field of each.
    fields: dict[str, str]
    # How many of the folders above a file it takes in.
    depth: int

    def read(self, path: Location) -> Run | None:
        """Give the fields in a file's name, with `core` among them, or None if it does not fit."""
        name = "/".join(printable(normalised(path)).split("/")[-self.depth - 1 :])
        if not (match := self.regex.search(name)):
            return None
        run: Run = {}
        for (placeholder, field), text in zip(self.fields.items(), match.groups(), strict=True):
            run |= _value(placeholder, field, text)
        return run


@lru_cache(maxsize=8)
def name_pattern(text: str) -> NamePattern:
    """Check a pattern. Each {FIELD} takes a value, and * stands for anything."""
    parts = re.split(r"\{([^{}]*)\}", text)
    literals, placeholders = parts[::2], parts[1::2]
    if not placeholders or any("{" in part or "}" in part for part in literals):
        raise UserError(
            f"--names {text!r} needs fields in paired braces, as in 'qps{{load}}_iter{{repeat}}'."
        )
    if "" in literals[1:-1]:
        raise UserError(f"--names {text!r} has two fields with nothing between them.")
    fields = [_field_of(placeholder) for placeholder in placeholders]
    if twice := [field for field in fields if fields.count(field) > 1]:
        raise UserError(f"--names {text!r} gives {twice[0]} twice.")
    regex = _literal(literals[0])
    for field, before, after in zip(fields, literals, literals[1:], strict=False):
        is_at_edge = not before or not after or before.endswith("*") or after.startswith("*")
        start = "" if before.strip("*") else r"(?<![0-9])(?<![0-9]\.)"
        regex += f"{start}({_value_regex(field, is_at_edge, bool(after))}){_literal(after)}"
    by_placeholder = dict(zip(placeholders, fields, strict=True))
    return NamePattern(re.compile(regex, re.IGNORECASE), by_placeholder, text.count("/"))


def run_words(path: Location) -> tuple[str, ...]:
    """Give the words of a file's name that tell its run: the same for a report and its meter."""
    words = re.findall(_WORD, path.name.lower())
    return tuple(word for word in words if not re.fullmatch(_FILE_WORD, word))


def _literal(text: str) -> str:
    return "[^/]*?".join(map(re.escape, re.split(r"\*+", text)))


def _field_of(placeholder: str) -> str:
    name = _OTHER_NAMES.get(placeholder.lower(), placeholder.lower())
    spelled, unit = named_by(placeholder)
    if unit and spelled and spelled[0] in (*KNOB_NAMES, "load"):
        return spelled[0]
    if name in (*_LABELS, *_COUNTS, *KNOB_NAMES, "load"):
        return name
    if name in (*CATALOGUE, *RUN_FIELDS) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise UserError(
            f"--names cannot take {{{placeholder}}}. A field is one of "
            f"{', '.join((*_LABELS, 'load', *KNOB_NAMES, *_COUNTS))}, or a knob of your own."
        )
    return KNOB_PREFIX + name.removeprefix(KNOB_PREFIX)


def _value_regex(field: str, is_at_edge: bool, is_followed: bool) -> str:
    if field in _COUNTS:
        return "[0-9]+"
    if field == "load":
        return rf"{_NUMBER}(?:e[0-9]+|[km](?![a-z])|[km](?=qps|rps))?"
    if field in KNOB_NAMES:
        return "|".join(["0x[0-9a-f]+", _NUMBER, *knob(field).modes])
    if is_at_edge and field not in _LABELS:
        return _WORD
    return f"{_CHARACTER}+?" if is_followed else f"{_CHARACTER}+"


def _value(placeholder: str, field: str, text: str) -> Run:
    if field in _COUNTS:
        return {field: int(text)}
    if field in _LABELS:
        return {field: _FILE_WORDS_AT_ENDS.sub("", text) or text}
    if field == "load":
        multiple = _MULTIPLES.get(text[-1].lower(), 1)
        return {field: _converted(placeholder, field, float(text.rstrip("kKmM")) * multiple)}
    if field in KNOB_NAMES:
        return _knob_value(placeholder, field, text.lower())
    # Kernel 5.10 is not 5.1, nor is 007 the number 7.
    is_number = re.fullmatch(r"(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?", text)
    return {field: float(text) if is_number else text}


def _converted(placeholder: str, field: str, value: float) -> float:
    """Convert a value from the unit in its placeholder, such as {dvfs_mhz}."""
    unit = named_by(placeholder).unit
    stored = unit and stored_unit(field, unit)
    return round(unit.convert(value, stored) if unit and stored else value, 9)


def _knob_value(placeholder: str, field: str, text: str) -> Run:
    if text in knob(field).modes:
        return {MODE_OF[field]: text}
    value: float | None
    if text.startswith("0x"):
        value = study.parse_dvfs(text) if field == "dvfs_ghz" else int(text, 16)
    else:
        value = _converted(placeholder, field, float(text))
    if value is None:
        return {MODE_OF[field]: "governor"}
    if field == "dvfs_ghz" and not 0 < value <= MOST_GHZ:
        raise FormatError(
            f"its name gives {placeholder} as {quoted(text)}, which is not in GHz; "
            "put the unit in --names, as in {dvfs_mhz}"
        )
    return {field: value} | ({MODE_OF[field]: FIXED} if field in MODE_OF else {})
