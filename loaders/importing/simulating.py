"""Read a recipe, and simulate its runs into a store."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from jouletrace.loaders.formats.problems import printable
from jouletrace.loaders.formats.toml_files import TomlFile, did_you_mean
from jouletrace.loaders.importing.committer import Committer
from jouletrace.loaders.importing.parallel import run_tasks
from jouletrace.loaders.importing.report import Report
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.resources import DATA
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.errors import UserError
from jouletrace.models.quality import assess
from jouletrace.models.runs import Run, digest
from jouletrace.models.simulator import Recipe, RunPlan, plan_runs, simulate
from jouletrace.models.simulator.day import DayPlan, DayRecipe, plan_days, simulate_day
from jouletrace.models.simulator.policy import (
    PolicyPlan,
    PolicyRecipe,
    plan_policy_runs,
    simulate_policy,
)
from jouletrace.models.trace.series import COUNTERS, ENERGY, EVENTS

BUILT_IN = ("demo", "policies", "day")
# Starting a worker costs about as much as simulating this many short runs.
_RUNS_PER_WORKER = 50

Plan = RunPlan | PolicyPlan | DayPlan


@dataclass(frozen=True)
class Simulation:
    campaign: str
    source: str
    # By run id.
    plans: dict[str, Plan]

    def narrowed(self, field: str, values: Sequence[str]) -> "Simulation":
        """Only the runs of these workloads or systems; with none named, all."""
        known = list(dict.fromkeys(getattr(plan, field) for plan in self.plans.values()))
        for value in values:
            if value not in known:
                raise UserError(f"No run has the {field} {value!r}. {did_you_mean(value, known)}")
        kept = {i: p for i, p in self.plans.items() if not values or getattr(p, field) in values}
        return replace(self, plans=kept)


def built_in_path(name: str) -> Path:
    if name not in BUILT_IN:
        raise UserError(f"There is no built-in recipe {name!r}. {did_you_mean(name, BUILT_IN)}")
    return DATA / f"{name}.toml"


def read_simulation(
    path: Path, campaign: str | None = None, settings: Settings = DEFAULTS
) -> Simulation:
    file = TomlFile(path)
    plans: Sequence[Plan]
    if file.has("stacks") or file.has("adaptive_itr"):
        plans = plan_runs(file.parse(Recipe))
    elif file.has("hourly_loads_rps"):
        day = file.parse(DayRecipe)
        named = built_in_path(day.base) if day.base in BUILT_IN else path.parent / day.base
        base = TomlFile(named).parse(Recipe)
        if cause := day.fault(base):
            raise UserError(file.fault(("base",), cause))
        plans = plan_days(base, day)
    else:
        recipe = file.parse(PolicyRecipe)
        limit = settings.limit("max_simulated_requests")
        if faults := [file.fault(*fault) for fault in recipe.faults(limit)]:
            raise UserError("\n".join(faults))
        plans = plan_policy_runs(recipe)
    campaign = campaign or f"simulated-{printable(path.stem)}"
    return Simulation(campaign, printable(path.name), {_id(campaign, p): p for p in plans})


def _id(campaign: str, plan: Plan) -> str:
    """A seeded plan fixes its measurements, so its run can be recognised without simulating it."""
    return digest({"campaign": campaign, "plan": hashlib.sha256(repr(plan).encode()).hexdigest()})


def outdated_runs(store: Store, simulation: Simulation) -> list[str]:
    """The campaign's runs from other constants, which would be averaged with these as repeats."""
    sql = "SELECT run_id, origin FROM runs WHERE campaign = ?"
    runs = Catalog(store).query(sql, [simulation.campaign]).to_pylist()
    if any(run["origin"] != "simulated" for run in runs):
        raise UserError(
            f"The campaign {simulation.campaign} holds real measurements. "
            "Name another with --campaign."
        )
    return [run["run_id"] for run in runs if run["run_id"] not in simulation.plans]


def lacking(store: Store, simulation: Simulation) -> Simulation:
    """Only the runs that the store does not have."""
    present = {run["run_id"] for run in Catalog(store).records(simulation.plans, ["run_id"])}
    plans = {run_id: plan for run_id, plan in simulation.plans.items() if run_id not in present}
    return replace(simulation, plans=plans)


def store_simulations(
    store: Store,
    simulations: Sequence[Simulation],
    progress: Progress = unreported,
    jobs: int | None = None,
    batch_of: Callable[[Plan], Hashable] = id,
) -> Report:
    """Simulate whichever of the runs the store lacks. Those of one batch appear together."""
    report = Report([each.campaign for each in simulations])
    batches: defaultdict[Hashable, list[Callable[[], Run]]] = defaultdict(list)
    for each in simulations:
        plans = lacking(store, each).plans
        report.already_present += len(each.plans) - len(plans)
        about = {"campaign": each.campaign, "origin": "simulated", "source": each.source}
        for run_id, plan in plans.items():
            task = partial(_store_simulated, store, plan, about | {"run_id": run_id})
            batches[each.campaign, batch_of(plan)].append(task)
    keys = [key for key, batch in batches.items() for _ in batch]
    tasks = [task for batch in batches.values() for task in batch]
    finished: defaultdict[Hashable, dict[int, Run]] = defaultdict(dict)
    committer = Committer(store, report, verb="simulate")
    jobs = jobs or min(os.cpu_count() or 1, 4, len(tasks) // _RUNS_PER_WORKER)
    try:
        for done, (at, run) in enumerate(run_tasks(tasks, jobs), 1):
            finished[key := keys[at]][at] = run
            if len(finished[key]) == len(batches[key]):
                committer.add([each for _, each in sorted(finished.pop(key).items())])
            progress(done, len(tasks))
    finally:
        committer.flush()
    return report


def _store_simulated(store: Store, plan: Plan, about: Run) -> Run:
    if isinstance(plan, DayPlan):
        simulated = simulate_day(plan)
    else:
        simulated = simulate_policy(plan) if isinstance(plan, PolicyPlan) else simulate(plan)
    with TraceWriter(store) as writer:
        writer.add(EVENTS, simulated.events)
        writer.add(COUNTERS, simulated.counters)
        writer.add(ENERGY, simulated.energy)
        writer.add_markers(simulated.markers)
        writer.add_latencies(simulated.latencies)
        summary = writer.finish(simulated.window_ns)
    return assess({"has_trace": False} | simulated.fields | summary | about)
