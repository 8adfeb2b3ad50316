"""Build the simulated demo in a store."""

import hashlib
import os
import tomllib
from collections.abc import Callable
from functools import partial

from loaders.importing.importer import Committer
from loaders.importing.report import Report
from loaders.parallel import run_tasks
from loaders.resources import DATA
from loaders.store.catalog import Catalog
from loaders.store.store import Store
from loaders.store.trace_writer import TraceWriter
from models.quality import assess
from models.runs import Run, digest
from models.simulator import Recipe, RunPlan, plan_runs, simulate
from models.trace.series import COUNTERS, ENERGY, EVENTS

CAMPAIGN = "simulated-demo"


def demo_plans() -> list[RunPlan]:
    return plan_runs(Recipe.model_validate(tomllib.loads((DATA / "demo.toml").read_text("utf-8"))))


def plan_id(plan: RunPlan) -> str:
    """A seeded plan fixes its measurements, so its run can be recognised without simulating it."""
    return digest({"campaign": CAMPAIGN, "plan": hashlib.sha256(repr(plan).encode()).hexdigest()})


def build_demo(
    store: Store,
    plans: list[RunPlan] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Simulate whichever of the demo's runs the store lacks."""
    by_id = {plan_id(plan): plan for plan in plans or demo_plans()}
    for run in Catalog(store).records(by_id, ["run_id"]):
        del by_id[run["run_id"]]
    report = Report([CAMPAIGN])
    committer = Committer(store, report)
    tasks = [partial(_store_simulated, store, run_id, plan) for run_id, plan in by_id.items()]
    jobs = min(os.cpu_count() or 1, 4, len(tasks) // 100)
    try:
        for done, (_, run) in enumerate(run_tasks(tasks, jobs), 1):
            committer.add([run])
            progress(done, len(tasks))
    finally:
        committer.flush()
    return report


def _store_simulated(store: Store, run_id: str, plan: RunPlan) -> Run:
    simulated = simulate(plan)
    with TraceWriter(store) as writer:
        writer.add(EVENTS, simulated.events)
        writer.add(COUNTERS, simulated.counters)
        writer.add(ENERGY, simulated.energy)
        summary = writer.finish(simulated.window_ns)
    about = {"run_id": run_id, "campaign": CAMPAIGN, "origin": "simulated", "source": "demo.toml"}
    return assess(simulated.fields | summary | about)
