"""What should run all day, and what does it save?"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from jouletrace.api.hardware import hardware_of
from jouletrace.api.questions import PlanQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link
from jouletrace.api.workloads import checked, colours, shown_first, workloads
from jouletrace.layouts.paper_table import for_paper
from jouletrace.layouts.plan.figure import day_figure
from jouletrace.loaders.formats.load_curves import CurveOptions, read_load_curve
from jouletrace.loaders.formats.plan_files import write_plan
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.fit.loads.fitting import Fitter, fit_loads
from jouletrace.models.frames import varying_knobs
from jouletrace.models.labels import listed, plain
from jouletrace.models.plan import answers
from jouletrace.models.plan.curves import LoadCurve
from jouletrace.models.plan.next_runs import next_runs
from jouletrace.models.plan.plans import YEARLY, Fleet, Plan, Request, make_plan, why_no_plan
from jouletrace.models.plan.saved import PlanFile


def curve_of(catalog: Catalog, question: PlanQuestion) -> LoadCurve:
    if not question.load_curve:
        raise UserError(
            "A plan needs --load-curve FILE: a table with a load column, and either hours or a "
            "time for each row."
        )
    options = CurveOptions(question.column, question.time_format)
    return read_load_curve(Path(question.load_curve), options, catalog.settings)


def plan_for(
    catalog: Catalog, question: PlanQuestion, curve: LoadCurve, fitter: Fitter = fit_loads
) -> tuple[Plan, list[str]]:
    """Plan the workload that a page would open on, with a remark if others match too."""
    question = checked(catalog, question)
    matched = list(workloads(catalog, question))
    if not (found := [workload for workload in matched if not why_no_plan(workload)]):
        reasons = filter(None, map(why_no_plan, matched))
        raise UserError(" ".join(reasons) or "No run passes these filters.")
    workload = found[shown_first(catalog, found)[0]]
    goal = question.goal(workload)
    request = Request(
        curve,
        question.filters,
        question.baseline,
        question.settled_headroom_pct,
        question.hide_suspect,
        Fleet(question.servers, question.price_per_kwh, question.co2_g_per_kwh),
        None if question.measured_only else fitter,
    )
    others = [each.title for each in found if each is not workload]
    remarks = [f"the filters also match {listed(others)}"] if others else []
    return make_plan(workload, goal, request), remarks


def report(plan: Plan, others: list[str]) -> Iterator[str]:
    """Give the lines that the command prints."""
    yield ("(simulated) " if plan.is_simulated else "") + "".join(answers.answer(plan))
    yield from (f"  {line}" for line in answers.total_lines(plan))
    yield from (f"Caution: {words}." for words in answers.cautions(plan))
    yield from (
        f"Note: {words}." for words in (*answers.terms(plan), *answers.grounds(plan), *others)
    )
    yield from (f"Measure next: {run.words}." for run in next_runs(plan))


def require_any(plan: Plan) -> None:
    if not plan.steps["schedule"]:
        cautions = (f"Caution: {words}." for words in answers.cautions(plan))
        raise UserError("\n".join(["".join(answers.answer(plan)).rstrip(), *cautions]))


def brief(rows: pd.DataFrame) -> list[str]:
    """List the columns of a short table."""
    figures = ["hours", "p99_us", "power_w", "basis", *YEARLY]
    return ["strategy", "load", "system", *varying_knobs(rows), *figures]


def plan_rows(plan: Plan) -> pd.DataFrame:
    rows = plan.rows()
    return for_paper(rows, brief(rows), plan.goal.sla_phrases)


def plan_file(catalog: Catalog, plan: Plan) -> PlanFile:
    return plan.saved(hardware_of(catalog, plan.tuned.outlook.runs))


def save(catalog: Catalog, plan: Plan, path: str | os.PathLike[str]) -> None:
    write_plan(Path(path), plan_file(catalog, plan))


def _link(question: PlanQuestion, plan: Plan) -> dict[str, list[str]]:
    """A page reads no file, so the link holds the curve itself."""
    pinned = question.pinned(plan.workload, plan.goal)
    pinned = replace(
        pinned,
        filters=pinned.filters.replace(system=[plan.tuned.outlook.system], load=()),
        baseline=plan.stock.outlook.system if plan.stock else None,
        headroom_pct=plan.request.headroom_pct,
        load_curve=None,
        column=None,
        time_format=None,
    )
    parameters = pinned.parameters() | {"curve": [plan.request.curve.text]}
    # The page ignores `load`, which follows the user from pages that are about one load.
    if loads := [f"load={plain(load)}" for load in question.filters["load"]]:
        parameters["where"] = [*parameters.get("where", ()), *loads]
    return parameters


def plan_result(
    catalog: Catalog, question: PlanQuestion, output: str | os.PathLike[str] | None
) -> Result:
    plan, others = plan_for(catalog, question, curve_of(catalog, question))
    require_any(plan)
    if output:
        save(catalog, plan, output)
    remarks = [SIMULATED] if plan.is_simulated else []
    remarks += [f"Caution: {words}" for words in answers.cautions(plan)]
    remarks += [*answers.total_lines(plan), *answers.terms(plan), *answers.grounds(plan), *others]
    remarks += [f"Measure next: {run.words}" for run in next_runs(plan)]
    rows = plan_rows(plan)
    return Result(
        "".join(answers.answer(plan)),
        remarks,
        rows,
        dashboard_link(catalog.settings, "plan", _link(checked(catalog, question), plan)),
        lambda: day_figure(plan, colours(catalog)),
        brief(rows),
    )
