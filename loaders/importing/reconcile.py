"""Decide, against the newest catalog, which incoming runs are new, known, or better versions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from jouletrace.loaders.importing.identity import (
    FETCHED,
    LogIdentity,
    differs,
    is_better_reading,
    stored_log_runs,
)
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change
from jouletrace.loaders.store.segments import runs_to_table
from jouletrace.models.runs import Run


@dataclass
class Verdict:
    added: list[Run] = field(default_factory=list)
    # The new runs of tables, which are not among `added`.
    new_rows: pa.Table = field(default_factory=lambda: runs_to_table([]))
    replaced: list[Run] = field(default_factory=list)
    present: list[Run] = field(default_factory=list)
    # The unchanged rows of tables, which are not among `present`.
    present_rows: pa.Table = field(default_factory=lambda: runs_to_table([]))
    # Runs whose supplied id already belongs to different measurements.
    conflicting: list[Run] = field(default_factory=list)
    # Ids of stored runs that prove to be parts of an incoming one: its trace, say, imported apart.
    absorbed: set[str] = field(default_factory=set)
    # Ids of stored runs whose rows prove to be none, such as a footer of means.
    retracted: set[str] = field(default_factory=set)
    # Runs that keep what these flags did in an earlier import.
    kept_flags: list[tuple[Run, str]] = field(default_factory=list)

    def change(self) -> Change:
        removed = self.absorbed | self.retracted | {run["run_id"] for run in self.replaced}
        return Change([*self.added, *self.replaced], removed, new_rows=self.new_rows)


def reconcile(catalog: Catalog, incoming: Sequence[Run], clock_was_given: bool) -> Verdict:
    stored = catalog.records([run["run_id"] for run in incoming], FETCHED) if len(catalog) else []
    by_id = {run["run_id"]: run for run in stored}
    keys = [LogIdentity.of(run).key for run in incoming if run.get("log_identity")]
    by_key = stored_log_runs(catalog, keys)
    stored_ids = {*by_id, *(run["run_id"] for runs in by_key.values() for run in runs)}
    verdict = Verdict()
    winners: dict[str, Run] = {}
    for run in incoming:
        relatives, same = [], []
        if run.get("log_identity"):
            identity = LogIdentity.of(run)
            relatives = by_key.setdefault(identity.key, [])
            same = [r for r in relatives if identity.is_same_run(LogIdentity.of(r))]
            if (ids := {r["run_id"] for r in same}) and run["run_id"] not in ids:
                run = run | {"run_id": min(ids)}
        known = by_id.get(run["run_id"]) or next(
            (relative for relative in relatives if relative["run_id"] == run["run_id"]), None
        )
        if known and contradicts(run, known):
            verdict.conflicting.append(run)
        elif known is None or _supersedes(run, known, clock_was_given):
            if run["run_id"] in winners:
                verdict.present.append(winners[run["run_id"]])
            winners[run["run_id"]] = by_id[run["run_id"]] = run
            verdict.absorbed |= {
                part["run_id"]
                for part in same
                if part["run_id"] not in winners and _supersedes(run, part, clock_was_given)
            }
            if run.get("log_identity"):
                verdict.absorbed.update(LogIdentity.of(run).absorbs)
            relatives.append(run)
        else:
            verdict.present.append(run)
    for run_id, run in winners.items():
        (verdict.replaced if run_id in stored_ids else verdict.added).append(run)
    return verdict


def _supersedes(new: Run, old: Run, clock_was_given: bool) -> bool:
    """More of the run, or a corrected clock, replaces it. Less of it never does."""
    if new["has_trace"] != old["has_trace"]:
        return bool(new["has_trace"])
    new_clock = clock_was_given and differs(new, old, ["tsc_khz"])
    if not old.get("log_identity") or not new.get("log_identity"):
        return new_clock and not old.get("log_identity")
    return is_better_reading(new, old, new_clock)


def contradicts(new: Run, old: Run) -> bool:
    """Tell whether two runs with one id have different results."""
    if new.get("log_identity"):
        return False
    results = [name for name in ("time_s", "energy_j", "p99_us") if new.get(name) is not None]
    if new.get("tsc_khz") and differs(new, old, ["tsc_khz"]):
        results = [name for name in results if name != "time_s"]
    return differs(new, old, ["campaign", "workload", "system", *results])
