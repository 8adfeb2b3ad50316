"""Work out the runs of a damaged store from its segments, records and traces.

The newest manifest whose segments can all be read is the start. Each later segment, and each trace,
holds some runs as they were at a known generation. The records say what happened to them since.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa

from jouletrace.loaders.store.corrections import as_imported, corrected_like
from jouletrace.loaders.store.history import LOST, REPAIR, History, refuse_if_forbidden
from jouletrace.loaders.store.log import REDO, UNDO
from jouletrace.loaders.store.records import read_label
from jouletrace.loaders.store.segments import read_segment, rows_of
from jouletrace.loaders.store.store import DamagedFileError, Manifest, generation_of
from jouletrace.loaders.traces.rebuilding import damage_in
from jouletrace.models.runs import Run

_DIGEST = re.compile(r"[0-9a-f]{16}")
_MEASUREMENT = ("campaign", "workload", "system", "time_s", "energy_j", "p99_us")
# What a change did to one run. Only "changed" and "restored" come with values.
_Event = tuple[int, str, Run]
# A run as it was at a generation. A fraction marks a guess.
_Dated = tuple[float, Run]


class Replay:
    def __init__(self, history: History) -> None:
        self._history, self._store = history, history.store
        self._manifests = {n: m for n, m in history.manifests.items() if m.verb != LOST}
        # Every segment that can be read.
        self.tables: dict[str, pa.Table] = {}
        for segment in history.segments:
            try:
                self.tables[segment] = read_segment(self._store, segment)
            except DamagedFileError as error:
                refuse_if_forbidden(error)
        live = [self.tables[segment] for segment in history.head.segments if segment in self.tables]
        # The runs that the catalog shows as it is.
        self.listed = {run_id for table in live for run_id in table["run_id"].to_pylist()}
        whole = (
            m for m in reversed(self._manifests.values()) if m.segments.keys() <= self.tables.keys()
        )
        self._start = next(whole, Manifest())
        self._events: dict[str, list[_Event]] = defaultdict(list)
        self.dropped_traces: set[str] = set()
        # Whether some change since the start is of unknown effect.
        self.is_uncertain = False
        self._read_records()
        self.doubles = 0
        # Every trace that some row names.
        self.traces: set[str] = set()
        self.runs = self._gather()

    def lost(self) -> Counter[int]:
        """Count the runs that the records know of and no file holds, by when they came in."""
        return Counter(
            max((at for at, kind, _ in events if kind == "added"), default=events[0][0])
            for run_id, events in self._events.items()
            if run_id not in self.runs
            and events[-1][1] != "removed"
            and events[-1][0] > self._history.repaired_at
        )

    def _read_records(self) -> None:
        for generation in range(1, self._history.newest + 1):
            manifest = self._manifests.get(generation)
            delta = self._history.delta(generation)
            if delta is None and (manifest is None or manifest.verb in (UNDO, REDO)):
                self._doubt_removals(generation)
            if manifest is None:
                continue
            self.dropped_traces.update(
                path for path in manifest.dropped if path.startswith("runs/")
            )
            if delta is None:
                self.is_uncertain |= generation > self._start.generation and bool(manifest.dropped)
                continue
            self.dropped_traces -= delta.traces().keys()
            kind = "restored" if manifest.verb in (UNDO, REDO, REPAIR) else "added"
            for run_id, trace in delta.added.items():
                self._events[run_id].append(
                    (generation, kind, {"trace_path": trace, "has_trace": bool(trace)})
                )
            for run_id in delta.removed:
                self._events[run_id].append((generation, "removed", {}))
            for run_id, columns in delta.changed.items():
                values = {name: new for name, (_, new) in columns.items()}
                self._events[run_id].append((generation, "changed", values))

    def _doubt_removals(self, generation: int) -> None:
        """A change that left no readable file may have been the undo of a removal."""
        is_settled = generation <= self._start.generation
        if is_settled or any(generation_of(segment) == generation for segment in self.tables):
            return
        self.dropped_traces.clear()
        for events in self._events.values():
            if events[-1][1] == "removed":
                events.append((generation, "restored", {}))

    def _gather(self) -> dict[str, Run]:
        history = self._history
        # By run, the newest row and its generation.
        newest: dict[str, _Dated] = {}
        for segment in self._start.segments:
            for run in self._rows(segment):
                self._keep_once(newest, run)
        strays: list[_Dated] = []
        # A run that came back after the start may survive only in a segment from before it.
        start = self._start.generation
        touched = [run_id for run_id, events in self._events.items() if events[-1][0] > start]
        others = self.tables.keys() - self._start.segments.keys()
        for generation, segment in sorted((self._written_at(name), name) for name in others):
            if generation > self._start.generation and self._is_in_line(segment, generation):
                for run in self._rows(segment):
                    held = newest.get(run["run_id"], (0, {}))[1]
                    # Where only the files' dates give the order, the fuller row is the later.
                    if generation % 1 == 0 or run.get("trace_path") or not held.get("trace_path"):
                        newest[run["run_id"]] = generation, run
            if segment in history.stray_segments and not self._was_superseded(generation):
                strays += ((generation, run) for run in self._rows(segment))
            elif generation <= start and segment in history.dropped_at_unix_s:
                strays += (
                    (generation, r) for r in rows_of(self.tables[segment], "run_id", touched)
                )
        unnamed = history.labelled - self.traces - self.dropped_traces
        for trace in sorted(unnamed - history.head.set_aside.keys()):
            if label := read_label(self._store, trace):
                generation, run = label
                if generation > newest.get(run["run_id"], (self._start.generation, {}))[0]:
                    newest[run["run_id"]] = label
                elif not self._was_superseded(generation):
                    strays.append(label)
        runs = {run["run_id"]: run for run in self._brought_up_to_date(newest.values())}
        # A stray may be of any age, so it only fills gaps.
        for run in self._brought_up_to_date(sorted(strays, key=lambda each: -each[0])):
            held, own = runs.setdefault(run["run_id"], run), run.get("trace_path")
            if own and not held.get("trace_path") and own not in self.dropped_traces:
                runs[run["run_id"]] = corrected_like(run, held)
        return _without_stand_ins(runs)

    def _rows(self, segment: str) -> list[Run]:
        rows = rows_of(self.tables[segment])
        self.traces.update(run["trace_path"] for run in rows if run.get("trace_path"))
        return rows

    def _keep_once(self, newest: dict[str, _Dated], run: Run) -> None:
        """Release 0.1.0 stored a run again if it was imported while its segment was damaged."""
        if run["run_id"] in newest:
            self.doubles += 1
            held = newest[run["run_id"]][1]
            differs = any(as_imported(run).get(n) != as_imported(held).get(n) for n in _MEASUREMENT)
            if differs and not run.get("log_identity"):
                # Two measurements under an id that their files supplied.
                self.doubles -= 1
                run = run | {"run_id": f"{run['run_id']}-{len(newest)}"}
            else:
                best, other = sorted((held, run), key=self._has_sound_trace, reverse=True)
                run = corrected_like(best, other)
        newest[run["run_id"]] = self._start.generation, run

    def _has_sound_trace(self, run: Run) -> bool:
        return bool(run.get("trace_path")) and not damage_in(self._store.path(run["trace_path"]))

    def _written_at(self, segment: str) -> float:
        """A segment's generation: from its name, else from a manifest, else from its date."""
        if (generation := generation_of(segment)) is not None:
            return generation
        for number, manifest in self._manifests.items():
            if segment in manifest.segments:
                return number
            if segment in manifest.dropped and manifest.verb != REPAIR:
                return number - 0.5
        written_s = self._store.path(segment).stat().st_mtime
        earlier = [n for n, m in self._manifests.items() if m.created_unix_s <= written_s]
        # Later files get larger fractions, all below one.
        return max(earlier, default=0) + 0.1 + math.atan(written_s / 1e10) / 2

    def _is_in_line(self, segment: str, generation: float) -> bool:
        """Whether the newest manifest descends from it, as far as can be told."""
        if any(segment in manifest.segments for manifest in self._manifests.values()):
            return True
        is_unfinished = not self._store.is_published(segment) and not self._history.unreadable
        return math.ceil(generation) not in self._manifests and not is_unfinished

    def _was_superseded(self, generation: float) -> bool:
        """Whether a manifest that is now lost will have dropped it."""
        history = self._history
        is_dated = generation % 1 == 0 and generation >= history.repaired_at
        return is_dated and any(
            generation < n <= self._start.generation for n in history.unreadable
        )

    def _brought_up_to_date(self, rows: Iterable[_Dated]) -> Iterator[Run]:
        for generation, run in rows:
            is_live = is_same = True
            for at, kind, values in self._events.get(run["run_id"], ()):
                if at <= generation:
                    continue
                if kind == "added":
                    # It was imported again. An id that its file supplied may now be another run's.
                    run, is_same = as_imported(run), bool(_DIGEST.fullmatch(run["run_id"]))
                run, is_live = run | values, kind != "removed"
            if is_live and is_same:
                yield run


def stand_in_id(trace: str) -> str:
    """The id of a run that is made of a bare trace."""
    return trace.rpartition("/")[2][:16]


def _without_stand_ins(runs: dict[str, Run]) -> dict[str, Run]:
    """A run that a repair made of a bare trace gives way to the trace's own."""
    traced = ((run_id, run["trace_path"]) for run_id, run in runs.items() if run.get("trace_path"))
    replaced = {stand_in_id(trace) for run_id, trace in traced if run_id != stand_in_id(trace)}
    return {run_id: run for run_id, run in runs.items() if run_id not in replaced}
