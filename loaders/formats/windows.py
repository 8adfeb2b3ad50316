"""Measurement windows, in TSC ticks."""

import re
from dataclasses import dataclass
from typing import Literal

from jouletrace.loaders.formats.problems import FormatError, quoted

_SILO_RUN_S = 20
_NODE_RUN_S = (3, 40)
# Ticks are long numbers, which tells a window from other columns of integers. 0 means unset.
_ROW = re.compile(r"(?:-?[0-9]{1,10}\s+){0,2}(?:[0-9]{6,18}\s+[0-9]{1,18}|0\s+0)")


@dataclass(frozen=True)
class WindowLog:
    layout: Literal["single", "candidates", "connections"]
    spans: tuple[tuple[int, int], ...]

    def ticks(self, tsc_khz: float) -> tuple[int, int]:
        """The first and last tick of the measurement, both included."""
        per_second = tsc_khz * 1e3
        if self.layout == "candidates":
            shortest, longest = (seconds * per_second for seconds in _NODE_RUN_S)
            for start, end in self.spans:
                if shortest <= end - start <= longest:
                    return start, end
            raise FormatError("no line lasts between {} and {} s".format(*_NODE_RUN_S))
        starts, ends = zip(*self.spans, strict=True)
        start, end = max(starts), max(ends)
        if not start:
            raise FormatError("the window never starts: its ticks are 0")
        if self.layout == "connections" and ends.count(0) * 2 > len(ends):
            end = start + round(_SILO_RUN_S * per_second)
        if end <= start:
            raise FormatError(f"the window ends at tick {end}, not after its start at {start}")
        return start, end


def parse_window(text: str) -> tuple[WindowLog, list[FormatError]] | None:
    """The window and the lines left out of it; None if this is no window file."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    rows = {n: [int(cell) for cell in line.split()] for n, line in lines if _ROW.fullmatch(line)}
    if len(rows) * 2 < len(lines) or not rows:
        return None
    widths = [len(row) for row in rows.values()]
    width = max(set(widths), key=lambda width: (widths.count(width), width))
    good = {n: row for n, row in rows.items() if len(row) == width}
    errors = [
        FormatError(f"is not {width} whole numbers: {quoted(line)}", n)
        for n, line in lines
        if n not in good
    ]
    last = lines[-1][0]
    if last in good and text[-1].isdigit() and 0 < good[last][-1] < good[last][-2]:
        errors.append(FormatError("is cut off in its last number", last))
    spans = tuple((row[-2], row[-1]) for row in good.values() if row[-2]) or ((0, 0),)
    if width == 2:
        return WindowLog("single", spans[-1:]), errors
    return WindowLog("candidates" if width == 3 else "connections", spans), errors
