"""When two imports of raw logs are the same run, though one had files that the other lacked."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from jouletrace.loaders.formats.outputs import RESULT_FIELDS
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.runs import KEY_FIELDS, Run, digest

_COMPARED = (
    *("time_s", "energy_j", "p99_us", "interrupts", "polls", "rx_bytes", "tx_bytes", "rx_desc"),
    *("tx_desc", "instructions", "cycles", "ref_cycles", "llc_miss", "bench_time_s", "tsc_khz"),
    *("trace_span_s", "lost_events"),
)
FETCHED = tuple(
    dict.fromkeys(("run_id", "log_identity", "has_trace", *KEY_FIELDS, *_COMPARED, *RESULT_FIELDS))
)


@dataclass(frozen=True)
class LogIdentity:
    # A hash of campaign, workload, system, setting and repeat.
    key: str
    # A hash of each part as read: "result", "window", each meter, and "core0", "core1", ….
    parts: dict[str, str]
    # A hash of the trace files' sizes and times.
    stamp: str
    # Raised when the same files can give other results, so that older readings are replaced.
    version: int = 1
    # What was assumed of the machine. It holds for later imports that leave the flags out.
    rapl_unit_j: float | None = None
    packages: str = ""
    # The folder and name of each small file, by which the run is found under other --names.
    files: Sequence[str] = field(default=(), compare=False)
    # Stored runs that were read from these files under another setting.
    absorbs: Sequence[str] = field(default=(), compare=False)

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(**json.loads(run["log_identity"]))

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @property
    def run_id(self) -> str:
        """Rests on the result where there is one, so that adding the trace keeps the id."""
        for name in ("result", "window"):
            if name in self.parts:
                return digest({"key": self.key, name: self.parts[name]})
        return digest({"key": self.key} | self.parts)

    def is_same_run(self, other: "LogIdentity") -> bool:
        return self.key == other.key and self.shares_a_measurement(other)

    def shares_a_measurement(self, other: "LogIdentity") -> bool:
        for name in ("result", "window"):
            if name in self.parts and name in other.parts:
                return self.parts[name] == other.parts[name]
        return bool(self.parts.items() & other.parts.items())


def stored_log_runs(catalog: Catalog, keys: Sequence[str]) -> dict[str, list[Run]]:
    """Runs that came from raw logs, by the hash of their setting and repeat."""
    found: dict[str, list[Run]] = {}
    if keys and len(catalog):
        sql = f"""SELECT {", ".join(FETCHED)} FROM runs
                  WHERE (log_identity ->> 'key') IN (SELECT unnest(?::VARCHAR[]))"""
        for run in catalog.query(sql, [list(keys)]).to_pylist():
            found.setdefault(LogIdentity.of(run).key, []).append(run)
    return found


def differs(new: Run, old: Run, names: Sequence[str]) -> bool:
    def same(a: object, b: object) -> bool:
        if isinstance(a, int | float) and isinstance(b, int | float):
            return math.isclose(a, b, rel_tol=1e-9)
        return a == b

    return not all(same(new.get(name), old.get(name)) for name in names)


def is_better_reading(new: Run, old: Run, new_clock: bool) -> bool:
    """Whether a run read from logs should replace the stored reading of the same run."""
    ours, theirs = LogIdentity.of(new), LogIdentity.of(old)
    if ours.parts.keys() != theirs.parts.keys():
        return ours.parts.keys() > theirs.parts.keys()
    if ours.version < theirs.version:
        return False

    def rows(run: Run) -> float:
        return float((run.get("interrupts") or 0) + (run.get("polls") or 0))

    is_read_otherwise = replace(ours, parts=theirs.parts, stamp=theirs.stamp) != theirs
    has_changed = is_read_otherwise or differs(new, old, _COMPARED)
    return new_clock or (rows(new) >= rows(old) and has_changed)
