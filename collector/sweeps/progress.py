"""Count a sweep's trials, work out the time left, and show both to the dashboard."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from jouletrace.collector.sweeps.spec import Spec, Tuning
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.sweep_status import SweepStatus, publishing
from jouletrace.models.labels import plain
from jouletrace.models.runs import Run

# A sweep that is silent for this many of its longest trials, and this much more, is given up.
_PATIENCE_TRIALS, _PATIENCE_S = 3, 60


class Progress:
    def __init__(self, status: SweepStatus, publish: Callable[[SweepStatus], None]) -> None:
        self._status, self._publish = status, publish
        self._lengths_s: list[float] = []
        self._trial_began_s = time.monotonic()

    def begin_trials(self) -> None:
        """Call it after the warm-up, which says nothing of the time left."""
        self._trial_began_s = time.monotonic()

    def add(self, run: Run) -> float:
        """Count a trial, and give the seconds left."""
        status, now_s = self._status, time.monotonic()
        self._lengths_s.append(now_s - self._trial_began_s)
        self._trial_began_s = now_s
        left_s = sum(self._lengths_s) / len(self._lengths_s) * (status.trials - status.done - 1)
        changes = {
            "done": status.done + 1,
            "failed": status.failed + (run.get("status") == "failed"),
            "end_unix_s": time.time() + left_s,
            "due_unix_s": time.time() + _PATIENCE_TRIALS * max(self._lengths_s) + _PATIENCE_S,
        }
        self._status = status.model_copy(update=changes)
        self._publish(self._status)
        return left_s


@contextmanager
def showing_progress(
    store: Store,
    verb: Literal["sweep", "tune"],
    campaign: str,
    spec: Spec,
    tuning: Tuning,
    *,
    to_run: int,
    worked: int = 0,
    failed: int = 0,
) -> Iterator[Progress]:
    """`worked` and `failed` count the trials that an earlier attempt stored."""
    workload = spec.workload
    goal: dict[str, list[str | None]] = {
        "cost": [tuning.cost or {"edp": "edp_js"}.get(tuning.objective or "")],
        "sla": [str(bound) for bound in tuning.sla],
        "sla_us": [plain(tuning.sla_us).replace("inf", "off") if tuning.sla_us else None],
        "loop": [tuning.loop],
    }
    longest_s = (workload.warmup_runs + 1) * (workload.time_limit_s + spec.settle_s)
    first = SweepStatus(
        verb=verb,
        campaign=campaign,
        workload=workload.name,
        goal={name: list(filter(None, texts)) for name, texts in goal.items() if any(texts)},
        trials=worked + failed + to_run,
        done=worked + failed,
        failed=failed,
        due_unix_s=time.time() + longest_s + _PATIENCE_S,
    )
    with publishing(store, first) as publish:
        yield Progress(first, publish)
