"""When two imports of raw logs are the same run, though one had files that the other lacked."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from jouletrace.models.runs import Run, digest


@dataclass(frozen=True)
class LogIdentity:
    # A hash of campaign, workload, system, setting and repeat.
    key: str
    # A hash of each part as read: "result", "window", and "core0", "core1", … for the traces.
    parts: dict[str, str]
    # A hash of the trace files' sizes and times.
    stamp: str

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
        if self.key != other.key:
            return False
        for name in ("result", "window"):
            if name in self.parts and name in other.parts:
                return self.parts[name] == other.parts[name]
        return bool(self.parts.items() & other.parts.items())
