"""What a program printed about one run, and what the readers of such text share."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.metrics import LATENCY_PERCENTILES
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.runs import Run

# What a benchmark can report.
RESULT_FIELDS = (
    *(f"p{rank}_us" for rank in LATENCY_PERCENTILES),
    *("mean_us", "achieved_rps", "throughput_mibps", "requests", "bench_time_s"),
    *("bench_energy_j", "other_package_energy_j"),
)

NUMBER = r"[0-9]+(?:\.[0-9]*)?"
REPLIES_WERE_ERRORS = "replies were errors"
_ENDLESS_NUMBER = re.compile("[0-9]{100}")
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
    # The load, where one report covers several.
    load: float | None = None
    # The program's name, if it measured the server and did not drive the load.
    meter: str | None = None
    # How long a meter may have run, where its output does not settle that.
    possible_times_s: tuple[float, ...] = ()


def read_each(
    text: str, starts: Iterable[int], parse: Callable[[str], list[Output]]
) -> list[Output]:
    """Parse each of the reports in a text, given where they start.

    A broken one gives an output that holds only its error. If all are broken, that is raised.
    """
    cuts = [0, *sorted(starts)[1:], len(text)]
    outputs, lines_before = [], 0
    for start, end in pairwise(cuts):
        try:
            if endless := _ENDLESS_NUMBER.search(text[start:end]):
                raise FormatError("holds a number too long to be one", line_of(endless))
            found = parse(text[start:end])
        except FormatError as error:
            found = [Output(skipped=[error])]
        for output in found:
            errors = [FormatError(str(e), lines_before + (e.line or 1)) for e in output.skipped]
            outputs.append(replace(output, skipped=errors))
        lines_before += text.count("\n", start, end)
    if not any(output.results for output in outputs):
        raise outputs[-1].skipped[0]
    return outputs


def status_with_errors(errors: float, requests: float | None) -> str:
    """Errors count in a generator's rate and are cheap to serve, so many of them must not win."""
    return "failed" if requests and errors > LOAD_TOLERANCE * requests else "suspect"


def starts_of(pattern: str, text: str) -> list[int]:
    return [match.start() for match in re.finditer(pattern, text, re.MULTILINE)]


def percentile_field(rank: str) -> str:
    """Name the field of a percentile: p99_us for 99.000, and p99.9_us for 99.90."""
    return f"p{float(rank):g}_us"


def unwrap(text: str) -> str:
    """Remove a terminal's colours, and the quoting left by a script's str() of captured bytes."""
    # Files that were joined keep their byte order marks, and web pages have no-break spaces.
    text = re.sub(r"\x1b\[[0-9;]*[mK]", "", text).replace("\ufeff", "").replace("\xa0", " ")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if wrapped := re.fullmatch(r"\s*b(['\"])(.*?)\1?\s*", text, re.DOTALL):
        return re.sub(r"(\\r)?\\n|\\r", "\n", wrapped[2]).replace("\\t", "\t")
    return text


def line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def refuse_if_cut(text: str, last: str, printed_alike: str) -> None:
    """Refuse a number at the very end of a file that has fewer decimals than others like it."""
    if text.endswith(last) and len(last.partition(".")[2]) < len(printed_alike.partition(".")[2]):
        raise FormatError(f"is cut off in its last number, {last}", text.count("\n") + 1)
