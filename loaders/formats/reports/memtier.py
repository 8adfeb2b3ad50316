"""The reports of memtier_benchmark: its text, and the file of --json-out-file."""

import json
import math
import re
from typing import Any

from jouletrace.loaders.formats.outputs import (
    NUMBER,
    REPLIES_WERE_ERRORS,
    Output,
    line_of,
    percentile_field,
    read_each,
    status_with_errors,
)
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

_HEADER = r"^[ \t]*Type[ \t]+Ops/sec\b.*"
_JSON_KEY = r'"(?:run information|ALL STATS|BEST RUN RESULTS)"\s*:'
# Progress and error replies can fill a file's first lines.
_FIRST_WORDS = ("[RUN #1] ", "error response: ")
# With --run-count, these tables come before the average of all runs.
_PART_TITLE = re.compile(r"(BEST RUN|WORST RUN|RUN #[0-9]+) RESULTS\s+=*\s*$")


def knows(head: str) -> bool:
    if any(words in head for words in _FIRST_WORDS):
        return True
    return bool(re.search(r"Type[ \t]+Ops/sec\b", head) or re.search(_JSON_KEY, head))


def read(text: str) -> list[Output]:
    if re.search(_JSON_KEY, text):
        return [Output(_from_json(text))]
    # Errors and progress come before a table, so each report starts where the last one ended.
    ends = []
    for header in re.finditer(_HEADER, text, re.MULTILINE):
        if not _is_part(header):
            totals = _totals_after(header)
            ends.append(totals.end() if totals else header.end())
    return read_each(text, [0, *ends[:-1]], _from_text)


def _is_part(header: re.Match[str]) -> bool:
    return bool(_PART_TITLE.search(header.string, max(0, header.start() - 500), header.start()))


def _totals_after(header: re.Match[str]) -> re.Match[str] | None:
    pattern = re.compile(rf"^[ \t]*Totals[ \t].*|({_HEADER})", re.MULTILINE)
    found = pattern.search(header.string, header.end())
    return found if found and not found[1] else None


def _from_text(text: str) -> list[Output]:
    headers = [h for h in re.finditer(_HEADER, text, re.MULTILINE) if not _is_part(h)]
    if not headers:
        raise FormatError("memtier_benchmark's output ends before its table of results")
    totals = _totals_after(headers[0])
    names = re.findall(r"(?:Avg\. |p[0-9.]+ )?\S+", headers[0][0])
    if not totals or len(totals[0].split()) != len(names):
        raise FormatError("memtier_benchmark's table lacks a whole Totals row", line_of(headers[0]))
    results: Run = {}
    for name, cell in zip(names, totals[0].split(), strict=True):
        if not re.fullmatch(NUMBER, cell):
            continue
        if name == "Ops/sec":
            results["achieved_rps"] = float(cell)
        elif name.endswith("Latency"):
            rank = re.fullmatch(rf"p({NUMBER}) Latency", name)
            _add_latency(results, percentile_field(rank[1]) if rank else "mean_us", float(cell))
    if "achieved_rps" not in results:
        raise FormatError("memtier_benchmark's Totals row has no rate", line_of(totals))
    results |= _length(text, results["achieved_rps"])
    runs = re.search(r"AGGREGATED AVERAGE RESULTS \(([0-9]+) runs", text)
    run_count = max(1, int(runs[1])) if runs else 1
    _note_run_count(results, run_count)
    if replies := text.count("error response: "):
        status = status_with_errors(replies / run_count, results.get("requests"))
        add_note(results, f"{replies:,} {REPLIES_WERE_ERRORS}", status)
    _note_connection_errors(results, len(re.findall("connection dropped|Connection error", text)))
    return [Output(results)]


def _length(text: str, rate_rps: float) -> Run:
    """Work out the requests and the time from the lines above the table."""

    def given(label: str) -> int:
        found = re.search(rf"^[ \t]*([0-9]+)[ \t]+{label}[ \t]*$", text, re.MULTILINE)
        return int(found[1]) if found else 0

    counts = re.findall(r"\[RUN #[0-9]+ 100%,[^\]]*\] +0 threads[^:\n]*: +([0-9]+) ops", text)
    counted = int(counts[0]) if len(counts) == 1 else 0
    if time_s := given("Seconds"):
        return {"requests": counted or round(rate_rps * time_s), "bench_time_s": float(time_s)}
    asked = given("Threads") * given("Connections per thread") * given("Requests per client")
    if (requests := counted or asked) and rate_rps:
        return {"requests": requests, "bench_time_s": requests / rate_rps}
    return {}


def _from_json(text: str) -> Run:
    try:
        # It prints C's -nan for a kind of request that was never sent.
        whole = json.loads(re.sub(r"(?<=:)[ \t]*-?(?:nan|inf)\b", "null", text), parse_int=float)
    except json.JSONDecodeError as error:
        raise FormatError(
            f"memtier_benchmark's JSON is broken: {error.msg}", error.lineno
        ) from None
    except RecursionError:
        raise FormatError("memtier_benchmark's JSON is nested too deeply") from None
    titles = [t for t in _object(whole) if t.startswith(("ALL STATS", "AGGREGATED AVERAGE"))]
    stats = _object(whole[titles[-1]]) if titles else {}
    totals, runtime = _object(stats.get("Totals")), _object(stats.get("Runtime"))
    if (rate_rps := _number(totals.get("Ops/sec"))) is None:
        raise FormatError("memtier_benchmark's JSON has no Totals with Ops/sec")
    results: Run = {"achieved_rps": rate_rps}
    _add_latency(results, "mean_us", _number(totals.get("Average Latency", totals.get("Latency"))))
    for name, value in _object(totals.get("Percentile Latencies")).items():
        if rank := re.fullmatch(rf"p({NUMBER})", name):
            _add_latency(results, percentile_field(rank[1]), _number(value))
    runs = re.search(r"\(([0-9]+) runs", titles[-1])
    _note_run_count(results, int(runs[1]) if runs else 1)
    if requests := _number(totals.get("Count")):
        results["requests"] = requests
    if not runs and (duration_ms := _number(runtime.get("Total duration"))):
        results["bench_time_s"] = duration_ms / 1e3
        if started_ms := _number(runtime.get("Start time")):
            results["started_unix_s"] = started_ms / 1e3
    elif requests and rate_rps:
        results["bench_time_s"] = requests / rate_rps
    if runtime.get("Interrupted") in ("true", True):
        add_note(results, "memtier_benchmark was interrupted", "suspect")
    _note_connection_errors(results, _number(totals.get("Connection Errors")) or 0)
    return results


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float | None:
    return value if isinstance(value, float) and math.isfinite(value) else None


def _add_latency(results: Run, field: str, latency_ms: float | None) -> None:
    if latency_ms:
        results[field] = round(latency_ms * 1000, 6)


def _note_run_count(results: Run, runs: int) -> None:
    if runs > 1:
        add_note(results, f"the results are memtier_benchmark's average of {runs} runs")


def _note_connection_errors(results: Run, errors: float) -> None:
    if errors:
        add_note(results, f"connection errors: {errors:,.0f}", "suspect")
