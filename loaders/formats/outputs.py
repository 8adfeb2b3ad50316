"""What is read from a small file beside a run, and the study's own such files: its windows."""

import re
from dataclasses import dataclass, field
from typing import Literal

from jouletrace.loaders.formats.problems import FormatError, quoted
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
# Ticks are long numbers, which tells a window from other columns of integers. 0 means unset.
_ROW = re.compile(r"(?:-?[0-9]{1,10}\s+){0,2}(?:[0-9]{6,18}\s+[0-9]{1,18}|0\s+0)")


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


def _with_energy(start: str, end: str, package0_j: str, package1_j: str) -> Output:
    """NetPIPE ran on core 1, so package 1 is the one that counts."""
    results = {"bench_energy_j": float(package1_j), "other_package_energy_j": float(package0_j)}
    return Output(results, WindowLog("single", ((int(start), int(end)),)))


def parse_netpipe_server(text: str) -> Output | None:
    labelled = list(re.finditer(r"^[ \t]*\S*WORKLOAD\S*[ \t]+(.*)", text, re.MULTILINE))
    if not labelled:
        return None
    last = labelled[-1]
    values = re.fullmatch(rf"([0-9]+)\s+([0-9]+)\s+(-?{NUMBER})\s+(-?{NUMBER})\s*", last[1])
    if not values:
        raise FormatError("expected a start, an end and two energies", line_of(last))
    refuse_if_cut(text, values[4], values[3])
    return _with_energy(*values.groups())


def parse_netpipe_ebbrt(text: str) -> Output | None:
    # Three lines of a memcached window also make twelve numbers.
    if "\n" in text.strip():
        return None
    number = rf"\s+(-?{NUMBER})"
    values = re.fullmatch(
        rf"\s*(?:[0-9]+\s+){{3}}(?:0[xX][0-9a-fA-F]+|[0-9]+)(?:\s+[0-9]+){{2}}{number * 4}"
        r"\s+([0-9]{6,})\s+([0-9]+)\s*",
        text,
    )
    if not values:
        return None
    package0_j, package1_j, throughput, one_way_us, start, end = values.groups()
    output = _with_energy(start, end, package0_j, package1_j)
    output.results.update(throughput_mibps=float(throughput), mean_us=float(one_way_us))
    return output


def parse_window(text: str) -> Output | None:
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
        return Output(window=WindowLog("single", spans[-1:]), skipped=errors)
    window = WindowLog("candidates" if width == 3 else "connections", spans)
    return Output(window=window, skipped=errors)
