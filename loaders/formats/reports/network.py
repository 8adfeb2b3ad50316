"""The reports of sockperf and NetPIPE, which time the network alone."""

import re

from jouletrace.loaders.formats.outputs import (
    NUMBER,
    Output,
    percentile_field,
    read_each,
    refuse_if_cut,
    starts_of,
)
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

_NUMBER = f"({NUMBER})"
# With fewer than its three decimals, one of sockperf's numbers was cut short.
_WHOLE = r"([0-9]+\.[0-9]{3})"
SOCKPERF_SIGNATURE = r"sockperf: (?:==|\[|Total of|No messages|Starting)"
_NETPIPE_PROGRESS = (
    rf"(?<![0-9])([0-9]+) bytes +[0-9]+ times --> *{_NUMBER} Mbps in *{_NUMBER} usec"
)
# A line of np.out: bytes, throughput, and seconds one way.
_NETPIPE_ROW = r"([0-9]+)[ \t]+([0-9]+\.[0-9]{6})[ \t]+([0-9]+\.[0-9]{8})"
# The study's NetPIPE adds the total seconds.
_NETPIPE_TOTALLED = r"\s*[0-9]+" + r"\s+([0-9]+\.[0-9]+)" * 3 + r"\s*"


def read_sockperf(text: str) -> list[Output]:
    return read_each(text, starts_of("sockperf: == version", text), _sockperf_report)


def _sockperf_report(text: str) -> list[Output]:
    if "No messages were received" in text:
        raise FormatError("sockperf got no reply from the server")
    if only_sent := re.search(rf"Total of ([0-9]+) messages sent in {_NUMBER} sec", text):
        count, time_s = int(only_sent[1]), float(only_sent[2])
        sent = {"requests": count, "bench_time_s": time_s, "achieved_rps": _rate(count, time_s)}
        return [Output(sent)]
    total, valid = (
        re.search(rf"\[{part}\] RunTime={_NUMBER} sec;.*?SentMessages=([0-9]+)", text)
        for part in ("Total Run", "Valid Duration")
    )
    mean = re.search(rf"avg-(lat|latency|rtt)= *{_WHOLE}", text)
    if not (total and valid and mean):
        raise FormatError("sockperf's output ends before its statistics")
    results: Run = {
        "requests": int(total[2]),
        "bench_time_s": float(total[1]),
        "achieved_rps": _rate(int(valid[2]), float(valid[1])),
        "mean_us": float(mean[2]),
    }
    for rank, value in re.findall(rf"percentile {_NUMBER} = *{_WHOLE}", text):
        results[percentile_field(rank)] = float(value)
    if mean[1] != "rtt":
        add_note(results, "latencies are half the round trip: sockperf ran without --full-rtt")
    if dropped := re.search(r"# dropped messages = ([1-9][0-9]*)", text):
        add_note(results, f"{int(dropped[1]):,} messages were dropped", "suspect")
    return [Output(results)]


def _rate(count: int, time_s: float) -> float | None:
    return count / time_s if time_s else None


def is_netpipe(text: str) -> bool:
    is_file = re.match(rf"\s*{_NETPIPE_ROW}[ \t]*$", text, re.M)
    is_progress = " Mbps in" in text and re.search(_NETPIPE_PROGRESS, text)
    return bool(is_file or is_progress or re.fullmatch(_NETPIPE_TOTALLED, text))


def read_netpipe(text: str) -> list[Output]:
    """Give a run for each message size."""
    if values := re.fullmatch(_NETPIPE_TOTALLED, text):
        refuse_if_cut(text, values[3], values[1])
        throughput, one_way_s, total_s = map(float, values.groups())
        mean_us = round(one_way_s * 1e6, 6)
        results = {"throughput_mibps": throughput, "mean_us": mean_us, "bench_time_s": total_s}
        return [Output(results)]
    if rows := re.findall(_NETPIPE_PROGRESS, text):
        return [_netpipe_size(size, rate, float(one_way_us)) for size, rate, one_way_us in rows]
    outputs = []
    for number, line in enumerate(text.split("\n"), 1):
        if row := re.fullmatch(_NETPIPE_ROW, line.strip()):
            outputs.append(_netpipe_size(row[1], row[2], round(float(row[3]) * 1e6, 6)))
        elif line.strip():
            outputs.append(Output(skipped=[FormatError("is not a whole row of np.out", number)]))
    return outputs


def _netpipe_size(size_bytes: str, throughput: str, one_way_us: float) -> Output:
    results = {"throughput_mibps": float(throughput), "mean_us": one_way_us}
    return Output(results, load=float(size_bytes))
