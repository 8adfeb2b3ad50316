"""The setting that a stored run or a plan stands for, with what to know before it is applied."""

from dataclasses import dataclass
from pathlib import Path

from jouletrace.api.hardware import hardware_of
from jouletrace.loaders.formats.plan_files import read_plan
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.plan.saved import PlanFile
from jouletrace.models.runs import Run

_SIMULATED = "it comes from simulated runs, not from a real machine"


@dataclass(frozen=True)
class Chosen:
    name: str
    # A run's fields, of which the knobs count.
    fields: Run
    # What is known of the machines that it was measured on.
    hardware: dict[str, list[str]]
    warnings: list[str]


def chosen_run(catalog: Catalog, run_id: str) -> Chosen:
    run = catalog.run(run_id)
    if run["status"] == "failed":
        raise UserError(f"Run {run_id} failed, so its setting is unproven: {run.get('notes')}.")
    doubts = {
        _SIMULATED: run["origin"] == "simulated",
        f"the run is suspect: {run.get('notes')}": run["status"] == "suspect",
        "a policy ran beside it, which apply does not start": run.get("policy_decisions")
        is not None,
    }
    hardware = hardware_of(catalog, catalog.in_order([run_id]))
    return Chosen(f"run {run_id}", run, hardware, [text for text in doubts if doubts[text]])


def chosen_by_plan(path: Path) -> Chosen:
    plan = read_plan(path)
    if not (step := plan.static):
        raise UserError(f"{path} has no single setting: none holds the SLA at all of its loads.")
    doubts = {
        _SIMULATED: plan.is_simulated,
        "it was not measured at the plan's highest load": step.basis in ("predicted", "guess"),
    }
    fields = plan.run_fields(step.setting)
    return Chosen(path.name, fields, plan.hardware, [text for text in doubts if doubts[text]])


def schedule_warnings(plan: PlanFile) -> list[str]:
    """List what to know before a plan's schedule is followed."""
    is_measured = all(step.basis not in ("predicted", "guess") for step in plan.schedule)
    doubts = {_SIMULATED: plan.is_simulated, "some of its steps are predicted": not is_measured}
    return [text for text in doubts if doubts[text]]
