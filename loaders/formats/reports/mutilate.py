"""The reports of mutilate, and of its fork mcperf."""

import re

from jouletrace.loaders.formats.outputs import (
    NUMBER,
    Output,
    line_of,
    percentile_field,
    read_each,
    starts_of,
)
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

HEADER = r"#type[ \t]+(avg\b.*)"
_CELL = rf"{NUMBER}|-?nan"


def read(text: str) -> list[Output]:
    return read_each(text, starts_of(HEADER, text), _report)


def _report(text: str) -> list[Output]:
    header = re.search(HEADER, text)
    assert header
    names = header[1].split()
    reads, updates = (
        list(re.compile(rf"^[ \t]*{kind}[ \t]+([-0-9n].*)", re.M).finditer(text, header.end()))
        for kind in ("read", "update")
    )
    if reads and "QPS" in names:
        return [_scan_step(names, row) for row in reads]
    total = re.search(rf"Total QPS = ({_CELL}) \(([0-9]+) / ({NUMBER})s\)", text)
    if not reads or not total:
        raise FormatError("mutilate's output lacks its read row or Total QPS", line_of(header))
    results = _latencies(_cells(names, reads[0]))
    if not results and updates and (results := _latencies(_cells(names, updates[0]))):
        add_note(results, "latencies are those of updates, since there were no reads")
    # Its byte totals are left out: the TX figure is nonsense.
    results |= {
        "achieved_rps": 0.0 if "nan" in total[1] else float(total[1]),
        "requests": int(total[2]),
        "bench_time_s": float(total[3]),
    }
    return [Output(results)]


def _scan_step(names: list[str], row: re.Match[str]) -> Output:
    """Read one row of --scan, which tries a range of loads in turn."""
    try:
        cells = _cells(names, row)
    except FormatError as error:
        return Output(skipped=[error])
    results = _latencies(cells) | {"achieved_rps": cells.get("QPS", 0.0)}
    if "ts_start" in cells and "ts_end" in cells:
        results["started_unix_s"] = cells["ts_start"] / 1e3
        results["bench_time_s"] = (cells["ts_end"] - cells["ts_start"]) / 1e3
    return Output(results, load=cells.get("target") or None)


def _cells(names: list[str], row: re.Match[str]) -> dict[str, float]:
    cells = row[1].split()
    if len(names) != len(cells) or not all(re.fullmatch(_CELL, cell) for cell in cells):
        raise FormatError(f"the row does not fit its header: {quoted(row[0])}", line_of(row))
    return {name: float(c) for name, c in zip(names, cells, strict=True) if "nan" not in c}


def _latencies(cells: dict[str, float]) -> Run:
    """Give a row's latencies. A kind of request that was never sent has a row of zeros."""
    latencies = {}
    for name, value in cells.items():
        if name == "avg":
            latencies["mean_us"] = value
        # mutilate writes 99th, and mcperf writes p99 and p999.
        elif rank := re.fullmatch(r"p?([0-9]{1,2})\.?([0-9]*)(?:th|st)?", name):
            latencies[percentile_field(f"{rank[1]}.{rank[2]}")] = value
    return latencies if any(latencies.values()) else {}
