"""The output of `perf stat`: plain, -x or -j, whole or in intervals, summed or by CPU."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from jouletrace.loaders.formats.outputs import Output, read_each, starts_of
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.models.quality import add_note
from jouletrace.models.runs import Run

NAME = "perf stat"
_TITLE = "Performance counter stats for "
_STARTED = "^# started on "
# Where several events give one field, the first that was counted wins.
_FIELD_OF_EVENT = {
    "energy-pkg": "energy_j",
    "energy-ram": "dram_energy_j",
    "energy-cores": "core_energy_j",
    "energy-gpu": "gpu_energy_j",
    "energy-psys": "platform_energy_j",
    "instructions": "instructions",
    "inst_retired.any": "instructions",
    "cycles": "cycles",
    "cpu-cycles": "cycles",
    "cpu_clk_unhalted.thread": "cycles",
    "ref-cycles": "ref_cycles",
    "cpu_clk_unhalted.ref_tsc": "ref_cycles",
    "cache-misses": "llc_miss",
    "llc-misses": "llc_miss",
    "llc-load-misses": "llc_miss",
}
_CLOCKS = ("cpu-clock", "task-clock")
_TIMERS = (*_CLOCKS, "duration_time")
_KNOWN_EVENT = "|".join(map(re.escape, (*_FIELD_OF_EVENT, *_TIMERS)))
_PACKAGE_COUNTS = (1, 2, 4, 8)
# perf prints the CPUs utilised to three decimals, which gives a time only if they are many.
_LEAST_UTILISATION = 0.5

_UNCOUNTED = "<not [a-z]+>"
_STAMP = r"(?P<stamp>[0-9]+\.[0-9]{9}|summary)"
_GROUP = r"(?P<group>[SN][0-9]+(?:-[A-Z][A-Z0-9]*)*)"
_PLAIN_ROW = re.compile(
    rf"\s*(?:{_STAMP}\s+)?(?:{_GROUP}\s+(?P<cpus>[0-9]+)\s+|(?P<cpu>CPU[0-9]+|\S+-[0-9]+)\s+)?"
    # Digits are grouped as the locale has it.
    rf"(?P<value>[0-9]+(?:[.,'’ \u00a0\u202f][0-9]{{2,3}})*|{_UNCOUNTED})\s+"
    r"(?:(?P<unit>msec|ns|us|Joules|MiB|MB|Bytes|C|RPM|\?)\s+)?(?P<event>[A-Za-z][^\s#]*)"
    r"(?:\s+\(msec\))?\s*(?:#.*?)?(?:\( ?\+-[^)]*\)\s*)?"
    r"(?:[(\[] ?(?P<running>[0-9]+[.,][0-9]+)%[)\]])?\s*"
)
_SEPARATED_ROW = (
    rf"\s*(?:{_STAMP}SEP)?\s*(?:{_GROUP}SEP(?P<cpus>[0-9]+)SEP|(?P<cpu>CPU[0-9]+|\S+-[0-9]+)SEP)?"
    rf"(?P<value>[0-9]+(?:[.,][0-9]+)?|{_UNCOUNTED})SEP(?P<unit>[A-Za-z]*)SEP"
    r"(?P<event>[A-Za-z][\w.-]*/[^/]*/\w*|[A-Za-z][\w.:=-]*)SEP(?:[0-9.,]+%SEP)?"
    r"(?P<runtime>[0-9]+)SEP(?P<running>[0-9]+[.,][0-9]{2})"
    r"(?:SEP(?:(?P<utilised>[0-9]+[.,][0-9]+)SEPCPUs[ _]+(?:CPUs_)?utilized.*|.*))?\s*"
)
_BROKEN_ROW = re.compile(rf"[^#]*(?:counter-value|\b(?:{_KNOWN_EVENT})\b(?! +(?:per|idle)\b))")
_ROW_START = re.compile(r"\s*(?:S|CPU)?[0-9{]")
_JSON_PLACES = ("cpu", "core", "socket", "die", "node", "cache", "cluster", "thread")
_ELAPSED = re.compile(r"^\s*([0-9]+[.,][0-9]+)(?: \+- \S+)? seconds time elapsed", re.MULTILINE)


@dataclass(frozen=True)
class _Count:
    # The end of its interval, with -I.
    stamp_s: float | None
    # A CPU, core or socket; empty if perf summed them all.
    place: str
    event: str
    value: float | None
    unit: str
    # Summed over the CPUs or packages that counted, of which perf may give the number.
    runtime_s: float | None
    counters: int | None
    running_pct: float
    cpus_utilised: float | None


def knows(head: str) -> bool:
    if _TITLE in head or '"counter-value"' in head:
        return True
    if re.search(r"# +time .*counts +unit +events", head):
        return True
    # Without a title, a user's own table could have the same shape.
    if not (pattern := _separated_pattern(head)):
        return False
    events = [row["event"] for row in map(pattern.fullmatch, head[:4096].split("\n")) if row]
    return bool(re.match(_STARTED, head) or re.search(_KNOWN_EVENT, " ".join(events)))


def read(text: str) -> list[Output]:
    starts = starts_of(_STARTED, text)
    if len(starts) < 2 and not re.search(r"^#\s+time ", text, re.MULTILINE):
        starts = starts_of(_TITLE, text)
    return read_each(text, starts, _measurements)


def _measurements(text: str) -> list[Output]:
    skipped: list[FormatError] = []
    counts = list(_counts(text, skipped))
    elapsed = _ELAPSED.search(text)
    if any(count.stamp_s for count in counts):
        # --summary repeats their sums.
        counts = [count for count in counts if count.stamp_s]
    elif _TITLE in text and not elapsed:
        raise FormatError("perf stat's output ends before its elapsed time")
    if not counts:
        raise skipped[0] if skipped else FormatError("perf stat's output holds no count")
    parts = _appended_runs(counts)
    elapsed_s = float(elapsed[1].replace(",", ".")) if elapsed and len(parts) == 1 else None
    is_system_wide = f"{_TITLE}'system wide'" in text
    outputs = [_output(part, elapsed_s, is_system_wide) for part in parts]
    if skipped:
        outputs[-1].skipped.extend(skipped)
        add_note(
            outputs[-1].results, "a row of perf stat is lost, so a sum may be short", "suspect"
        )
    return outputs


def _separated_pattern(text: str) -> re.Pattern[str] | None:
    """Find the pattern of the rows of -x, whose separator is the user's choice."""
    for separator in dict.fromkeys(re.findall(r"[0-9]([^\w.\n])[0-9]+[.,][0-9]{2}\b", text[:4096])):
        pattern = re.compile(_SEPARATED_ROW.replace("SEP", re.escape(separator)))
        if any(map(pattern.fullmatch, text[:4096].split("\n"))):
            return pattern
    return None


def _counts(text: str, skipped: list[FormatError]) -> Iterator[_Count]:
    # What the measured command printed may come first.
    first = re.search(rf"^.*(?:{_KNOWN_EVENT})", text, re.MULTILINE | re.IGNORECASE)
    separated = _separated_pattern(text[first.start() if first else 0 :])
    is_json = '"counter-value"' in text
    is_in_table = False
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if _TITLE in line or re.match(r"#\s+time ", line):
            is_in_table = True
        elif "seconds time elapsed" in line:
            is_in_table = False
        elif is_json or separated or is_in_table:
            pattern = separated or _PLAIN_ROW
            if count := _json_count(line) if is_json else _text_count(pattern, line):
                yield count
            elif _BROKEN_ROW.match(line) or (number == len(lines) and _ROW_START.match(line)):
                cause = f"is not a whole row of perf stat: {quoted(line.strip())}"
                skipped.append(FormatError(cause, number))


def _text_count(pattern: re.Pattern[str], line: str) -> _Count | None:
    if len(line) > 1000 or not (match := pattern.fullmatch(line)):
        return None
    row = defaultdict(str, match.groupdict(""))
    return _Count(
        stamp_s=float(row["stamp"]) if row["stamp"][:1].isdigit() else None,
        place=row["group"] or row["cpu"],
        event=row["event"],
        value=_value(row["value"], is_grouped=pattern is _PLAIN_ROW),
        unit=row["unit"],
        runtime_s=int(row["runtime"]) / 1e9 if row["runtime"] else None,
        counters=1 if row["cpu"].startswith("CPU") else int(row["cpus"] or 0) or None,
        running_pct=_value(row["running"], is_grouped=False) or 100,
        cpus_utilised=_value(row["utilised"], is_grouped=False),
    )


def _value(text: str, is_grouped: bool) -> float | None:
    if not text[:1].isdigit():
        return None
    if not is_grouped:
        return float(text.replace(",", "."))
    # In any locale a last group of three digits is thousands, since perf prints two decimals.
    return int(re.sub("[^0-9]", "", text)) / (100 if re.search("[.,][0-9]{2}$", text) else 1)


def _json_count(line: str) -> _Count | None:
    # Some releases print numbers with the locale's decimal comma, and others end no row.
    line = re.sub(r"(?<=[0-9]),(?=[0-9])", ".", line.strip())
    if line.endswith(","):
        line = line[:-1] + "}"
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        row = json.loads(line)
        is_utilisation = row.get("metric-unit", "").replace("_", " ").endswith("CPUs utilized")
        return _Count(
            stamp_s=float(row["interval"]) if "interval" in row else None,
            place="".join(str(row.get(name, "")) for name in _JSON_PLACES),
            event=row["event"].strip(),
            value=_value(str(row["counter-value"]), is_grouped=False),
            unit=row.get("unit", ""),
            runtime_s=row.get("event-runtime", 0) / 1e9 or None,
            counters=1 if "cpu" in row else row.get("aggregate-number", row.get("counters")),
            running_pct=float(row.get("pcnt-running") or 100),
            cpus_utilised=float(row["metric-value"]) if is_utilisation else None,
        )
    return None


def _appended_runs(counts: list[_Count]) -> list[list[_Count]]:
    """Split the rows of measurements that were appended to one file with no title between."""
    if counts[0].stamp_s:
        runs: list[list[_Count]] = [[]]
        for count in counts:
            if runs[-1] and (count.stamp_s or 0) < (runs[-1][-1].stamp_s or 0):
                runs.append([])
            runs[-1].append(count)
        return runs
    # An event may also be counted twice in one measurement, but then not the whole list of them.
    keys = [(count.place, count.event) for count in counts]
    size = keys.index(keys[0], 1) if keys.count(keys[0]) > 1 else len(keys)
    if keys[size:] != keys[: len(keys) - size]:
        return [counts]
    return [counts[start : start + size] for start in range(0, len(counts), size)]


def _split_event(event: str) -> tuple[str, str, str]:
    """Split cpu_core/cycles/u or cycles:u into the PMU, the plain name and the modifiers."""
    match = re.fullmatch(r"(?:([\w.-]+)/)?(.*?)(?:[:/]([ukhpPGHSDWIe]*)/?)?", event)
    assert match
    modifiers = "".join(sorted(set(match[3] or "") & set("uk")))
    return match[1] or "", match[2].lower(), "" if modifiers == "ku" else modifiers


def _output(counts: list[_Count], elapsed_s: float | None, is_system_wide: bool) -> Output:
    results: Run = {}
    intervals = [list(rows) for _, rows in groupby(counts, lambda count: count.stamp_s)]
    if len(intervals) > 1 and _lacks_events(intervals[-1], intervals[-2]):
        intervals.pop()
        add_note(results, "perf stat's last interval is cut off, and left out")
    # An event that is in several groups is printed once for each.
    counts = [
        count
        for rows in intervals
        for count in {(row.place, row.event): row for row in reversed(rows)}.values()
        if count.value is not None
    ]
    totals = _totals(counts, results)
    time_s = (counts and counts[-1].stamp_s) or elapsed_s or _time_s(counts, totals)
    for event, field in _FIELD_OF_EVENT.items():
        if event in totals and field not in results:
            # A virtual machine may offer a counter that never moves.
            if value := totals.pop(event):
                results[field] = round(value, 6)
            else:
                add_note(results, f"perf stat's {event} stayed at 0, so it was not measured")
    clock = next((c for c in counts if _split_event(c.event)[1] in _CLOCKS), None)
    if time_s and clock and clock.unit == "msec" and (is_system_wide or "energy_j" in results):
        results["cores"] = round(totals[_split_event(clock.event)[1]] / 1e3 / time_s) or None
    for event, total in totals.items():
        if event not in _TIMERS:
            results["perf_" + re.sub("[^a-z0-9]+", "_", event).strip("_")] = total
    if time_s:
        results["time_s"] = time_s
    if not results.keys() - {"notes", "status"}:
        raise FormatError("perf stat counted nothing")
    if (least_pct := min((count.running_pct for count in counts), default=100)) < 99:
        add_note(results, f"perf stat scaled up counters that ran {least_pct:.0f}% of the time")
    # The time that the energy was counted for is summed over an unknown number of packages.
    summed_s = next((c.runtime_s for c in counts if "energy-pkg" in c.event), None)
    possible = tuple(summed_s / n for n in _PACKAGE_COUNTS) if summed_s and not time_s else ()
    return Output(results, meter=NAME, possible_times_s=possible)


def _lacks_events(interval: list[_Count], whole: list[_Count]) -> bool:
    return not {(c.place, c.event) for c in interval} >= {(c.place, c.event) for c in whole}


def _totals(counts: list[_Count], results: Run) -> dict[str, float]:
    """Sum each event over intervals, CPUs and kinds of core, and note a partial count."""
    by_mode: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for count in counts:
        _, name, mode = _split_event(count.event)
        by_mode[name][mode] += count.value or 0
    partial: Counter[str] = Counter()
    for name, modes in by_mode.items():
        if name in _FIELD_OF_EVENT and len(modes) == 1:
            partial.update(modes.keys())
    for mode, words in (("u", "user"), ("k", "kernel")):
        if partial[mode]:
            add_note(results, f"perf stat counted only {words} mode")
    return {name: modes.get("", sum(modes.values())) for name, modes in by_mode.items()}


def _time_s(counts: list[_Count], totals: dict[str, float]) -> float | None:
    """Work out the elapsed time, which -x and -j do not print."""
    if "duration_time" in totals:
        return max(c.value or 0 for c in counts if "duration_time" in c.event) / 1e9
    for count in counts:
        if count.runtime_s and count.counters and count.running_pct == 100:
            return count.runtime_s / count.counters
    for count in counts:
        if count.runtime_s and (count.cpus_utilised or 0) >= _LEAST_UTILISATION:
            return count.runtime_s / (count.cpus_utilised or 1)
    return None
