"""Change stored runs in place, and keep what they held when they were imported.

Ids and traces stay, so links do too. Importing compares files with `as_imported`, and passes a
better reading through `corrected_like`, so it never takes a correction back.
"""

import json
from collections.abc import Callable, Collection, Mapping

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.segments import stored_runs
from jouletrace.loaders.store.store import Action, Store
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


def edit_runs(
    store: Store,
    select: Callable[[Catalog], Collection[str]],
    new_values: Callable[[Run], Run],
    action: Action,
) -> int:
    """Give each selected run the values that `new_values` names. Returns how many changed."""

    def decide(catalog: Catalog) -> Change:
        edited = []
        for run in stored_runs(store, catalog.manifest, select(catalog)):
            values = new_values(run)
            if not all(_is_same(run.get(name), value) for name, value in values.items()):
                edited.append(corrected(run, values))
        return Change(edited, {run["run_id"] for run in edited}, action)

    return len(commit(store, decide).add)


def update_runs(store: Store, values: Mapping[str, Run], action: Action) -> int:
    """Set columns by run id, as one change that `store undo` reverses. None clears a value."""
    return edit_runs(store, lambda _: values.keys(), lambda run: values[run["run_id"]], action)
