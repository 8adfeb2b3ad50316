"""Which setting is best?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import pandas as pd

from jouletrace.api.questions import FrontsView, ParetoQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, stacked
from jouletrace.api.workloads import (
    checked,
    colours,
    overview,
    setting_columns,
    shown_first,
    workloads,
)
from jouletrace.layouts.paper_table import for_paper, sla_caption
from jouletrace.layouts.pareto.figure import Drawing
from jouletrace.layouts.pareto.marks import Marks, drawn_knobs
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.fit.sweeps import Sweep
from jouletrace.models.frames import matching
from jouletrace.models.pareto import answers
from jouletrace.models.pareto.best import Panel, panels
from jouletrace.models.pareto.points import Pareto, compute


@dataclass(frozen=True)
class Fronts:
    """The answer for every workload that has a point to show."""

    question: ParetoQuestion
    found: list[tuple[Pareto, list[Panel]]]
    # Why each of the other workloads has none.
    gaps: list[str]
    catalog: Catalog

    def require_any(self, *advice: str) -> None:
        if not self.found:
            raise UserError(" ".join([*self.gaps, *advice]))

    def report(self) -> Iterator[str]:
        """Give each workload's remarks, then the answer at each of its loads."""
        for pareto, its_panels in self.found:
            remarks = [*answers.remarks(pareto), *pareto.goal.cautions]
            marks = [SIMULATED] if pareto.workload.is_simulated else []
            yield f"{pareto.workload.title}: {' · '.join([*marks, *remarks])}"
            for panel in its_panels:
                cautions = f" ({'; '.join(panel.winner_cautions)})" if panel.winner_cautions else ""
                yield f"  {''.join(answers.answer(pareto, panel))}{cautions}"
        yield from self.gaps

    def rows(self, every_point: bool = True) -> pd.DataFrame:
        if not self.found:
            return self.catalog.frame("LIMIT 0").assign(on_front=True)
        table = stacked([answers.rows(*each) for each in self.found])
        table = table if every_point else table[table.on_front].reset_index(drop=True)
        return self._for_paper(table)

    def _for_paper(self, rows: pd.DataFrame) -> pd.DataFrame:
        paretos = [pareto for pareto, _ in self.found]
        metrics = [
            f"{name}{sd}" for each in paretos for name in each.goal.metrics for sd in ("", "_sd")
        ]
        columns = [*setting_columns(rows), *metrics, "repeats", "cost_vs_baseline_pct"]
        columns += ["baseline_within_sla", "can_win", "status"]
        caption = sla_caption((each.workload.title, each.goal) for each in paretos)
        if baselines := sorted({each.baseline.system or "" for each in paretos} - {""}):
            caption.append(f"Baseline: {', '.join(baselines)}")
        best = "least_energy", "Each system's best setting, at the loads where it has one"
        return for_paper(rows, columns, caption, best)

    def brief(self, rows: pd.DataFrame) -> list[str]:
        """List the columns of a short table."""
        metrics = [name for pareto, _ in self.found for name in pareto.goal.metrics]
        names = ["run_id", *setting_columns(rows), "time_s", "p99_us", "energy_j", *metrics]
        return list(dict.fromkeys([*names, "repeats", "cost_vs_baseline_pct", "status", "origin"]))


# A page asks twice: for its plot, and then for its tables.
_remembered = lru_cache(maxsize=2)(compute)


def fronts(
    catalog: Catalog, question: ParetoQuestion, every_goal: bool = False, for_rows: bool = False
) -> Fronts:
    """With `every_goal`, also rank each system's settings by performance, and by the product.

    Only `for_rows` do the points hold every metric.
    """
    question, found, gaps = checked(catalog, question), [], []
    _check_baseline(catalog, question)
    for workload in workloads(catalog, question, question.loop):
        try:
            goal = question.goal(workload)
        except UserError as error:
            gaps.append(str(error))
            continue
        chosen = question.filters, question.per, question.hide_suspect, question.baseline
        pareto = _remembered(workload, goal, *chosen, every_metric=for_rows)
        if len(pareto.points):
            found.append((pareto, panels(pareto, every_goal)))
        else:
            gaps.append(
                f"{workload.title} has no point to plot: {' · '.join(answers.remarks(pareto))}."
            )
    if question.cost and gaps and not found:
        raise UserError(" ".join(gaps))
    return Fronts(
        question, found, gaps if gaps or found else ["No run passes these filters."], catalog
    )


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
    answered = fronts(catalog, question, for_rows=True)
    answered.require_any()
    rows = answered.rows(every_point)
    first, others = shown_first(catalog, [pareto.workload for pareto, _ in answered.found])
    pareto, its_panels = answered.found[first]
    workload = pareto.workload
    size, shade = drawn_knobs(workload, pareto.knobs, view.size, view.shade)
    pinned = answered.question.pinned(workload, pareto.goal)
    pinned = replace(pinned, baseline=pareto.baseline.system, loop=workload.loop)
    parameters = pinned.parameters() | replace(view, size=size, shade=shade).parameters()
    remarks = [*answers.summary(pareto, its_panels), *others, *answered.gaps]
    own = rows[(rows.campaign == workload.campaign) & (rows.workload == workload.name)]
    return Result(
        "".join(answers.answer(pareto, its_panels[0])),
        [SIMULATED, *remarks] if workload.is_simulated else remarks,
        rows,
        dashboard_link(catalog.settings, "", parameters),
        lambda: drawing(catalog, pareto, its_panels, view).every_load(),
        answered.brief(rows),
        own[own.least_energy].sort_values(["load", pareto.y]),
    )
