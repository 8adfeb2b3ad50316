"""Decide, against the newest catalog, which incoming runs are new, known, or better versions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from jouletrace.loaders.formats.results import RESULT_FIELDS
from jouletrace.loaders.importing.identity import LogIdentity
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change
from jouletrace.models.runs import KEY_FIELDS, Run

_COMPARED = (
    *("time_s", "energy_j", "p99_us", "interrupts", "polls", "rx_bytes", "tx_bytes", "rx_desc"),
    *("tx_desc", "instructions", "cycles", "ref_cycles", "llc_miss", "bench_time_s", "tsc_khz"),
    *("trace_span_s", "lost_events"),
)
_FETCHED = tuple(
    dict.fromkeys(("run_id", "log_identity", "has_trace", *KEY_FIELDS, *_COMPARED, *RESULT_FIELDS))
)


@dataclass
class Verdict:
    added: list[Run] = field(default_factory=list)
    replaced: list[Run] = field(default_factory=list)
    present: list[Run] = field(default_factory=list)
    # Runs whose supplied id already belongs to different measurements.
    conflicting: list[Run] = field(default_factory=list)
    # Ids of stored runs that prove to be parts of an incoming one: its trace, say, imported apart.
    absorbed: set[str] = field(default_factory=set)

    def change(self) -> Change:
        removed = self.absorbed | {run["run_id"] for run in self.replaced}
        return Change([*self.added, *self.replaced], removed)


def stored_log_runs(catalog: Catalog, keys: Sequence[str]) -> dict[str, list[Run]]:
    """Runs that came from raw logs, by the hash of their setting and repeat."""
    found: dict[str, list[Run]] = {}
    if keys:
        sql = f"""SELECT {", ".join(_FETCHED)} FROM runs
                  WHERE (log_identity ->> 'key') IN (SELECT unnest(?::VARCHAR[]))"""
        for run in catalog.query(sql, [list(keys)]).to_pylist():
            found.setdefault(LogIdentity.of(run).key, []).append(run)
    return found


def reconcile(catalog: Catalog, incoming: Sequence[Run], clock_was_given: bool) -> Verdict:
    by_id = {
        run["run_id"]: run for run in catalog.records([r["run_id"] for r in incoming], _FETCHED)
    }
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
        if known and _contradicts(run, known):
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
            relatives.append(run)
        else:
            verdict.present.append(run)
    for run_id, run in winners.items():
        (verdict.replaced if run_id in stored_ids else verdict.added).append(run)
    return verdict


def _differs(new: Run, old: Run, names: Sequence[str]) -> bool:
    def same(a: object, b: object) -> bool:
        if isinstance(a, int | float) and isinstance(b, int | float):
            return math.isclose(a, b, rel_tol=1e-9)
        return a == b

    return not all(same(new.get(name), old.get(name)) for name in names)


def _supersedes(new: Run, old: Run, clock_was_given: bool) -> bool:
    """More of the run, or a corrected clock, replaces it. Less of it never does."""
    if new["has_trace"] != old["has_trace"]:
        return bool(new["has_trace"])
    new_clock = clock_was_given and _differs(new, old, ["tsc_khz"])
    if not old.get("log_identity") or not new.get("log_identity"):
        return new_clock and not old.get("log_identity")
    new_parts, old_parts = (LogIdentity.of(run).parts.keys() for run in (new, old))
    if new_parts != old_parts:
        return new_parts > old_parts

    def rows(run: Run) -> float:
        return float((run.get("interrupts") or 0) + (run.get("polls") or 0))

    return new_clock or (rows(new) >= rows(old) and _differs(new, old, _COMPARED))


def _contradicts(new: Run, old: Run) -> bool:
    if new.get("log_identity"):
        return False
    results = [name for name in ("time_s", "energy_j", "p99_us") if new.get(name) is not None]
    if new.get("tsc_khz") and _differs(new, old, ["tsc_khz"]):
        results = [name for name in results if name != "time_s"]
    return _differs(new, old, ["campaign", "workload", "system", *results])
