"""Change stored runs in place, and keep what they held when they were imported.

Ids and traces stay, so links do too. Importing compares files with an `Uncorrected` catalog, and
passes its change through `keeping_corrections`, so it never takes a correction back.
"""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import pyarrow as pa

from jouletrace.loaders.store.catalog import STORED, Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.segments import join_tables, runs_to_table, stored_pieces, stored_runs
from jouletrace.loaders.store.store import Action, Store
from jouletrace.models.filters import identifier
from jouletrace.models.labels import plain
from jouletrace.models.runs import Run


def _originals(run: Run) -> Run:
    return dict(json.loads(run.get("corrections") or "{}"))


def as_imported(stored: Run) -> Run:
    """The run as it was before any correction."""
    return (
        stored | _originals(stored) | {"corrections": None} if stored.get("corrections") else stored
    )


def corrected(run: Run, values: Run) -> Run:
    """The run with these values. Putting an imported value back leaves no correction."""
    imported, result = as_imported(run), run | values
    originals = {
        name: imported.get(name)
        for name in sorted({*_originals(run), *values})
        if not _is_same(imported.get(name), result.get(name))
    }
    return result | {"corrections": json.dumps(originals) if originals else None}


def corrected_like(new_reading: Run, stored: Run) -> Run:
    """Carry a stored run's corrections over to the reading that is to replace it."""
    if not stored.get("corrections"):
        return new_reading
    return corrected(new_reading, {name: stored.get(name) for name in _originals(stored)})


def _is_same(one: float | str | None, other: float | str | None) -> bool:
    """A number is stored as text where another run has text in its column."""
    return one is other if one is None or other is None else plain(one) == plain(other)


class Uncorrected(Catalog):
    """A catalog whose stored rows read as they were imported, for an import to compare with."""

    def __init__(self, catalog: Catalog) -> None:
        vars(self).update(vars(catalog))
        keys = "SELECT DISTINCT unnest(json_keys(corrections)) AS name FROM runs"
        names = catalog.query(keys)["name"].to_pylist() if len(catalog) else []
        schema = catalog.query("FROM runs LIMIT 0").schema if names else pa.schema([])
        # A column whose every value was cleared is no longer stored.
        present = schema.names
        columns = [
            f"* EXCLUDE ({', '.join(map(identifier, {*names, 'corrections'} & {*present}))})"
        ]
        for name in names:
            # As a JSON pointer, in an SQL string.
            key = "'/" + name.replace("~", "~0").replace("/", "~1").replace("'", "''") + "'"
            column, original = identifier(name), f"(corrections ->> {key})"
            if name in present:
                is_text = schema.field(name).type == pa.string()
                original = original if is_text else f"TRY_CAST({original} AS DOUBLE)"
                original = f"if(json_exists(corrections, {key}), {original}, {column})"
            columns.append(f"{original} AS {column}")
        self._rows = f"SELECT {', '.join(columns)} FROM stored" if names else STORED

    def with_runs(self, runs: str, sql: str) -> str:
        return super().with_runs(self._rows if runs == STORED else runs, sql)


def keeping_corrections(catalog: Catalog, change: Change, theirs: Mapping[str, Run]) -> Change:
    """Lay corrections over an import's change: those of another store's runs, then our own."""
    replaced = {run["run_id"] for run in change.add} & set(change.remove)
    stored = stored_runs(catalog.store, catalog.manifest, {*replaced, *theirs})
    ours = {run["run_id"]: run for run in stored}

    def merged(run: Run) -> Run:
        run_id = run["run_id"]
        return corrected_like(corrected_like(run, theirs.get(run_id, {})), ours.get(run_id, {}))

    add = list(map(merged, change.add)) if ours or theirs else list(change.add)
    # Importing a store again is how a backup is brought up to date.
    known = [ours[run_id] for run_id in ours.keys() - set(change.remove)]
    updated = [new for run in known if _originals(new := merged(run)) != _originals(run)]
    return replace(
        change, add=add + updated, remove={*change.remove, *(r["run_id"] for r in updated)}
    )


def edit_runs(
    store: Store,
    select: Callable[[Catalog], Collection[str]],
    new_values: Callable[[Run], Run],
    action: Action,
) -> int:
    """Give each selected run the values that `new_values` names. Returns how many changed."""

    def edited(run: Run) -> Run | None:
        values = new_values(run)
        is_same = all(_is_same(run.get(name), value) for name, value in values.items())
        return None if is_same else corrected(run, values)

    def decide(catalog: Catalog) -> Change:
        pieces = stored_pieces(store, catalog.manifest, select(catalog))
        rows = join_tables([runs_to_table([*filter(None, map(edited, runs))]) for runs in pieces])
        return Change(remove=rows["run_id"].to_pylist(), action=action, new_rows=rows)

    return len(commit(store, decide).new_rows)


def update_runs(store: Store, values: Mapping[str, Run], action: Action) -> int:
    """Set columns by run id, as one change that `store undo` reverses. None clears a value."""
    return edit_runs(store, lambda _: values.keys(), lambda run: values[run["run_id"]], action)
