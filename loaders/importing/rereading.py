"""Know a table's rows again, though they were read otherwise before, and update their runs."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.tables.cells import readings, restore, split_cell
from jouletrace.loaders.formats.tables.headings import is_result
from jouletrace.loaders.formats.tables.runs import TableFile, WrittenRow
from jouletrace.loaders.importing.reconcile import Verdict, contradicts
from jouletrace.loaders.importing.unchanged_rows import find_unchanged
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.segments import (
    INTERNAL_FIELDS,
    join_tables,
    rows_of,
    runs_to_table,
    select_runs,
)
from jouletrace.models.arrays import Array, Mask
from jouletrace.models.knobs import KNOB_NAMES, KNOB_PREFIX, MODE_OF, with_modes
from jouletrace.models.labels import plain
from jouletrace.models.metrics import SCOPE
from jouletrace.models.runs import RUN_FIELDS, UNSPECIFIED, Run
from jouletrace.models.unlike import is_comment

_LABELS = ("workload", "system")
# Where a run came from, which is no part of what it says.
_PROVENANCE = {"run_id", "source", *INTERNAL_FIELDS}
# Importing adds these, so they need not stand in a row.
_NOT_WRITTEN = {
    *(*_PROVENANCE, "campaign", "status", "notes", "origin", "has_trace", "sheet"),
    *MODE_OF.values(),
    *(entry.name for entry in SCOPE),
}
_CORE = ("campaign", "load", *KNOB_NAMES, "repeat", "time_s", "energy_j", "power_w", "p99_us")
# The first of these that a run has narrows the search for it.
_ANCHORS = ("energy_j", "p99_us", "time_s")
_NO_ANCHOR = -1.0
# What `table_name` gives, in SQL.
TABLE_NAME_SQL = r"regexp_extract(source, '([^/]*?)(\.(gz|bz2|xz|zstd?))?:[0-9]+$', 1)"


def table_name(run: Run) -> str | None:
    """Give the name of the table that a run came from, if any. A packed copy has the same name."""
    path, _, line = (run.get("source") or "").rpartition(":")
    if not line.isdecimal() or run.get("log_identity") or run.get("has_trace"):
        return None
    return _unpacked_name(path)


@lru_cache(maxsize=256)
def _unpacked_name(path: str) -> str:
    return re.sub(r"\.(gz|bz2|xz|zstd?)$", "", path.rpartition("/")[2])


def _line_of(run: Run) -> int:
    return int(run["source"].rpartition(":")[2])


def _is_from_line(run: Run, file: str | None, row: WrittenRow) -> bool:
    return table_name(run) == file and _line_of(run) == row.line


def _same(a: Any, b: Any) -> bool:
    if a == b or a is None or b is None:
        return bool(a == b)
    if isinstance(a, str) == isinstance(b, str):
        return not isinstance(a, str) and math.isclose(a, b, rel_tol=1e-9)
    # A column of numbers becomes text in the store once any table puts a word in it.
    text, number = (a, b) if isinstance(a, str) else (b, a)
    return text in (plain(number), repr(float(number)))


def _values_in(cells: Iterable[str]) -> set[float | str | None]:
    """List all that these cells could have been read as."""
    return {value for c in cells for value in (restore(c), *readings(split_cell(c)[0]))} - {None}


def _as_written(run: Run) -> Run:
    """Give the values that a run took from its row, before their units were converted."""
    written = json.loads(run["reading"])["as_written"] if "reading" in run else {}
    notes = run.get("notes") or ""
    worked_out = {"load": "load inferred" in notes, "time_s": "TSC ticks" in notes}
    return {
        name: written.get(name, value)
        for name, value in run.items()
        if name not in _NOT_WRITTEN and not worked_out.get(name) and not is_comment(name)
    }


def _anchors(run: Run) -> tuple[float, ...]:
    """Give the result by which a run is sought in files of other names: as read, and as written."""
    for name in _ANCHORS:
        if (value := run.get(name)) is not None:
            return (value, _as_written(run).get(name) or value) if "reading" in run else (value,)
    return (_NO_ANCHOR,)


def _labels_agree(old: Run, new: Run) -> bool:
    return all(old[n] == new[n] or UNSPECIFIED in (old[n], new[n]) for n in _LABELS)


def _came_from(old: Run, row: WrittenRow, new: Run, file: str | None, is_mapped: bool) -> bool:
    """Tell whether everything that a stored run says stands in a row, in whichever column."""
    is_same_line = _is_from_line(old, file, row)
    if new and not _labels_agree(old, new) and not (is_mapped and is_same_line):
        return False
    anywhere = _values_in(row.cells)
    for name, value in _as_written(old).items():
        if _same(old[name], new.get(name)) or (name in _LABELS and new and not is_mapped):
            continue
        if name in _LABELS and UNSPECIFIED in (value, new.get(name)):
            continue
        # On another line, a value under another field is only a coincidence.
        is_elsewhere = not is_same_line and new.get(name) is not None
        cells = [c for field, c in zip(row.fields, row.cells, strict=True) if field == name]
        if value not in (_values_in(cells) if is_elsewhere else anywhere):
            return False
    return True


def _agrees(old: Run, new: Run, row: WrittenRow) -> bool:
    """Tell whether two runs share a result, and differ in no column that both tables have."""
    fields = {name.removeprefix(KNOB_PREFIX): name for name in row.fields}
    shared = [
        (name, fields[name.removeprefix(KNOB_PREFIX)])
        for name in _as_written(old)
        if name.removeprefix(KNOB_PREFIX) in fields and name not in _LABELS
    ]
    return (
        _labels_agree(old, new)
        and all(old.get(mode) == new.get(mode) for mode in MODE_OF.values())
        and any(is_result(name) for name, _ in shared)
        and all(_same(old[name], new.get(field)) for name, field in shared)
    )


class _KnownRuns:
    """The stored runs that incoming rows might be, and those of the tables before them."""

    def __init__(self, stored: list[Run]) -> None:
        self.by_id = {run["run_id"]: run for run in stored}
        self._stored = [run for run in stored if table_name(run)]
        self._by_core: dict[tuple[Any, ...], list[str]] = {}
        self._by_value: dict[tuple[str, Any], list[str]] | None = None
        self._unindexed = list(self._stored)
        self.files = {(run["campaign"], table_name(run)) for run in self._stored}
        self.anchors = {value for run in self._stored for value in _anchors(run)}

    def add(self, runs: Sequence[Run]) -> None:
        self._unindexed += [run for run in runs if run["run_id"] not in self.by_id]
        self.by_id |= {run["run_id"]: run for run in runs}

    def alike(self, run: Run) -> Iterator[Run]:
        """Yield the runs with the same setting and main results."""
        for known in self._unindexed:
            self._by_core.setdefault(tuple(map(known.get, _CORE)), []).append(known["run_id"])
        self._unindexed = []
        return (self.by_id[id_] for id_ in self._by_core.get(tuple(map(run.get, _CORE)), ()))

    def sharing_a_value(
        self, campaign: str, file: str | None, row: WrittenRow, run: Run
    ) -> list[Run]:
        """List the stored runs whose rarest number is in a row, the nearest line first."""
        if (campaign, file) not in self.files and self.anchors.isdisjoint(_anchors(run)):
            return []
        if self._by_value is None:
            numbers = [
                [value for value in _as_written(known).values() if isinstance(value, float)]
                for known in self._stored
            ]
            counts = Counter(value for values in numbers for value in values)
            self._by_value = {}
            for known, values in zip(self._stored, numbers, strict=True):
                rarest = min(values, key=counts.__getitem__, default=None)
                self._by_value.setdefault((known["campaign"], rarest), []).append(known["run_id"])
        in_row = _values_in(row.cells) | {v for v in run.values() if isinstance(v, float)}
        found = [self.by_id[id_] for v in in_row for id_ in self._by_value.get((campaign, v), ())]
        return sorted(found, key=lambda r: (abs(_line_of(r) - row.line), r["run_id"]))


def _anchors_as_read(runs: pa.Table) -> Array:
    return np.asarray(pc.coalesce(*(runs[name] for name in _ANCHORS), _NO_ANCHOR))


def _anchors_as_written(runs: pa.Table) -> Array:
    """Give the last of each run's `_anchors`."""
    anchors = pa.scalar(_NO_ANCHOR)
    for name in reversed(_ANCHORS):
        found = pc.extract_regex(runs["reading"], f'"as_written": .*"{name}": (?P<value>[^,}}]+)')
        written = pc.struct_field(found, "value").cast(pa.float64())
        anchors = pc.if_else(runs[name].is_valid(), pc.coalesce(written, runs[name]), anchors)
    return np.asarray(anchors)


def _stored_runs(
    catalog: Catalog, runs: pa.Table, anchors: Array, files: set[Any], is_unchanged: Mask
) -> list[Run]:
    """Fetch the stored runs that share an id, or a campaign and either a result or a file name.

    Those that an unchanged row has claimed are left out.
    """
    stored = catalog.query(
        f"""SELECT run_id, coalesce({", ".join(_ANCHORS)}, {_NO_ANCHOR}) AS anchor,
                   list_contains(?::VARCHAR[], campaign) AND log_identity IS NULL
                   AND NOT has_trace AS is_near,
                   CASE WHEN is_near THEN list_contains(?::VARCHAR[], {TABLE_NAME_SQL})
                   END IS TRUE AS has_the_name
            FROM runs""",
        [runs["campaign"].unique().to_pylist(), list(files)],
    )
    shares_a_result = pc.and_(stored["is_near"], pc.is_in(stored["anchor"], pa.array(anchors)))
    is_near = np.asarray(pc.or_kleene(shares_a_result, stored["has_the_name"]).fill_null(False))
    rows = pc.index_in(stored["run_id"], runs["run_id"]).fill_null(-1).to_numpy()
    run_ids = stored["run_id"].filter(np.where(rows < 0, is_near, ~is_unchanged[rows])).to_pylist()
    sql = "FROM runs WHERE run_id IN (SELECT unnest(?::VARCHAR[]))"
    return rows_of(catalog.query(sql, [run_ids])) if run_ids else []


def _without_nulls(run: Run) -> Run:
    return {name: value for name, value in run.items() if value is not None}


def _recurring(values: pa.ChunkedArray | pa.Array) -> pa.Array:
    distinct, counts = pc.value_counts(values).flatten()
    return distinct.filter(pc.greater(counts, 1))


def _in_several(anchors: Sequence[Array]) -> Array:
    """Give the anchors that more than one table has."""
    values, counts = np.unique(np.concatenate([*map(np.unique, anchors)]), return_counts=True)
    return np.asarray(values[counts > 1])


def reconcile_tables(
    catalog: Catalog, tables: Sequence[TableFile], options: ImportOptions
) -> Verdict:
    """Decide which rows of these files are new, known, or known and now read better.

    A row that equals the stored run of its id is known. One that shares no id and no result with
    any other, from a file of a new name, is new. Only the other rows are looked at one by one.
    """
    verdict, own_runs = Verdict(), [join_tables([table.runs]) for table in tables]
    runs = join_tables(own_runs)
    # For each table, its rows' anchors as read, and as written.
    anchors = [np.stack([_anchors_as_read(own), _anchors_as_written(own)]) for own in own_runs]
    all_anchors = np.concatenate(anchors, axis=1)
    files = [table_name(rows_of(own[:1])[0]) for own in own_runs]
    recurring_ids = _recurring(runs["run_id"])
    is_unchanged = find_unchanged(catalog, runs)
    if is_unchanged.any():
        # Another row of this import may have a better reading of the same run.
        is_unchanged &= ~np.asarray(pc.is_in(runs["run_id"], recurring_ids))
        is_unchanged &= ~np.isin(all_anchors[0], _in_several(anchors))
    verdict.present_rows = select_runs(runs, is_unchanged)
    stored = []
    if len(catalog) and (not is_unchanged.all() or any(table.other_rows for table in tables)):
        sought = all_anchors[:, ~is_unchanged].ravel()
        stored = _stored_runs(catalog, runs, sought, set(files), is_unchanged)
    known, stored_ids = _KnownRuns(stored), {run["run_id"] for run in stored}
    shared_ids = pa.array([*stored_ids, *recurring_ids.to_pylist()], pa.string())
    shared_anchors = [*known.anchors, *_in_several([own[0] for own in anchors])]
    winners: dict[str, Run] = {}
    new = []
    for table, own, file, own_anchors in zip(tables, own_runs, files, anchors, strict=True):
        is_known, is_unchanged = np.split(is_unchanged, [len(own)])
        campaigns = pa.array([c for c, name in known.files if name == file], pa.string())
        is_doubtful = np.isin(own_anchors[: 2 if len(catalog) else 1], shared_anchors).any(axis=0)
        is_doubtful |= np.asarray(pc.is_in(own["run_id"], shared_ids))
        is_doubtful |= np.asarray(pc.is_in(own["campaign"], campaigns))
        is_doubtful &= ~is_known
        new.append(select_runs(own, ~is_doubtful & ~is_known))
        changed = _reconcile_table(table, np.flatnonzero(is_doubtful), known, options, verdict)
        verdict.present += [winners[run["run_id"]] for run in changed if run["run_id"] in winners]
        winners |= {run["run_id"]: run for run in changed}
        known.add(changed)
    verdict.replaced = [run for run_id, run in winners.items() if run_id in stored_ids]
    added = [run for run_id, run in winners.items() if run_id not in stored_ids]
    verdict.new_rows = rows = join_tables([*new, runs_to_table(added)])
    if added:
        # In the order of the files, since a setting is named by its first run.
        order = pc.sort_indices(pc.index_in(rows["run_id"], runs["run_id"]))
        verdict.new_rows = select_runs(rows, order)
    return verdict


def _reconcile_table(
    table: TableFile, positions: Array, known: _KnownRuns, options: ImportOptions, verdict: Verdict
) -> list[Run]:
    """Return the runs to store among those at `positions`, and enter the others in the verdict."""
    [top], runs = rows_of(table.runs[:1]), rows_of(select_runs(table.runs, positions))
    file, is_mapped = table_name(top), bool(options.mapping)
    # A stored run stands for one row at most, and a row that has its id comes first.
    taken = {run["run_id"] for run in runs}
    changed: list[Run] = []
    earlier: dict[str, Run] = {}

    def untaken(candidates: Iterable[Run]) -> Iterator[Run]:
        return (run for run in candidates if run["run_id"] not in taken)

    def find(run: Run, row: WrittenRow) -> Run | None:
        for old in untaken(known.alike(run)):
            if _agrees(old, run, row):
                return old
        near = untaken(known.sharing_a_value(run["campaign"], file, row, run))
        return next((old for old in near if _came_from(old, row, run, file, is_mapped)), None)

    for run, row in zip(runs, table.rows_at(positions), strict=True):
        has_own_id = "run_id" in row.fields and bool(row.cells[row.fields.index("run_id")])
        if (first := earlier.setdefault(run["run_id"], run)) is not run:
            (verdict.conflicting if contradicts(run, first) else verdict.present).append(run)
            continue
        old = known.by_id.get(run["run_id"]) or (None if has_own_id else find(run, row))
        if old is None:
            changed.append(run)
            continue
        taken.add(old["run_id"])
        is_same_file = table_name(old) == file and old["campaign"] == run["campaign"]
        if has_own_id and not (
            is_same_file and (options.replace or _came_from(old, row, run, file, is_mapped))
        ):
            if is_same_file or contradicts(run, old):
                verdict.conflicting.append(run)
            elif options.tsc_khz and table_name(old) and options.tsc_khz != old.get("tsc_khz"):
                changed.append(run)
            else:
                verdict.present.append(run)
            continue
        run = run | {"run_id": old["run_id"]}
        better = _better_reading(run, old, row, options) if table_name(old) else None
        (changed if better else verdict.present).append(better or run)
        if not options.replace and (flags := _all_that_is_kept(run, old, options)):
            verdict.kept_flags.append((run, flags))
    for row in table.other_rows:
        for old in untaken(known.sharing_a_value(top["campaign"], file, row, {})):
            if _is_from_line(old, file, row) and _came_from(old, row, {}, file, False):
                verdict.retracted.add(old["run_id"])
    return changed


def _kept_knobs(new: Run, old: Run) -> list[str]:
    return [
        name
        for name in old
        if name.startswith(KNOB_PREFIX) and name not in new and name[len(KNOB_PREFIX) :] in new
    ]


def _kept_flags(old: Run, options: ImportOptions) -> list[str]:
    """List the flags that read the stored run, if this import gives only some of them, or none."""
    earlier: list[str] = json.loads(old["reading"])["flags"] if "reading" in old else []
    return earlier if set(options.table_flags) < set(earlier) else []


def _all_that_is_kept(new: Run, old: Run, options: ImportOptions) -> str:
    knobs = [f"--knob {name.removeprefix(KNOB_PREFIX)}" for name in _kept_knobs(new, old)]
    return " ".join([*_kept_flags(old, options), *knobs])


def _better_reading(new: Run, old: Run, row: WrittenRow, options: ImportOptions) -> Run | None:
    """Give the run to store in place of `old`, if any. What a flag once corrected stays so."""
    new = _without_nulls(new)
    if not options.replace:
        has_other_clock = "tsc_khz" in old and old["tsc_khz"] != new.get("tsc_khz")
        if _kept_flags(old, options) or (has_other_clock and not options.tsc_khz):
            return None
        for name in _kept_knobs(new, old):
            new[name] = new.pop(name.removeprefix(KNOB_PREFIX))
        new |= {name: old[name] for name in _LABELS if new[name] == UNSPECIFIED}
        lacking = [n for n in old.keys() - new.keys() - _PROVENANCE if n not in row.fields]
        if lacking:
            # A copy of the table with fewer columns takes none away.
            in_row, written = _values_in(row.cells), _as_written(old)
            for name in lacking:
                is_from_a_column = name in written or (is_comment(name) and name not in RUN_FIELDS)
                if is_from_a_column and written.get(name, old[name]) not in in_row:
                    new |= {each: old[each] for each in with_modes([name])}
    names = (new.keys() | old.keys()) - _PROVENANCE - {"sheet"}
    return None if all(_same(new.get(name), old.get(name)) for name in names) else new
