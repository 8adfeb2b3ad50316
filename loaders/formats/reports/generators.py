"""The reports of load generators, as run fields."""

import json
import math
import re
from contextlib import suppress

from jouletrace.loaders.formats.outputs import NUMBER, Output, line_of, refuse_if_cut
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.store.segments import INTERNAL_FIELDS
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.metrics import CATALOGUE
from jouletrace.models.quality import add_note
from jouletrace.models.runs import KEY_FIELDS, TEXT_FIELDS, Run

_MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6, "m": 60e6, "h": 3600e6}
_DURATION = rf"({NUMBER})(us|ms|s|m|h)\b"
_NUMBER = f"({NUMBER})"
# These describe a run, so a workload may not set them.
_RESERVED = frozenset({*KEY_FIELDS, *TEXT_FIELDS, *INTERNAL_FIELDS, "repeat", "has_trace"})
_OWN_FIGURES = {"time_s": "bench_time_s", "energy_j": "bench_energy_j"}


def parse_mutilate(text: str) -> Output | None:
    header = re.search(r"^[ \t]*#type[ \t]+(avg.*)", text, re.MULTILINE)
    if not header:
        return None
    read = re.search(r"^[ \t]*read[ \t]+(.*)", text, re.MULTILINE)
    total = re.search(rf"Total QPS = ({NUMBER}|-?nan) \(([0-9]+) / ({NUMBER})s\)", text)
    if not read or not total:
        raise FormatError("mutilate's output lacks its read row or Total QPS", line_of(header))
    names, cells = header[1].split(), read[1].split()
    if len(names) != len(cells) or not all(re.fullmatch(rf"{NUMBER}|-?nan", c) for c in cells):
        raise FormatError(f"the read row does not fit its header: {quoted(read[1])}", line_of(read))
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


def _wrk_figures(text: str) -> Output | None:
    title = re.search(r"^[ \t]*Running \S+ test @", text, re.MULTILINE)
    total = re.search(rf"([0-9]+) requests in {_DURATION}", text)
    if not total:
        if title:
            raise FormatError("wrk's output ends before its request count", line_of(title))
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


def _netpipe_client(text: str) -> Output | None:
    decimal = r"\s+([0-9]+\.[0-9]+)"
    values = re.fullmatch(rf"\s*[0-9]+{decimal * 3}\s*", text)
    if not values:
        return None
    refuse_if_cut(text, values[3], values[1])
    throughput, one_way_s, total_s = map(float, values.groups())
    mean_us = round(one_way_s * 1e6, 6)
    return Output({"throughput_mibps": throughput, "mean_us": mean_us, "bench_time_s": total_s})


def parse_wrk(text: str) -> Output | None:
    # wrk2 may add a second table, which leaves out the time that requests spent queued.
    corrected = re.sub(r"Uncorrected Latency.*?(?=[0-9]+ requests in )", "", text, flags=re.DOTALL)
    if not (output := _wrk_figures(corrected)):
        return None
    results = output.results
    if refused := re.search(r"Non-2xx or 3xx responses: ([0-9]+)", text):
        status = "failed" if int(refused[1]) >= results["requests"] else "suspect"
        add_note(results, f"{int(refused[1]):,} responses were errors", status)
    if errors := re.search(r"Socket errors: (.*)", text):
        add_note(results, f"socket errors: {errors[1].strip()}", "suspect")
    return Output(results)


def parse_memtier(text: str) -> Output | None:
    """Of several runs' tables, the last is their average."""
    headers = list(re.finditer(r"^Type +Ops/sec.*", text, re.MULTILINE))
    if not headers:
        return None
    totals = re.search(r"^Totals .*", text[headers[-1].end() :], re.MULTILINE)
    names = re.findall(r"(?:Avg\. |p[0-9.]+ )?\S+", headers[-1][0])
    if not totals or len(totals[0].split()) != len(names):
        raise FormatError("memtier_benchmark's table lacks a whole Totals row")
    results: Run = {}
    for name, cell in zip(names, totals[0].split(), strict=True):
        if not re.fullmatch(_NUMBER, cell):
            continue
        if name == "Ops/sec":
            results["achieved_rps"] = float(cell)
        elif name.endswith("Latency"):
            field = f"p{float(name.split()[0][1:]):g}_us" if name[0] == "p" else "mean_us"
            if field in CATALOGUE:
                results[field] = round(float(cell) * 1000, 6)
    return Output(results)


def parse_sockperf(text: str) -> Output | None:
    if "sockperf: " not in text:
        return None
    if "No messages were received" in text:
        raise FormatError("sockperf got no reply from the server")
    if only_sent := re.search(rf"Total of ([0-9]+) messages sent in {_NUMBER} sec", text):
        count, time_s = int(only_sent[1]), float(only_sent[2])
        return Output(
            {"requests": count, "bench_time_s": time_s, "achieved_rps": _rate(count, time_s)}
        )
    total, valid = (
        re.search(rf"\[{part}\] RunTime={_NUMBER} sec;.*?SentMessages=([0-9]+)", text)
        for part in ("Total Run", "Valid Duration")
    )
    mean = re.search(rf"avg-(lat|latency|rtt)= *{_NUMBER}", text)
    if not (total and valid and mean):
        raise FormatError("sockperf's output ends before its statistics")
    results: Run = {
        "requests": int(total[2]),
        "bench_time_s": float(total[1]),
        "achieved_rps": _rate(int(valid[2]), float(valid[1])),
        "mean_us": float(mean[2]),
    }
    for percent, value in re.findall(rf"percentile {_NUMBER} = *{_NUMBER}", text):
        if (name := f"p{float(percent):g}_us") in CATALOGUE:
            results[name] = float(value)
    if mean[1] != "rtt":
        add_note(results, "latencies are half the round trip: sockperf ran without --full-rtt")
    if dropped := re.search(r"# dropped messages = ([1-9][0-9]*)", text):
        add_note(results, f"{int(dropped[1]):,} messages were dropped", "suspect")
    return Output(results)


def _rate(count: int, time_s: float) -> float | None:
    return count / time_s if time_s else None


def parse_netpipe(text: str) -> Output | None:
    if output := _netpipe_client(text):
        return output
    rows = re.findall(rf"bytes +[0-9]+ times --> *{_NUMBER} Mbps in *{_NUMBER} usec", text)
    if len(rows) > 1:
        raise FormatError(f"NetPIPE tried {len(rows)} sizes; give it -l {{load}} -u {{load}} -p 0")
    if not rows:
        return None
    return Output({"throughput_mibps": float(rows[0][0]), "mean_us": float(rows[0][1])})


def parse_json(text: str) -> Output | None:
    """The last object that starts a line, so that a script may print progress first."""
    found, end = None, 0
    for start in re.finditer(r"^[ \t]*(?=\{)", text, re.MULTILINE):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                found, end = json.JSONDecoder(parse_int=float).raw_decode(text, start.end())
    if found is None:
        return None
    results: Run = {}
    for name, value in found.items():
        is_number = isinstance(value, float) and math.isfinite(value)
        is_allowed = name not in _RESERVED and not name.startswith(KNOB_PREFIX)
        if is_number and is_allowed and re.fullmatch(r"[a-z][a-z0-9_]*", name):
            results[_OWN_FIGURES.get(name, name)] = value
        elif name in CATALOGUE and is_allowed and value is not None:
            raise FormatError(f"{name} is {quoted(json.dumps(value))}, which is not a number")
    if found.get("status") in ("failed", "suspect"):
        reason = found.get("notes") or f"the workload reported {found['status']}"
        add_note(results, str(reason)[:200], found["status"])
    if not results:
        raise FormatError('the JSON holds no result, such as {"p99_us": 180}')
    return Output(results)
