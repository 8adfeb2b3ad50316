"""Correct stored runs, and copy some of them: what `store set`, `exclude` and `copy` decide."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from jouletrace.api.questions import RunsQuestion
from jouletrace.api.workloads import checked
from jouletrace.loaders.locations import store_path
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.settings import Settings, flag_of
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import check_writable
from jouletrace.loaders.store.corrections import as_imported, edit_runs
from jouletrace.loaders.store.log import Outcome
from jouletrace.loaders.store.segments import INTERNAL_FIELDS, SCHEMA
from jouletrace.loaders.store.sharing import write_copy
from jouletrace.loaders.store.store import Action, Store
from jouletrace.models import quality
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, column_named
from jouletrace.models.knobs import FIXED, KNOB_NAMES, KNOB_PREFIX, MODE_OF
from jouletrace.models.labels import count, plain
from jouletrace.models.metrics import DERIVED
from jouletrace.models.parsing import between, finite, nearest_hint, one_of
from jouletrace.models.runs import BOOKKEEPING, CHOICES, EXCLUSION, MOST_GHZ, TEXT_FIELDS, Run

_ALWAYS_SET = ("campaign", "workload", "system", "status", "origin")
_EXCLUDED = "excluded: "
_IDS_LOGGED = 5


@dataclass(frozen=True)
class Selection:
    """The runs that a command is to act on: those named, which must also pass the filters."""

    question: RunsQuestion
    named: tuple[str, ...] = ()
    # Whether naming nothing means every run. Otherwise it is taken for a slip.
    allows_all: bool = False

    def run_ids(self, catalog: Catalog, verb: str, participle: str) -> list[str]:
        filters = checked(catalog, self.question).filters
        if not (self.named or filters or self.allows_all):
            every = ", or give --all" if verb == "change" else ""
            raise UserError(
                f"Name the runs to {verb}, by id or with a filter such as --campaign{every}."
            )
        matching = catalog.run_ids(filters, among=self.named)
        found = set(matching if self.named else ())
        if unknown := [name for name in self.named if name not in found]:
            raise UserError(f"No run {unknown[0]!r} matches; nothing was {participle}.")
        if not matching:
            raise UserError(f"No run matches; nothing was {participle}.")
        return matching

    def __str__(self) -> str:
        words = list(self.named[:_IDS_LOGGED])
        for name, values in self.question.filters.active().items():
            for value in map(plain, values):
                words += (
                    [flag_of(name), value]
                    if name in FILTER_NAMES
                    else ["--where", f"{name}={value}"]
                )
        more = len(self.named) - _IDS_LOGGED
        return shlex.join(words) + (f" and {more:,} more" if more > 0 else "")


def set_columns(
    store: Store, chosen: Selection, texts: Sequence[tuple[str, str]], dry_run: bool = False
) -> Outcome:
    """Give the chosen runs a value in each column. Empty text clears the value."""
    if not texts:
        raise UserError("Say what to set, as COLUMN=VALUE: for example system=linux_tuned.")
    check_writable(store)
    catalog, values = Catalog(store), dict[str, object]()
    for name, text in texts:
        try:
            parsed = _stored_values(catalog, name.strip(), text.strip())
        except ValueError as error:
            raise UserError(f"{name}={text}: {error}. Nothing was changed.") from None
        if any(values.get(column, value) != value for column, value in parsed.items()):
            raise UserError(f"{name} is given two values. Nothing was changed.")
        values |= parsed
    known = catalog.columns()
    new = [name for name, value in values.items() if name not in known and value is not None]
    novelty = "".join(f" {name} is a new column{nearest_hint(name, known)}." for name in new)
    matched = len(chosen.run_ids(catalog, "change", "changed"))
    if dry_run:
        return Outcome(f"Would change {count(matched, 'run')}.{novelty}", matched)
    detail = f"{chosen} {shlex.join(f'{name}={text}' for name, text in texts)}".strip()
    changed = edit_runs(
        store,
        lambda catalog: chosen.run_ids(catalog, "change", "changed"),
        lambda run: _with_consequences(run, values),
        Action("set", detail),
    )
    return Outcome(
        _changed("Changed", changed, matched, "already had these values") + novelty, changed
    )


def _changed(verb: str, changed: int, matched: int, why_not: str) -> str:
    rest = f"; {matched - changed:,} {why_not}" if matched > changed else ""
    return f"{verb} {count(changed, 'run')}{rest}."


def _stored_values(catalog: Catalog, name: str, text: str) -> Run:
    """The columns and values that NAME=TEXT stands for. Raises ValueError with the reason."""
    columns = catalog.columns()
    # DuckDB takes names that differ only in case for one.
    by_lower_case = {column.lower(): column for column in columns}
    column = column_named(name, columns) or by_lower_case.get(name.lower()) or name.lower()
    if column in ("run_id", "has_trace", *INTERNAL_FIELDS):
        raise ValueError("that column is the store's own")
    if column == EXCLUSION:
        raise ValueError("use `store exclude` for that")
    if column in MODE_OF.values():
        knob = next(knob for knob, mode in MODE_OF.items() if mode == column)
        raise ValueError(f"set {knob} to a number or a mode, and {column} follows")
    if column in catalog.sums or (column in {entry.name for entry in DERIVED} - {*SCHEMA.names}):
        raise ValueError("that column is worked out from others, so set those")
    if column not in columns and (
        not re.fullmatch(r"[a-z][a-z0-9_]*", column) or column in (*BOOKKEEPING, KNOB_PREFIX)
    ):
        raise ValueError("a new column needs a name of its own, in letters, digits and _")
    if not text and column in _ALWAYS_SET:
        raise ValueError(f"every run needs a {column}")
    if mode := MODE_OF.get(column):
        if text in CHOICES[mode] and text != FIXED:
            return {mode: text, column: None}
        return {mode: FIXED if text else None, column: _value(column, text, True)}
    return {column: _value(column, text, columns.get(column, False))}


def _value(column: str, text: str, holds_numbers: bool) -> float | str | None:
    if not text:
        return None
    if column in CHOICES:
        return one_of(CHOICES[column])(text)
    if column in TEXT_FIELDS:
        return text
    if column == "dvfs_ghz":
        return between(0.01, MOST_GHZ, "GHz")(text)
    if column in SCHEMA.names:
        if (number := finite(text)) < 0 and column in ("load", *KNOB_NAMES):
            raise ValueError("expected 0 or more")
        return number
    # A version such as 5.10, or a serial number such as 007, must stay as it was typed.
    with suppress(ValueError):
        if plain(number := finite(text)) == text or (holds_numbers and text == repr(number)):
            return number
    return text


def _with_consequences(run: Run, values: Run) -> Run:
    """Add what follows from the new values: a corrected load may clear a run of suspicion."""
    if run.get("origin") == "simulated" and values.get("origin", "simulated") != "simulated":
        raise UserError(
            f"Run {run['run_id']} is simulated, and stays marked so. Nothing was changed."
        )
    if run.get(EXCLUSION) and values.get("status", "failed") != "failed":
        raise UserError(
            f"Run {run['run_id']} is excluded: use `store exclude --clear`. Nothing was changed."
        )
    judged = quality.reassess(run, values)
    if run.get(EXCLUSION):
        quality.add_note(judged, _exclusion_note(run[EXCLUSION]), "failed")
    status = values.get("status", judged["status"])
    return values | {"status": status, "notes": judged.get("notes")}


def _exclusion_note(reason: str) -> str:
    return _EXCLUDED + reason.replace(quality.NOTE_SEPARATOR, ", ")


def exclude(store: Store, chosen: Selection, reason: str | None) -> Outcome:
    """Take runs out of answers. With no reason, let them count again.

    They are marked as failed, which every answer, and release 0.1.0 too, already leaves out.
    """
    if reason is not None and not (reason := " ".join(reason.split())):
        raise UserError("--reason must say why, since that is all that others will see.")

    def new_values(run: Run) -> Run:
        marked = dict(run)
        if run.get(EXCLUSION):
            quality.drop_notes(marked, _EXCLUDED)
            imported = as_imported(run)
            # A table that was exported with the exclusion has it as imported.
            imported |= {"status": "ok"} if imported.get(EXCLUSION) else {}
            marked["status"] = quality.reassess(imported, run | {"notes": imported.get("notes")})[
                "status"
            ]
        if reason:
            quality.add_note(marked, _exclusion_note(reason), "failed")
        return {EXCLUSION: reason, "status": marked["status"], "notes": marked.get("notes")}

    def select(catalog: Catalog) -> list[str]:
        return chosen.run_ids(catalog, "exclude", "changed")

    check_writable(store)
    matched = len(select(Catalog(store)))
    detail = f"{chosen} --reason {shlex.quote(reason)}" if reason else f"{chosen} --clear"
    changed = edit_runs(store, select, new_values, Action("exclude", detail))
    words = (
        ("Excluded", "already had this reason") if reason else ("Put back", "had not been excluded")
    )
    return Outcome(_changed(words[0], changed, matched, words[1]), changed)


def copy_runs(
    store: Store, chosen: Selection, to: str | os.PathLike[str], progress: Progress = unreported
) -> Outcome:
    """Write the chosen runs as a store of their own."""
    if not os.fspath(to):
        raise UserError("Name the folder to copy to.")
    place = store_path(Settings(store=os.fspath(to), max_retry_s=store.settings.max_retry_s))
    target, catalog = Store(place, store.settings), Catalog(store)
    run_ids = chosen.run_ids(catalog, "copy", "copied")
    shortened = write_copy(catalog, run_ids, target, progress)
    paths = f" Paths in {', '.join(shortened)} were cut to their last part." if shortened else ""
    return Outcome(f"Copied {count(len(run_ids), 'run')} to {target.root}.{paths}", len(run_ids))
