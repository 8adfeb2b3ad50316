"""Benchmark output: mutilate, wrk and NetPIPE."""

import re
from dataclasses import dataclass, field

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.windows import WindowLog, parse_window
from jouletrace.models.metrics import CATALOGUE, LATENCY_PERCENTILES
from jouletrace.models.runs import Run

# What a benchmark can report.
RESULT_FIELDS = (
    *(f"p{rank}_us" for rank in LATENCY_PERCENTILES),
    *("mean_us", "achieved_rps", "throughput_mibps", "requests", "bench_time_s"),
    *("bench_energy_j", "other_package_energy_j"),
)

NUMBER = r"[0-9]+(?:\.[0-9]*)?"
_MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6, "m": 60e6, "h": 3600e6}
_DURATION = rf"({NUMBER})(us|ms|s|m|h)\b"


@dataclass(frozen=True)
class Output:
    """A small file beside a trace. It can hold results, a window, or both."""

    results: Run = field(default_factory=dict)
    window: WindowLog | None = None
    skipped: list[FormatError] = field(default_factory=list)


def parse_output(text: str) -> Output | None:
    """None if the text is in no format that we know."""
    text = unwrap(text)
    for parse in (parse_mutilate, parse_wrk, _netpipe_server, _netpipe_ebbrt, parse_netpipe_client):
        if output := parse(text):
            return output
    window = parse_window(text)
    return Output(window=window[0], skipped=window[1]) if window else None


def unwrap(text: str) -> str:
    """Undo a script's str() of captured bytes."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if wrapped := re.fullmatch(r"\s*b(['\"])(.*?)\1?\s*", text, re.DOTALL):
        return wrapped[2].replace("\\n", "\n").replace("\\t", "\t")
    return text


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def parse_mutilate(text: str) -> Output | None:
    header = re.search(r"^[ \t]*#type[ \t]+(avg.*)", text, re.MULTILINE)
    if not header:
        return None
    read = re.search(r"^[ \t]*read[ \t]+(.*)", text, re.MULTILINE)
    total = re.search(rf"Total QPS = ({NUMBER}|-?nan) \(([0-9]+) / ({NUMBER})s\)", text)
    if not read or not total:
        raise FormatError("mutilate's output lacks its read row or Total QPS", _line_of(header))
    names, cells = header[1].split(), read[1].split()
    if len(names) != len(cells) or not all(re.fullmatch(rf"{NUMBER}|-?nan", c) for c in cells):
        raise FormatError(
            f"the read row does not fit its header: {quoted(read[1])}", _line_of(read)
        )
    fields = ("mean_us" if name == "avg" else f"p{name.removesuffix('th')}_us" for name in names)
    latencies = {
        name: float(cell)
        for name, cell in zip(fields, cells, strict=True)
        if re.fullmatch(r"mean_us|p[0-9]+_us", name) and "nan" not in cell
    }
    # Its byte totals are left out: the TX figure is nonsense.
    return Output(
        latencies
        | {
            "achieved_rps": 0.0 if "nan" in total[1] else float(total[1]),
            "requests": int(total[2]),
            "bench_time_s": float(total[3]),
        }
    )


def parse_wrk(text: str) -> Output | None:
    title = re.search(r"^[ \t]*Running \S+ test @", text, re.MULTILINE)
    total = re.search(rf"([0-9]+) requests in {_DURATION}", text)
    if not total:
        if title:
            raise FormatError("wrk's output ends before its request count", _line_of(title))
        return None
    results: Run = {
        "requests": int(total[1]),
        "bench_time_s": float(total[2]) * _MICROSECONDS[total[3]] / 1e6,
    }
    for percent, value, unit in re.findall(rf"^\s*({NUMBER})%\s+{_DURATION}", text, re.MULTILINE):
        if (name := f"p{float(percent):g}_us") in CATALOGUE:
            results[name] = round(float(value) * _MICROSECONDS[unit], 6)
    if mean := re.search(rf"Latency\s+{_DURATION}", text):
        results["mean_us"] = round(float(mean[1]) * _MICROSECONDS[mean[2]], 6)
    # With fewer than its two decimals, the number was cut short.
    if rate := re.search(r"Requests/sec:\s*([0-9]+\.[0-9]{2})", text):
        results["achieved_rps"] = float(rate[1])
    return Output(results)


def _refuse_if_cut(text: str, last: str, printed_alike: str) -> None:
    """A number at the very end of a file is whole if it has as many decimals as its like."""
    if text.endswith(last) and len(last.partition(".")[2]) < len(printed_alike.partition(".")[2]):
        raise FormatError(f"is cut off in its last number, {last}", text.count("\n") + 1)


def _with_energy(start: str, end: str, package0_j: str, package1_j: str) -> Output:
    """NetPIPE ran on core 1, so package 1 is the one that counts."""
    results = {"bench_energy_j": float(package1_j), "other_package_energy_j": float(package0_j)}
    return Output(results, WindowLog("single", ((int(start), int(end)),)))


def _netpipe_server(text: str) -> Output | None:
    labelled = list(re.finditer(r"^[ \t]*\S*WORKLOAD\S*[ \t]+(.*)", text, re.MULTILINE))
    if not labelled:
        return None
    last = labelled[-1]
    values = re.fullmatch(rf"([0-9]+)\s+([0-9]+)\s+(-?{NUMBER})\s+(-?{NUMBER})\s*", last[1])
    if not values:
        raise FormatError("expected a start, an end and two energies", _line_of(last))
    _refuse_if_cut(text, values[4], values[3])
    return _with_energy(*values.groups())


def _netpipe_ebbrt(text: str) -> Output | None:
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


def parse_netpipe_client(text: str) -> Output | None:
    decimal = r"\s+([0-9]+\.[0-9]+)"
    values = re.fullmatch(rf"\s*[0-9]+{decimal * 3}\s*", text)
    if not values:
        return None
    _refuse_if_cut(text, values[3], values[1])
    throughput, one_way_s, total_s = map(float, values.groups())
    mean_us = round(one_way_s * 1e6, 6)
    return Output({"throughput_mibps": throughput, "mean_us": mean_us, "bench_time_s": total_s})
