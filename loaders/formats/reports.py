"""What a load generator printed during a trial, as run fields."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.results import (
    NUMBER,
    parse_mutilate,
    parse_netpipe_client,
    parse_wrk,
    unwrap,
)
from jouletrace.loaders.store.segments import INTERNAL_FIELDS
from jouletrace.models.metrics import CATALOGUE
from jouletrace.models.quality import add_note
from jouletrace.models.runs import KEY_FIELDS, KNOB_PREFIX, TEXT_FIELDS, Run

Kind = Literal["auto", "mutilate", "wrk", "memtier", "sockperf", "netpipe", "json", "none"]

_NUMBER = f"({NUMBER})"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# These describe a run, so a workload may not set them.
_RESERVED = frozenset({*KEY_FIELDS, *TEXT_FIELDS, *INTERNAL_FIELDS, "repeat", "has_trace"})
_OWN_FIGURES = {"time_s": "bench_time_s", "energy_j": "bench_energy_j"}


def parse_report(stdout: str, stderr: str, kind: Kind) -> Run:
    """It may hold `status` and `notes`. Raises FormatError if there is no report of this kind."""
    if kind == "none":
        return {}
    # NetPIPE reports on standard error.
    for text in (_COLOUR.sub("", unwrap(stream)) for stream in (stdout, stderr)):
        for name, parse in _PARSERS.items():
            if kind in ("auto", name) and (results := parse(text)) is not None:
                return results
    wanted = ", ".join(_PARSERS) if kind == "auto" else kind
    last_line = (stdout.strip() or stderr.strip()).rpartition("\n")[2]
    found = f"it ends {quoted(last_line, 120)}" if last_line else "it is empty"
    raise FormatError(f"the output holds no report ({wanted}); {found}")


def _mutilate(text: str) -> Run | None:
    output = parse_mutilate(text)
    return output.results if output else None


def _wrk(text: str) -> Run | None:
    # wrk2 may add a second table, which leaves out the time that requests spent queued.
    corrected = re.sub(r"Uncorrected Latency.*?(?=[0-9]+ requests in )", "", text, flags=re.DOTALL)
    if not (output := parse_wrk(corrected)):
        return None
    results = output.results
    if refused := re.search(r"Non-2xx or 3xx responses: ([0-9]+)", text):
        status = "failed" if int(refused[1]) >= results["requests"] else "suspect"
        add_note(results, f"{int(refused[1]):,} responses were errors", status)
    if errors := re.search(r"Socket errors: (.*)", text):
        add_note(results, f"socket errors: {errors[1].strip()}", "suspect")
    return results


def _memtier(text: str) -> Run | None:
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
    return results


def _sockperf(text: str) -> Run | None:
    if "sockperf: " not in text:
        return None
    if "No messages were received" in text:
        raise FormatError("sockperf got no reply from the server")
    if only_sent := re.search(rf"Total of ([0-9]+) messages sent in {_NUMBER} sec", text):
        count, time_s = int(only_sent[1]), float(only_sent[2])
        return {"requests": count, "bench_time_s": time_s, "achieved_rps": _rate(count, time_s)}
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
    return results


def _rate(count: int, time_s: float) -> float | None:
    return count / time_s if time_s else None


def _netpipe(text: str) -> Run | None:
    if output := parse_netpipe_client(text):
        return output.results
    rows = re.findall(rf"bytes +[0-9]+ times --> *{_NUMBER} Mbps in *{_NUMBER} usec", text)
    if len(rows) > 1:
        raise FormatError(f"NetPIPE tried {len(rows)} sizes; give it -l {{load}} -u {{load}} -p 0")
    return {"throughput_mibps": float(rows[0][0]), "mean_us": float(rows[0][1])} if rows else None


def _json(text: str) -> Run | None:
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
    return results


_PARSERS: dict[str, Callable[[str], Run | None]] = {
    "mutilate": _mutilate,
    "wrk": _wrk,
    "memtier": _memtier,
    "sockperf": _sockperf,
    "netpipe": _netpipe,
    "json": _json,
}
