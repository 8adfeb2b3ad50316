"""Run the trials of a sweep that the store lacks."""

import time
from dataclasses import dataclass

from jouletrace.collector.doctor import warn_of_disturbances
from jouletrace.collector.host import Host
from jouletrace.collector.sweeps.bench import open_bench
from jouletrace.collector.sweeps.plan import Trial, plan_trials
from jouletrace.collector.sweeps.progress import result_words, time_words
from jouletrace.collector.sweeps.resuming import stored_trials, sweep_key
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.store import Store
from jouletrace.models.labels import count
from jouletrace.models.runs import Run


@dataclass(frozen=True)
class Agenda:
    """Trials, in the order that they would run."""

    pending: list[Trial]
    done: int
    # Stored only as failures, and not to be tried again.
    failed: int

    def words(self, file: SweepFile) -> str:
        spec, parts = file.spec, [f"{count(len(self.pending), 'trial')} to run"]
        if self.pending and spec.workload.duration_s:
            runs = len(self.pending) + spec.workload.warmup_runs
            parts.append(f"{time_words(runs * (spec.workload.duration_s + spec.settle_s))} or more")
        if self.done:
            parts.append(f"{self.done:,} already stored")
        if self.failed:
            parts.append(f"{self.failed:,} failed earlier (--retry-failed runs them again)")
        return f"Campaign {file.campaign}: {', '.join(parts)}."


def agenda_of(file: SweepFile, store: Store, host: Host, retry_failed: bool) -> Agenda:
    trials, worked = plan_trials(file), stored_trials(store, file, host)
    states = [worked.get(trial.key) for trial in trials]
    wanted = (None, False) if retry_failed else (None,)
    pending = [trial for trial, state in zip(trials, states, strict=True) if state in wanted]
    return Agenda(pending, states.count(True), 0 if retry_failed else states.count(False))


def run_sweep(
    file: SweepFile, store: Store, host: Host, trials: list[Trial], say: Say
) -> list[Run]:
    runs: list[Run] = []
    with open_bench(file, store, host, say) as bench:
        warn_of_disturbances(host, say)
        bench.warm_up(trials[0], say)
        started_s = time.monotonic()
        for done, trial in enumerate(trials, 1):
            runs.append(bench.measure(trial, {"sweep_key": sweep_key(file, host, trial)}))
            left_s = (time.monotonic() - started_s) / done * (len(trials) - done)
            eta = f", ETA {time_words(left_s)}" if left_s else ""
            say(f"[{done}/{len(trials)}{eta}] {trial.words}: {result_words(runs[-1])}")
    return runs
