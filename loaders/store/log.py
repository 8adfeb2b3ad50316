"""List what was done to a store, and reverse it."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

import pandas as pd

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.history import LOST, REPAIR, History, survey, whole_history
from jouletrace.loaders.store.records import Delta
from jouletrace.loaders.store.segments import read_segment, rows_of, stored_runs
from jouletrace.loaders.store.store import Action, DamagedFileError, Manifest, Store, read_json
from jouletrace.loaders.store.upkeep import COMPACT
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count
from jouletrace.models.runs import Run

UNDO, REDO = "undo", "redo"
_COUNTS = ("added", "changed", "removed")


class Outcome(NamedTuple):
    """What a command did, in words, and to how many runs."""

    sentence: str
    runs: int


@dataclass
class Entry:
    """One action, with each of its commits and what that did, if it can still be told."""

    action: Action
    commits: list[tuple[Manifest, Delta | None]] = field(default_factory=list)
    is_undone: bool = False

    @property
    def number(self) -> int:
        return self.commits[-1][0].generation

    def runs(self, how: str) -> int | None:
        """How many runs were added, changed or removed."""
        deltas = [delta for _, delta in self.commits]
        return None if None in deltas else len({i for d in deltas for i in getattr(d, how)})

    def __str__(self) -> str:
        return f"change {self.number} ({f'{self.action.verb} {self.action.detail}'.strip()})"


def entries(history: History) -> list[Entry]:
    """Every action, in the order in which they ended."""
    by_id: dict[str, Entry] = {}
    imports, before = _import_reports(history), Manifest()
    for generation, manifest in history.manifests.items():
        delta = history.delta(generation)
        action = manifest.action or _infer_action(before, manifest, delta, imports)
        by_id.setdefault(action.id, Entry(action)).commits.append((manifest, delta))
        before = manifest
    found = sorted(by_id.values(), key=lambda entry: entry.number)
    for entry in reversed(found):
        if not entry.is_undone and entry.action.reverses in by_id:
            by_id[entry.action.reverses].is_undone = True
    return found


@dataclass
class _ReportedImport:
    started_unix_s: float
    action: Action
    runs_left: int


def _import_reports(history: History) -> list[_ReportedImport]:
    """Release 0.1.0 noted no actions. Its reports tell which manifests were one import."""
    found = []
    if not all(manifest.action for manifest in history.manifests.values()):
        for name in history.reports:
            with suppress(DamagedFileError, KeyError, TypeError):
                report = read_json(history.store.root / "imports" / name, dict)
                action = Action("import", " ".join(report["paths"]), name)
                stored = report["added"] + report["replaced"]
                found.append(_ReportedImport(float(report["started_unix_s"]), action, stored))
    return sorted(found, key=lambda each: each.started_unix_s)


def _infer_action(
    before: Manifest, manifest: Manifest, delta: Delta | None, imports: list[_ReportedImport]
) -> Action:
    growth = sum(manifest.segments.values()) - sum(before.segments.values())
    stored = len(delta.added) + len(delta.changed) if delta is not None else max(growth, 0)
    begun = [each for each in imports if each.started_unix_s <= manifest.created_unix_s]
    is_reported = begun and 0 < stored <= begun[-1].runs_left
    if is_reported and begun[-1].started_unix_s > (before.created_unix_s if before.action else 0):
        begun[-1].runs_left -= stored
        return begun[-1].action
    verb = "add" if stored else "remove" if growth < 0 else "change" if delta is None else COMPACT
    return Action(verb, id=manifest.change_id)


def log(store: Store) -> tuple[pd.DataFrame, list[str]]:
    """A row per action, oldest first, and the faults that may have hidden some."""
    store.require()
    history = survey(store)
    rows = [
        {
            "change": entry.number,
            "time": _timestamp(entry.commits[-1][0].created_unix_s),
            "action": entry.action.verb,
            **{how: entry.runs(how) for how in _COUNTS},
            "is_undone": entry.is_undone,
            "detail": entry.action.detail or None,
        }
        for entry in entries(history)
    ]
    columns = ["change", "time", "action", *_COUNTS, "is_undone", "detail"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(_COUNTS, float)), history.faults


def _timestamp(unix_s: float) -> str | None:
    with suppress(OverflowError, OSError, ValueError):
        return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return None


def undo(store: Store, redo: bool = False, dry_run: bool = False) -> Outcome:
    """Reverse the last change that still stands, or with `redo` the last undo."""
    outcome = Outcome("", 0)

    def decide(catalog: Catalog) -> Change:
        nonlocal outcome
        history = whole_history(store)
        found = entries(history)
        target = _last_undo(found) if redo else _last_change(found)
        change = _reversal(history, target)
        what = target.action.detail if redo else str(target)
        effects = {"removed": "added", "changed back": "changed", "brought back": "removed"}
        done = [f"{count(n, 'run')} {e}" for e, how in effects.items() if (n := target.runs(how))]
        verb = REDO if redo else UNDO
        opening = f"Would {verb}" if dry_run else "Redid" if redo else "Undid"
        said = f"{opening} {what}{': ' if done else ''}{', '.join(done)}."
        if change.remove and target.runs("added") and not (redo or dry_run):
            said += " `store undo --redo` brings them back, until a compact deletes their files."
        outcome = Outcome(said, len(change.remove))
        action = Action(verb, what, reverses=target.action.id)
        return Change() if dry_run else replace(change, action=action, is_forced=True)

    whole_history(store)
    commit(store, decide)
    return outcome


def _standing(found: list[Entry]) -> list[Entry]:
    """Newest first. An undo and what it reversed cancel, as do a redo and its undo."""
    return [e for e in reversed(found) if not e.is_undone and e.action.verb not in (COMPACT, REDO)]


def _last_change(found: list[Entry]) -> Entry:
    target = next((entry for entry in _standing(found) if entry.action.verb != UNDO), None)
    if target is None:
        raise UserError("There is no change to undo.")
    if target.action.verb in (REPAIR, LOST):
        raise UserError(
            "The last change is a repair, and neither it nor what came before it can be undone."
        )
    return target


def _last_undo(found: list[Entry]) -> Entry:
    standing = _standing(found)
    if not standing or standing[0].action.verb != UNDO:
        raise UserError("There is nothing to redo: the last change is not an undo.")
    return standing[0]


def _reversal(history: History, target: Entry) -> Change:
    store = history.store
    too_late = UserError(
        f"It is too late to reverse {target}: the files of what it replaced have been deleted."
    )
    commits = [(manifest, delta) for manifest, delta in target.commits if delta is not None]
    if len(commits) < len(target.commits):
        raise too_late
    touched = {i for _, delta in commits for how in _COUNTS for i in getattr(delta, how)}
    runs: dict[str, Run] = {run["run_id"]: run for run in stored_runs(store, history.head, touched)}
    definitions = None
    for manifest, delta in reversed(commits):
        before = history.manifests.get(manifest.generation - 1, Manifest())
        if before.definitions != manifest.definitions:
            definitions = before.definitions
        for run_id in delta.added:
            runs.pop(run_id, None)
        for run_id in delta.changed.keys() & runs.keys():
            runs[run_id] |= {name: old for name, (old, _) in delta.changed[run_id].items()}
        # `compact` deletes these segments before the traces that were dropped with them.
        segments = [path for path in manifest.dropped if path in before.segments]
        if delta.removed or len(segments) < len(manifest.dropped):
            try:
                tables = [read_segment(store, segment) for segment in segments]
            except DamagedFileError:
                raise too_late from None
            for table in tables:
                runs = {r["run_id"]: r for r in rows_of(table, "run_id", delta.removed)} | runs
    return Change(list(runs.values()), touched, definitions=definitions)
