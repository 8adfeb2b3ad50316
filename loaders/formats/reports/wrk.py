"""The reports of wrk and wrk2."""

import re

from jouletrace.loaders.formats.outputs import (
    NUMBER,
    Output,
    line_of,
    percentile_field,
    read_each,
    starts_of,
    status_with_errors,
)
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

_MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6, "m": 60e6, "h": 3600e6}
_DURATION = rf"({NUMBER})(us|ms|s|m|h)\b"
_TITLE = r"Running \S+ test @"
_TOTAL = rf" requests in {_DURATION}"
_SUMMARY = rf"{_TOTAL}, \S+ read"


def knows(head: str) -> bool:
    return bool(re.search(_TITLE, head) or re.search(_SUMMARY, head))


def read(text: str) -> list[Output]:
    starts = starts_of(_TITLE, text) or starts_of("Thread Stats", text)
    return read_each(text, starts, _report)


def _microseconds(value: str, unit: str) -> float:
    return round(float(value) * _MICROSECONDS[unit], 6)


def _report(text: str) -> list[Output]:
    totals = list(re.finditer(rf"(?<![0-9])([0-9]+){_TOTAL}", text))
    if not totals:
        title = re.search(_TITLE, text)
        raise FormatError("wrk's output ends before its request count", title and line_of(title))
    if len(totals) > 1:
        raise FormatError("the reports of several wrk processes are mixed", line_of(totals[1]))
    [total] = totals
    results: Run = {
        "requests": int(total[1]),
        "bench_time_s": float(total[2]) * _MICROSECONDS[total[3]] / 1e6,
    }
    # wrk2 may add a second table, which leaves out the time that requests spent queued.
    latencies = text[: total.start()].partition("Uncorrected Latency")[0]
    for rank, *duration in re.findall(rf"^[ \t]*({NUMBER})%[ \t]+{_DURATION}", latencies, re.M):
        if float(rank) < 100:
            results[percentile_field(rank)] = _microseconds(*duration)
    # With no reply, it prints a mean of 0.
    if (mean := re.search(rf"Latency\s+{_DURATION}", latencies)) and float(mean[1]):
        results["mean_us"] = _microseconds(mean[1], mean[2])
    # With fewer than its two decimals, the number was cut short.
    if rate := re.search(r"Requests/sec:\s*([0-9]+\.[0-9]{2})", text):
        results["achieved_rps"] = float(rate[1])
    else:
        add_note(results, "wrk's output is cut off, so it may have had errors", "suspect")
    if refused := re.search(r"Non-2xx or 3xx responses: ([0-9]+)", text):
        status = status_with_errors(int(refused[1]), results["requests"] or 1)
        add_note(results, f"{int(refused[1]):,} responses were errors", status)
    if errors := re.search(r"Socket errors: (.*)", text):
        add_note(results, f"socket errors: {errors[1].strip()}", "suspect")
    return [Output(results)]
