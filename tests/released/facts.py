"""Reduce what the product gave to the facts that are promised, and compare them with a record."""

import base64
import csv
import io
import json
import math
import re
import zlib

import numpy as np

# Wording may change, so only whether these hold anything is recorded.
PROSE = {"notes", "cause", "detail", "fix", "problem"}
MOST_ROWS, SAMPLED_ROWS = 12, 4


def _cell(text):
    if re.fullmatch(r"-?\d{1,19}", text):
        return int(text)
    # An id such as 16e5705000000073 is no number.
    if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", text):
        return float(text)
    return text or None


def _is_number(value):
    return type(value) in (int, float)


def _total(values):
    """A fingerprint of a column, which also depends on the order of its rows."""
    numbers = [(1 + n % 7) * abs(value) for n, value in enumerate(values) if _is_number(value)]
    rest = ["+-"[value < -1e-9] if _is_number(value) else value for value in values]
    mark = f"{zlib.crc32(json.dumps(rest).encode()) & 0xFFFF:x}"
    return sum(numbers) if set(rest) == {"+"} else [sum(numbers), mark]


class Table:
    def __init__(self, names, rows):
        self.count = len(rows)
        self.columns = {
            name: [bool(row[n]) if name in PROSE else row[n] for row in rows]
            for n, name in enumerate(names)
        }
        # A parameter's interval comes from refits that turn on the processor's rounding.
        for name in ("low", "high") if "identified" in names else ():
            self.columns[name] = list(map(_is_set, self.columns[name]))

    @classmethod
    def of_csv(cls, text):
        names, *rows = list(csv.reader(io.StringIO(text))) or [[]]
        return cls(names, [list(map(_cell, row)) for row in rows])

    @classmethod
    def of_json(cls, text):
        rows = json.loads(text)
        return cls(list(rows[0]) if rows else [], [list(row.values()) for row in rows])

    def where(self, name, is_kept):
        rows = zip(*self.columns.values(), strict=True)
        kept = [row for row, value in zip(rows, self.columns[name], strict=True) if is_kept(value)]
        return Table(list(self.columns), kept)

    def facts(self, recorded=None):
        """Laid out as the record is, if there is one, so that new columns play no part."""
        if recorded and "columns" in recorded:
            known = recorded["columns"].split()
            names = [name for name in self.columns if name in known]
            same = [name for name in names if name in recorded.get("every row", ())]
            varying = [name for name in names if name in recorded.get("varying", "").split()]
        else:
            names = list(self.columns)
            varying = [name for name in names if len(set(map(repr, self.columns[name]))) > 1]
            same = [n for n in names if n not in varying and any(map(_is_set, self.columns[n]))]
        facts = {"rows": self.count, "columns": " ".join(names)}
        # A column that is in neither of these is empty.
        filled = [n for n in names if n not in varying and any(map(_is_set, self.columns[n]))]
        facts["every row"] = {name: _one(self.columns[name]) for name in [*same, *filled]}
        if varying:
            facts["varying"] = " ".join(varying)
            shown = range(self.count)
            if self.count > MOST_ROWS:
                shown = [n * (self.count - 1) // (SAMPLED_ROWS - 1) for n in range(SAMPLED_ROWS)]
                facts["totals"] = [_total(self.columns[name]) for name in varying]
            facts |= {f"row {n}": [self.columns[name][n] for name in varying] for n in shown}
        return facts


def _is_set(value):
    return value is not None


def _one(values):
    return values[0] if values and all(is_same(v, values[0], 1e-9) for v in values) else values


def is_same(found, recorded, tolerance):
    if isinstance(recorded, dict):
        return (
            isinstance(found, dict)
            and found.keys() == recorded.keys()
            and all(is_same(found[key], recorded[key], tolerance) for key in recorded)
        )
    if isinstance(recorded, list):
        return (
            isinstance(found, list)
            and len(found) == len(recorded)
            and all(is_same(*pair, tolerance) for pair in zip(found, recorded, strict=True))
        )
    if _is_number(found) and _is_number(recorded) and float in (type(found), type(recorded)):
        return math.isclose(found, recorded, rel_tol=tolerance, abs_tol=tolerance / 1000)
    return type(found) is type(recorded) and found == recorded


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return float(f"{value:.8g}") if isinstance(value, float) else value


def at_least(found, recorded, tolerance=0):
    """What is found, less whatever the record does not ask for."""
    if recorded is None:
        return found
    return [each for each in recorded if any(is_same(one, each, tolerance) for one in found)]


def flags_in(help_text, recorded=None):
    """Each flag of a --help, with its short form, whether it takes a value, and its default."""
    flags = {}
    entries = r"^ {1,4}(?:(-\w), )?(--[\w-]+)([ =]\S)?(.*(?:\n {5,}.*)*)"
    for short, flag, value, words in re.findall(entries, help_text, re.M):
        words = " ".join(words.split())
        default = re.search(r"\[default: ([^];]+)|Default: (\d+(?:\.\d+)*)", words)
        traits = [short, "value" if value else "switch", "required" * ("[required]" in words)]
        traits += [f"default={default[1] or default[2]}" if default else ""]
        traits += re.findall(r"JOULETRACE_\w+", words)
        flags[flag] = [each for each in traits if each]
    if not recorded:
        return flags
    return {
        flag: at_least(traits, dict.fromkeys([*recorded[flag], "required"]))
        for flag, traits in flags.items()
        if flag in recorded
    }


def _values(array):
    if isinstance(array, list):
        return array
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"]).tolist()


def points_in(figure):
    """Where a figure has markers."""
    points = {
        (x, y)
        for trace in figure["data"]
        if "markers" in trace.get("mode", "")
        for x, y in zip(_values(trace["x"]), _values(trace["y"]), strict=True)
        if _is_number(x) and _is_number(y) and math.isfinite(x + y)
    }
    return sorted(map(list, points))
