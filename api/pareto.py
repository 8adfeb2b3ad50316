"""Which setting is best?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import pandas as pd

from jouletrace.api.questions import FrontsView, ParetoQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, stacked
from jouletrace.api.workloads import (
    checked,
    colours,
    first_among,
    overview,
    setting_columns,
    workloads,
)
from jouletrace.layouts.paper_table import for_paper, sla_caption
from jouletrace.layouts.pareto.figure import Drawing
from jouletrace.layouts.pareto.marks import Marks, drawn_knobs
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.fit.sweeps import Sweep
from jouletrace.models.frames import matching
from jouletrace.models.goals import Goal
from jouletrace.models.pareto import answers
from jouletrace.models.pareto.best import Panel, panels
from jouletrace.models.pareto.points import Pareto, compute
from jouletrace.models.workloads import Workload


# A page asks twice: for its plot, and then for its tables.
@lru_cache(maxsize=2)
def _fronts_of(workload: Workload, goal: Goal, question: ParetoQuestion) -> Pareto:
    return _computed(workload, goal, question, every_metric=False)


def _computed(
    workload: Workload, goal: Goal, question: ParetoQuestion, every_metric: bool
) -> Pareto:
    chosen = question.filters, question.per, question.hide_suspect, question.baseline
    return compute(workload, goal, *chosen, every_metric)


@dataclass(frozen=True)
class Fronts:
    """The answer for every workload that has a point to show."""

    found: list[tuple[Pareto, list[Panel]]]
    # Why each of the other workloads has none.
    gaps: list[str]


def fronts(catalog: Catalog, question: ParetoQuestion, every_goal: bool = False) -> Fronts:
    """With `every_goal`, also rank each system's settings by performance, and by the product."""
    gaps = list[str]()
    found = _paretos(catalog, checked(catalog, question), gaps, _fronts_of)
    return Fronts([(pareto, panels(pareto, every_goal)) for pareto in found], gaps)


def _paretos(
    catalog: Catalog, question: ParetoQuestion, gaps: list[str], find: Callable[..., Pareto]
) -> Iterator[Pareto]:
    """Find each workload's fronts in turn, and add to `gaps` why the others have none."""
    _check_baseline(catalog, question)
    has_any = False
    for workload in workloads(catalog, question, question.loop):
        try:
            goal = question.goal(workload)
        except UserError as error:
            gaps.append(str(error))
            continue
        pareto = find(workload, goal, question)
        if len(pareto.points):
            has_any = True
            yield pareto
        else:
            remarks = " · ".join(answers.remarks(pareto))
            gaps.append(f"{workload.title} has no point to plot: {remarks}.")
    if question.cost and gaps and not has_any:
        raise UserError(" ".join(gaps))
    if not gaps and not has_any:
        gaps.append("No run passes these filters.")


@dataclass(frozen=True)
class Listing:
    """Every workload's answer, as sentences and rows."""

    # By campaign and workload.
    goals: dict[tuple[str, str], Goal]
    report: list[str]
    # Why each of the other workloads has no point. The report ends with these.
    gaps: list[str]
    rows: pd.DataFrame

    @property
    def brief(self) -> list[str]:
        """The columns of a short table."""
        metrics = [name for goal in self.goals.values() for name in goal.metrics]
        names = ["run_id", *setting_columns(self.rows), "time_s", "p99_us", "energy_j", *metrics]
        return list(dict.fromkeys([*names, "repeats", "cost_vs_baseline_pct", "status", "origin"]))


def listing(catalog: Catalog, question: ParetoQuestion, every_point: bool = True) -> Listing:
    """Only the rows outlast a workload's turn, so a large store is never in memory whole."""
    report, gaps = list[str](), list[str]()
    goals, tables, baselines = {}, [], set()
    find = partial(_computed, every_metric=True)
    for pareto in _paretos(catalog, checked(catalog, question), gaps, find):
        its_panels = panels(pareto)
        goals[pareto.workload.campaign, pareto.workload.name] = pareto.goal
        baselines.add(pareto.baseline.system or "")
        report += _report(pareto, its_panels)
        table = answers.rows(pareto, its_panels)
        tables.append(table if every_point else table[table.on_front].reset_index(drop=True))
    if not tables:
        return Listing(
            goals, gaps, gaps, catalog.frame("LIMIT 0", scope=None).assign(on_front=True)
        )
    rows = _for_paper(stacked(tables), goals, sorted(baselines - {""}))
    return Listing(goals, [*report, *gaps], gaps, rows)


def _report(pareto: Pareto, its_panels: list[Panel]) -> Iterator[str]:
    """Give a workload's remarks, then the answer at each of its loads."""
    remarks = [*answers.remarks(pareto), *pareto.goal.cautions]
    marks = [SIMULATED] if pareto.workload.is_simulated else []
    yield f"{pareto.workload.title}: {' · '.join([*marks, *remarks])}"
    for panel in its_panels:
        cautions = f" ({'; '.join(panel.winner_cautions)})" if panel.winner_cautions else ""
        yield f"  {''.join(answers.answer(pareto, panel))}{cautions}"


def _for_paper(
    rows: pd.DataFrame, goals: dict[tuple[str, str], Goal], baselines: list[str]
) -> pd.DataFrame:
    metrics = [name + sd for goal in goals.values() for name in goal.metrics for sd in ("", "_sd")]
    columns = [*setting_columns(rows), *metrics, "repeats", "cost_vs_baseline_pct"]
    columns += ["baseline_within_sla", "can_win", "status"]
    caption = sla_caption((" / ".join(names), goal) for names, goal in goals.items())
    if baselines:
        caption.append(f"Baseline: {', '.join(baselines)}")
    best = "least_energy", "Each system's best setting, at the loads where it has one"
    return for_paper(rows, columns, caption, best)


def _check_baseline(catalog: Catalog, question: ParetoQuestion) -> None:
    if question.baseline:
        counts = matching(overview(catalog), question.filters.only("campaign", "workload"))
        if len(counts) and question.baseline not in set(counts.system):
            systems = ", ".join(sorted(set(counts.system)))
            raise UserError(f"--baseline {question.baseline!r}: the systems are {systems}.")


def drawing(
    catalog: Catalog,
    pareto: Pareto,
    its_panels: list[Panel],
    view: FrontsView,
    predicted: Sequence[tuple[Sweep, pd.DataFrame]] = (),
) -> Drawing:
    knobs = drawn_knobs(pareto.workload, pareto.knobs, view.size, view.shade)
    marks = Marks.of(pareto.points, *knobs)
    return Drawing(pareto, its_panels, colours(catalog), marks, view.log, predicted)


def pareto_result(
    catalog: Catalog, question: ParetoQuestion, view: FrontsView, every_point: bool
) -> Result:
    question = checked(catalog, question)
    listed = listing(catalog, question, every_point)
    if not listed.goals:
        raise UserError(" ".join(listed.gaps))
    rows, ((campaign, name), others) = listed.rows, first_among(catalog, list(listed.goals))
    filters = question.filters.replace(campaign=[campaign], workload=[name])
    [workload] = workloads(catalog, replace(question, filters=filters), question.loop)
    pareto = _fronts_of(workload, listed.goals[campaign, name], question)
    its_panels = panels(pareto)
    size, shade = drawn_knobs(workload, pareto.knobs, view.size, view.shade)
    pinned = question.pinned(workload, pareto.goal)
    pinned = replace(pinned, baseline=pareto.baseline.system, loop=workload.loop)
    parameters = pinned.parameters() | replace(view, size=size, shade=shade).parameters()
    remarks = [*answers.summary(pareto, its_panels), *others, *listed.gaps]
    own = rows[(rows.campaign == campaign) & (rows.workload == name)]
    return Result(
        "".join(answers.answer(pareto, its_panels[0])),
        [SIMULATED, *remarks] if workload.is_simulated else remarks,
        rows,
        dashboard_link(catalog.settings, "", parameters),
        lambda: drawing(catalog, pareto, its_panels, view).every_load(),
        listed.brief,
        own[own.least_energy].sort_values(["load", pareto.y]),
    )
