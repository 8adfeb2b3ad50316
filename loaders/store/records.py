"""The copies that outlive the catalog: a record of each change, and each trace's own run."""

import gzip
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.segments import join_tables, read_segment, select_runs
from jouletrace.loaders.store.store import DamagedFileError, Manifest, Store, read_json
from jouletrace.loaders.writing import make_folder, put_whole
from jouletrace.models.runs import Run

RUN_FILE = "run.json.gz"


@dataclass(frozen=True)
class Delta:
    """What one change did to the runs. The rows that it removed are in the segments it dropped."""

    # Each new run's id, with its trace if it has one.
    added: dict[str, str | None] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    # By run and column, the old value and the new.
    changed: dict[str, dict[str, list[Any]]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    def traces(self) -> dict[str, str]:
        """The traces that came into use, each with its run's id."""
        given = {
            i: each["trace_path"][1] for i, each in self.changed.items() if "trace_path" in each
        }
        return {trace: i for i, trace in chain(self.added.items(), given.items()) if trace}


def difference(before: Iterable[pa.Table], after: pa.Table) -> Delta:
    """Compare two sets of runs by id. The old ones may come a piece at a time."""
    new_ids = after["run_id"].to_pylist()
    delta = Delta(dict(zip(new_ids, after["trace_path"].to_pylist(), strict=True)))
    new_at: dict[str, int] = {}
    for table in before:
        new_at = new_at or {run_id: at for at, run_id in enumerate(new_ids)}
        old_at = {run_id: at for at, run_id in enumerate(table["run_id"].to_pylist())}
        delta.removed.extend(run_id for run_id in old_at if run_id not in new_at)
        kept = [run_id for run_id in old_at if run_id in new_at]
        for run_id in kept:
            delta.added.pop(run_id, None)
            delta.changed.pop(run_id, None)
        if kept:
            old = select_runs(table, np.array([old_at[run_id] for run_id in kept]))
            new = select_runs(after, np.array([new_at[run_id] for run_id in kept]))
            for at, name, pair in _changed_values(old, new):
                delta.changed.setdefault(kept[at], {})[name] = pair
    return delta


def _changed_values(old: pa.Table, new: pa.Table) -> Iterator[tuple[int, str, list[Any]]]:
    """Each row and column in which two tables differ, with the two values."""
    # Joined, so that a number equals itself where its column has become text.
    both = join_tables([old, new])
    for name in both.column_names:
        was, now = both[name][: len(old)], both[name][len(old) :]
        if was.equals(now):
            continue
        is_same = pc.or_(
            pc.fill_null(pc.equal(was, now), False),
            pc.and_(was.is_null(nan_is_null=True), now.is_null(nan_is_null=True)),
        )
        places = pc.indices_nonzero(pc.invert(is_same))
        values = [
            side[name].take(places).to_pylist()
            if name in side.column_names
            else [None] * len(places)
            for side in (old, new)
        ]
        for at, before, after in zip(places.to_pylist(), *values, strict=True):
            yield at, name, [before, after]


def write_record(store: Store, manifest: Manifest, delta: Delta) -> None:
    path = store.record_path(manifest.generation)
    make_folder(path.parent)
    _write_packed(path, {"manifest": asdict(manifest), **vars(delta)})


def read_delta(store: Store, generation: int) -> Delta | None:
    def parse(record: dict[str, Any]) -> Delta:
        return Delta(record["added"], record["removed"], record["changed"])

    with suppress(DamagedFileError):
        return read_json(store.record_path(generation), parse)
    return None


def delta_between(store: Store, before: Manifest, after: Manifest) -> Delta | None:
    """Work out a change that has no record, if the segments that it swapped are still there."""
    with suppress(DamagedFileError):
        gone, come = (
            [read_segment(store, name) for name in one.segments if name not in other.segments]
            for one, other in ((before, after), (after, before))
        )
        return difference(gone, join_tables(come))
    return None


def label_traces(store: Store, runs: Iterable[Run], generation: int) -> None:
    """Leave each run's row with its trace, for a repair that finds the trace and nothing else."""
    for trace, run in {run["trace_path"]: run for run in runs if run.get("trace_path")}.items():
        row = {name: value for name, value in run.items() if value is not None}
        # The copy is a spare: a change stands without it, and `compact` makes up what is lacking.
        with suppress(OSError, DamagedFileError):
            _write_packed(store.path(trace) / RUN_FILE, {"generation": generation, "run": row})


def read_label(store: Store, trace: str) -> tuple[int, Run] | None:
    """The run that a trace belonged to, as of a generation."""
    with suppress(DamagedFileError):
        path = store.path(trace) / RUN_FILE
        return read_json(
            path, lambda kept: (kept["generation"], kept["run"] | {"trace_path": trace})
        )
    return None


def _write_packed(path: Location, content: dict[str, Any]) -> None:
    put_whole(path, gzip.compress(json.dumps(content).encode(), compresslevel=1, mtime=0))
