"""Commit runs as they are converted, so that an interruption loses little."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from jouletrace.loaders.formats.problems import Problem
from jouletrace.loaders.importing.reconcile import Verdict, reconcile
from jouletrace.loaders.importing.report import Report
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.writing import delete
from jouletrace.models.runs import Run

# What an interruption can cost, against a manifest and a segment per commit.
_COMMIT_EVERY_S = 2.0


@dataclass(frozen=True)
class Converted:
    """What one task of an import hands back."""

    runs: list[Run] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Runs that the store already has from these very files, which were therefore not read.
    unchanged: int = 0


class Committer:
    """Gathers converted runs, commits them now and then, and keeps the report's counts."""

    def __init__(self, store: Store, report: Report, clock_was_given: bool = False) -> None:
        self._store = store
        self._report = report
        self._clock_was_given = clock_was_given
        self._waiting: list[Run] = []
        self._committed_at = time.monotonic()

    def add(self, runs: Sequence[Run]) -> None:
        self._waiting += runs
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S:
            self.flush()

    def flush(self) -> None:
        runs, self._waiting = self._waiting, []
        if not runs:
            return
        verdict = Verdict()

        def decide(catalog: Catalog) -> Change:
            nonlocal verdict
            verdict = reconcile(catalog, runs, self._clock_was_given)
            return verdict.change()

        stored = commit(self._store, decide).add
        self._committed_at = time.monotonic()
        for run in (*verdict.present, *verdict.conflicting):
            if run.get("trace_path"):
                with suppress(OSError):
                    delete(self._store.path(run["trace_path"]))
        report = self._report
        report.added += len(verdict.added)
        report.replaced += len(verdict.replaced)
        report.already_present += len(verdict.present)
        report.with_trace += sum(run["has_trace"] for run in stored)
        report.suspect += sum(run["status"] == "suspect" for run in stored)
        report.failed += sum(run["status"] == "failed" for run in stored)
        for run in verdict.conflicting:
            file, _, line = run["source"].rpartition(":")
            cause = f"run_id {run['run_id']!r} is taken by a different run, which is kept"
            report.problems.append(Problem(file, int(line) if line.isdigit() else None, cause))
