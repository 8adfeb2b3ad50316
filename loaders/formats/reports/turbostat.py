"""The output of turbostat: around a command or in intervals, summed or by CPU."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from jouletrace.loaders.formats.outputs import NUMBER, Output, read_each, starts_of
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

NAME = "turbostat"
_TITLE = "turbostat version "
_ELAPSED = rf"^({NUMBER}) sec[ \t]*$"
# Every file of an import is looked at, so only this much of one without a title is.
_SNIFFED_CHARS = 16_384
_STAMP = "Time_Of_Day_Seconds"
_TOPOLOGY = ("Package", "Die", "Node", "Core", "CPU")
# Each domain's column of watts, its column under --Joules, and its field.
DOMAINS = {
    "PkgWatt": ("Pkg_J", "energy_j"),
    "CorWatt": ("Cor_J", "core_energy_j"),
    "RAMWatt": ("RAM_J", "dram_energy_j"),
    "GFXWatt": ("GFX_J", "gpu_energy_j"),
    "SysWatt": ("Sys_J", "platform_energy_j"),
}
_ENERGY_COLUMNS = (*DOMAINS, *(joules for joules, _ in DOMAINS.values()))
_MEASURES = {*_ENERGY_COLUMNS, "Avg_MHz", "Bzy_MHz", "Busy%"}
_OWN_WORDS = {*_MEASURES, *_TOPOLOGY, _STAMP}
_OTHER_COLUMN = re.compile(r"\S*%\S*|\w+(Tmp|MHz|Thr)|usec|IRQ|NMI|SMI|IPC|POLL|C[0-9]\w*|X?2?APIC")


@dataclass(frozen=True)
class Interval:
    """The summary of all CPUs over one interval."""

    values: dict[str, float]
    length_s: float | None

    @property
    def end_unix_s(self) -> float | None:
        return self.values.get(_STAMP)

    def watts(self, column: str) -> float | None:
        joules = self.values.get(DOMAINS[column][0])
        if joules is not None and self.length_s:
            return joules / self.length_s
        return self.values.get(column)

    def joules(self, column: str) -> float | None:
        if column in self.values and self.length_s:
            return self.values[column] * self.length_s
        return self.values.get(DOMAINS[column][0])


def _is_header(cells: list[str]) -> bool:
    """Tell turbostat's header from that of a user's table with some of its columns."""
    if _MEASURES.isdisjoint(cells):
        return False
    others = [c for c in cells if c not in _OWN_WORDS and not _OTHER_COLUMN.fullmatch(c)]
    return len(others) * 4 <= len(cells) and not any(cell.islower() for cell in others)


def knows(head: str) -> bool:
    if _TITLE in head:
        return True
    lines = head.split("\n") if re.search("Watt|_J|_MHz|Busy%", head[:_SNIFFED_CHARS]) else []
    return any(_is_header(line.split()) for line in lines)


def read(text: str) -> list[Output]:
    return read_each(text, starts_of(_TITLE, text) or starts_of(_ELAPSED, text), _measurement)


def read_intervals(text: str, skipped: list[FormatError]) -> list[Interval]:
    summaries = _summaries(text, skipped)
    if not summaries:
        raise skipped[0] if skipped else FormatError("turbostat's output has no row for all CPUs")
    given = re.search(rf"{_ELAPSED}|^Measurement interval: ({NUMBER}) sec", text, re.MULTILINE)
    usual_s = float(given[1] or given[2]) if given else None
    if len(summaries) == 1 or not all(_STAMP in values for values in summaries):
        return [Interval(values, usual_s) for values in summaries]
    steps_s = [after[_STAMP] - before[_STAMP] for before, after in pairwise(summaries)]
    usual_s = usual_s or median(steps_s)
    # After a gap, turbostat was started again or rows were lost: a row still covers one interval.
    lengths_s = [step_s if 0 < step_s < 1.5 * usual_s else usual_s for step_s in steps_s]
    return list(map(Interval, summaries, [usual_s, *lengths_s]))


def _summaries(text: str, skipped: list[FormatError]) -> list[dict[str, float]]:
    """Pick the rows for all CPUs from those for single packages and CPUs."""
    names: list[str] = []
    blocks: list[list[tuple[int, list[str], list[str]]]] = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.split()
        if _is_header(cells):
            names = cells
            blocks.append([])
        elif names and cells and re.fullmatch(rf"-|{NUMBER}", cells[0]) and cells[1:] != ["sec"]:
            blocks[-1].append((number, names, cells))
    rows = [row for block in blocks for row in block]
    if set(names) & set(_TOPOLOGY):
        rows = [row for row in rows if "-" in row[2]]
    elif re.search(_ELAPSED, text, re.MULTILINE) or _lists_packages(blocks):
        rows = [block[0] for block in blocks if block]
    summaries = []
    last_line = text.count("\n") + 1
    for number, names, cells in rows:
        values = {
            n: float(c) for n, c in zip(names, cells, strict=False) if re.fullmatch(NUMBER, c)
        }
        is_cut = number == last_line and names[-1] in _ENERGY_COLUMNS and cells[-1][-3:-2] != "."
        if is_cut or len(cells) != len(names) or _MEASURES.intersection(names) - values.keys():
            cause = f"is not a whole row of turbostat: {quoted(' '.join(cells))}"
            skipped.append(FormatError(cause, number))
        else:
            summaries.append(values)
    return summaries


def _lists_packages(blocks: list[list[tuple[int, list[str], list[str]]]]) -> bool:
    """Tell whether the first row sums up the others. Under --Summary they are later intervals."""
    block = blocks[0] if blocks else []
    if len(block) < 2:
        return False
    names = block[0][1]
    if any(len(cells) < len(names) for _, _, cells in block[1:-1]):
        return True
    column = next((name for name in (_STAMP, *_ENERGY_COLUMNS) if name in names), None)
    if column is None:
        return len(blocks) > 1
    cells = ["".join(cells[names.index(column) :][:1]) for _, _, cells in block]
    first, *rest = (float(cell) if re.fullmatch(NUMBER, cell) else 0 for cell in cells)
    if column == _STAMP:
        # A summary has the time at which its last part was read.
        return rest[0] <= first
    # A total is the sum of its parts, or a little more where they were read a moment apart.
    return math.isclose(first, sum(rest), rel_tol=0.01, abs_tol=0.01 * len(rest))


def _measurement(text: str) -> list[Output]:
    skipped: list[FormatError] = []
    intervals = read_intervals(text, skipped)
    results: Run = {}
    if time_s := sum(interval.length_s or 0 for interval in intervals):
        results["time_s"] = round(time_s, 6)
        first = intervals[0]
        if first.end_unix_s and first.length_s:
            results["started_unix_s"] = first.end_unix_s - first.length_s
    for column, (_, field) in DOMAINS.items():
        # A domain that the processor lacks reads 0.
        if energy_j := sum(interval.joules(column) or 0 for interval in intervals):
            results[field] = round(energy_j, 6)
        elif power_w := fmean(interval.watts(column) or 0 for interval in intervals):
            results[field.replace("energy_j", "power_w")] = power_w
            add_note(results, "turbostat gave watts but no times, so the energy is unknown")
    busy = [each.values for each in intervals if {"Busy%", "Bzy_MHz"} <= each.values.keys()]
    if busy_pct := sum(values["Busy%"] for values in busy):
        results["cpu_busy_pct"] = busy_pct / len(busy)
        results["achieved_ghz"] = sum(v["Busy%"] * v["Bzy_MHz"] for v in busy) / busy_pct / 1e3
    if not results:
        raise FormatError("turbostat's output has no energy, power or time")
    return [Output(results, skipped=skipped, meter=NAME)]
