"""What a program printed about one run, and what the readers of such text share."""

import re
from dataclasses import dataclass, field
from typing import Literal

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.metrics import LATENCY_PERCENTILES
from jouletrace.models.runs import Run

# What a benchmark can report.
RESULT_FIELDS = (
    *(f"p{rank}_us" for rank in LATENCY_PERCENTILES),
    *("mean_us", "achieved_rps", "throughput_mibps", "requests", "bench_time_s"),
    *("bench_energy_j", "other_package_energy_j"),
)

NUMBER = r"[0-9]+(?:\.[0-9]*)?"
_SILO_RUN_S = 20
_NODE_RUN_S = (3, 40)


@dataclass(frozen=True)
class WindowLog:
    """When the measurement began and ended, in TSC ticks, as the study's tools wrote it."""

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


@dataclass(frozen=True)
class Output:
    """What one program said about one run: results, a window, or both."""

    results: Run = field(default_factory=dict)
    window: WindowLog | None = None
    skipped: list[FormatError] = field(default_factory=list)


def unwrap(text: str) -> str:
    """Plain lines, without a terminal's colours or a script's str() of captured bytes."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if wrapped := re.fullmatch(r"\s*b(['\"])(.*?)\1?\s*", text, re.DOTALL):
        return wrapped[2].replace("\\n", "\n").replace("\\t", "\t")
    return text


def line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def refuse_if_cut(text: str, last: str, printed_alike: str) -> None:
    """A number at the very end of a file is whole if it has as many decimals as its like."""
    if text.endswith(last) and len(last.partition(".")[2]) < len(printed_alike.partition(".")[2]):
        raise FormatError(f"is cut off in its last number, {last}", text.count("\n") + 1)
