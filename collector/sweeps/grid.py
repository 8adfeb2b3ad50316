"""Run the trials of a sweep that the store lacks, if they may be averaged with those it has."""

import shlex
from dataclasses import dataclass

from jouletrace.collector.doctor import warn_of_disturbances
from jouletrace.collector.host import Host
from jouletrace.collector.sweeps.bench import open_bench
from jouletrace.collector.sweeps.progress import showing_progress
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.collector.sweeps.trials import TrialSpec, plan_trials, result_words, time_words
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count
from jouletrace.models.runs import Run, digest


@dataclass(frozen=True)
class Backlog:
    """The trials that are still to run, in order, and how many are not."""

    pending: list[TrialSpec]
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


def backlog_of(file: SweepFile, store: Store, host: Host, retry_failed: bool) -> Backlog:
    trials, worked = plan_trials(file), stored_trials(store, file, host)
    states = [worked.get(trial.key) for trial in trials]
    wanted = (None, False) if retry_failed else (None,)
    pending = [trial for trial, state in zip(trials, states, strict=True) if state in wanted]
    return Backlog(pending, states.count(True), 0 if retry_failed else states.count(False))


def run_sweep(file: SweepFile, store: Store, host: Host, backlog: Backlog, say: Say) -> list[Run]:
    runs: list[Run] = []
    trials, spec = backlog.pending, file.spec
    counts = {"to_run": len(trials), "worked": backlog.done, "failed": backlog.failed}
    with (
        open_bench(file, store, host, say) as bench,
        showing_progress(store, "sweep", file.campaign, spec, spec.tune, **counts) as progress,
    ):
        warn_of_disturbances(host, say)
        bench.warm_up(trials[0], say)
        progress.begin_trials()
        for done, trial in enumerate(trials, 1):
            runs.append(bench.measure(trial, {"sweep_key": sweep_key(file, host, trial)}))
            left_s = progress.add(runs[-1])
            eta = f", ETA {time_words(left_s)}" if left_s else ""
            say(f"[{done}/{len(trials)}{eta}] {trial.words}: {result_words(runs[-1])}")
    return runs


def method_key(file: SweepFile, host: Host) -> str:
    """A hash of what must not change between runs that will be averaged as repeats."""
    spec = file.spec
    arguments = {f"argument{index}": word for index, word in enumerate(spec.workload.command)}
    about: Run = {"interface": spec.interface, "delay_method": spec.delay_method}
    # Null where unused, so that campaigns from before these keys can be resumed.
    about |= {"steady": spec.workload.steady or None, "testbed": file.is_on_testbed or None}
    return digest(arguments | about | {"s": spec.workload.duration_s, "fake": host.is_stand_in})


def sweep_key(file: SweepFile, host: Host, trial: TrialSpec) -> str:
    return f"{method_key(file, host)}/{_policy_key(file, trial.system)}{trial.key}"


def _policy_key(file: SweepFile, name: str) -> str:
    """Hash one system's server and policies. Other systems can then join a campaign."""
    system = file.systems[name]
    # A server that was restarted is still the same one.
    policies = system.model_dump_json(
        include={"nmap", "carb"}, exclude={"carb": {"pid"}}, exclude_defaults=True
    )
    if policies == "{}" and not file.server_of(name):
        return ""
    return digest({"policies": policies, "server": shlex.join(file.server_of(name))}) + "/"


def stored_trials(store: Store, file: SweepFile, host: Host) -> dict[str, bool]:
    """Say of each stored trial, by its key, whether it has ever worked."""
    runs = Catalog(store).frame(
        "WHERE campaign = ? AND workload = ?", [file.campaign, file.spec.workload.name]
    )
    if "sweep_key" not in runs:
        return {}
    runs = runs[runs.sweep_key.notna()]
    is_ours = runs.sweep_key.str.startswith(f"{method_key(file, host)}/")
    if (runs.status[~is_ours] != "failed").any():
        raise UserError(
            f"Campaign {file.campaign!r} has {file.spec.workload.name} runs made with another "
            "command, duration, interface, value of steady or machine tree, and they would be "
            "averaged with these. Name a new one with --campaign."
        )
    worked: dict[str, bool] = {}
    policies = {name: _policy_key(file, name) for name in file.systems}
    for key, system, status in runs.loc[is_ours, ["sweep_key", "system", "status"]].to_numpy():
        policy, slash, trial = key.partition("/")[2].rpartition("/")
        if policies.get(system) == policy + slash:
            worked[trial] = worked.get(trial, False) or status != "failed"
        elif system in policies and status != "failed":
            raise UserError(
                f"Campaign {file.campaign!r} has runs of {system} under another policy or server, "
                "and they would be averaged with these. Rename the system, or name a new campaign "
                "with --campaign."
            )
    return worked
