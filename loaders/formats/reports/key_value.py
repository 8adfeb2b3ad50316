"""The reports of memcaslap and redis-benchmark, the load generators that come with the servers."""

import re
from itertools import accumulate

from jouletrace.loaders.formats.outputs import (
    NUMBER,
    REPLIES_WERE_ERRORS,
    Output,
    line_of,
    read_each,
    starts_of,
    status_with_errors,
)
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

MEMCASLAP = r"(?m)^(?:servers ?: .*\nthreads count: |Run time: \S+ Ops: [0-9]+ TPS: )"
_REDIS_TITLE = r"====== (.+) ======\s+([0-9]+) requests completed in "
# Its progress can fill a file's first lines.
REDIS = rf"{_REDIS_TITLE}|: rps=[0-9.]+ \(overall: "


def read_memcaslap(text: str) -> list[Output]:
    return read_each(text, starts_of(r"^servers ?: ", text), _memcaslap_report)


def _memcaslap_report(text: str) -> list[Output]:
    totals = re.search(rf"Run time: ({NUMBER})s Ops: ([0-9]+) TPS: ([0-9]+) ", text)
    if not totals:
        raise FormatError("memcaslap's output ends before its totals; it may not have connected")
    results: Run = {
        "bench_time_s": float(totals[1]),
        "requests": int(totals[2]),
        "achieved_rps": float(totals[3]),
    }
    latencies = text.rpartition("Total Statistics (")[2] if "Total Statistics (" in text else ""
    if mean := re.search(r"Avg: +([1-9][0-9]*)", latencies):
        results["mean_us"] = float(mean[1])
    # Bucket N counts latencies of up to 2^N µs. That bounds the percentile, but does not give it.
    counts = {
        int(first) + offset: int(count)
        for first, cells in re.findall(r"(?m)^ +([0-9]{1,2}):((?: +[0-9]+)+)", latencies)
        for offset, count in enumerate(cells.split())
    }
    for bucket, below in zip(counts, accumulate(counts.values()), strict=True):
        if below and below >= 0.99 * sum(counts.values()):
            results["p99_at_most_us"] = 2.0**bucket
            break
    if errors := len(re.findall(r"(?m)^<[0-9]+ (?:SERVER_|CLIENT_)?ERROR", text)):
        status = status_with_errors(errors, results["requests"])
        add_note(results, f"{errors:,} {REPLIES_WERE_ERRORS}", status)
    return [Output(results)]


def read_redis_benchmark(text: str) -> list[Output]:
    titles = list(re.finditer(_REDIS_TITLE, text))
    # Its tests are different workloads, which must not pass for repeats or share one energy.
    if other := next((title for title in titles if title[1] != titles[0][1]), None):
        raise FormatError(
            "redis-benchmark ran several tests; give it one, as with -t get", line_of(other)
        )
    return read_each(text, [title.start() for title in titles], _redis_report)


def _redis_report(text: str) -> list[Output]:
    title = re.search(_REDIS_TITLE, text)
    rate = re.search(r"([0-9]+\.[0-9]{2}) requests per second", text)
    if not title or not rate or not float(rate[1]):
        raise FormatError("redis-benchmark's output has no whole summary; run it without -q")
    requests, rate_rps = int(title[2]), float(rate[1])
    # Its own figure for the time has only two decimals.
    results: Run = {"requests": requests, "achieved_rps": rate_rps}
    results["bench_time_s"] = requests / rate_rps
    if table := re.search(r"latency summary \(msec\):\n(.*)\n(.*)", text):
        for name, cell in zip(table[1].split(), table[2].split(), strict=False):
            if re.fullmatch("avg|p[0-9]+", name) and re.fullmatch(r"[0-9]+\.[0-9]{3}", cell):
                results["mean_us" if name == "avg" else f"{name}_us"] = round(float(cell) * 1e3, 6)
    return [Output(results)]
