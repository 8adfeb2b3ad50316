"""What moves with what?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import pandas as pd

from jouletrace.api.options import option
from jouletrace.api.questions import GoalQuestion
from jouletrace.api.workloads import checked, colours, shown_first, workloads
from jouletrace.layouts.explore.heatmap import heat_figure
from jouletrace.layouts.explore.lines import lines_figure
from jouletrace.layouts.explore.parallel import parallel_figure
from jouletrace.layouts.explore.scatter import scatter_figure
from jouletrace.layouts.explore.variance import variance_figure
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.paper_table import for_paper, telling_columns
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.explore import answers, presets
from jouletrace.models.explore.cube import Camera
from jouletrace.models.explore.fields import noun
from jouletrace.models.explore.heatmap import HeatMap, HeatQuery, heat_map
from jouletrace.models.explore.lines import Lines, LinesQuery, Through, lines
from jouletrace.models.explore.menus import NONE, PLOTS, Menus
from jouletrace.models.explore.parallel import parallel
from jouletrace.models.explore.plot import Plot, remarks, table
from jouletrace.models.explore.scatter import Scatter, ScatterQuery, scatter
from jouletrace.models.explore.scope import Scope, narrow
from jouletrace.models.explore.trends import scatter_answer
from jouletrace.models.explore.variance import (
    Variance,
    variance,
    variance_answer,
    variance_remarks,
    variance_table,
)
from jouletrace.models.goals import Goal
from jouletrace.models.metrics import metric
from jouletrace.models.parsing import between
from jouletrace.models.runs import UNSPECIFIED
from jouletrace.models.workloads import Workload


@dataclass(frozen=True, kw_only=True)
class ExploreQuestion(GoalQuestion):
    """What moves with what? A field that is left out takes a default that suits the workload."""

    plot: str = option("The kind of plot.", default="scatter", choices=tuple(PLOTS))
    x: str = option("The field that runs across.")
    y: str = option("The field that runs up.")
    z: str | None = option("The field on a third axis.")
    turn: float = option("The camera's turn.", between(-180, 180, "degrees"), Camera.turn_deg)
    tilt: float = option("The camera's tilt.", between(0, 90, "degrees"), Camera.tilt_deg)
    metric: tuple[str, ...] = option("A metric for lines or parallel coordinates.", default=())
    variance_of: str = option("The metric whose variance is split among the knobs.")
    colour: str = option("The field that colours dots or cells.")
    size: str | None = option("The field that sizes the dots.")
    facet: str | None = option("The field whose values get a panel each.")
    log: tuple[str, ...] = option("A role whose scale is logarithmic.", default=())
    per: str = option("A dot per setting, or per run.", default="setting")
    versus: str | None = option("The system to divide a heat map by.")
    best: str | None = option("Whether the best cell is the lowest or the highest.")
    lines: str = option("What the lines pass through.")
    hide_suspect: bool = option("Leave suspect runs out.", default=False)
    hide_violators: bool = option("Leave out points over the SLA.", default=False)
    same_axes: bool = option("Give all panels one range.", default=False)

    def goal(self, workload: Workload) -> Goal:
        """Runs with no cost of any kind can still be plotted, and ranked by another metric."""
        if self.cost or workload.default_cost[0] in workload.metrics:
            return super().goal(workload)
        if not workload.metrics:
            raise UserError("These runs have no measurement to plot. Choose another workload.")
        cost = [*workload.latencies, *workload.metrics][0]
        goal = workload.goal(cost, self.sla, self.sla_us)
        caution = f"no energy was measured, so settings are ranked by {noun(cost)}"
        # Explore takes the most of a stand-in of which more is better.
        others = [words for words in goal.cautions if "more is better" not in words]
        return replace(goal, cautions=(caution, *others))


@dataclass(frozen=True)
class Explored:
    plot: Plot | Variance
    _answer: Callable[[Any], answers.Answer]
    # Takes the print size, if the figure is for print.
    draw: Callable[[str | None], Figure]

    def headline(self) -> tuple[list[str], list[str]]:
        """Give the answer in pieces, every second one to be stressed, and the remarks under it."""
        plot, answer = self.plot, self._answer(self.plot)
        cautions = [*plot.scope.goal.cautions, *answer.cautions]
        for lengths in list(plot.scope.workload.uneven_lengths.values())[:1]:
            if not any(lengths in caution for caution in cautions):
                cautions.append(f"{lengths}, so their totals are not comparable")
        found = variance_remarks(plot) if isinstance(plot, Variance) else remarks(plot)
        found = [*answer.evidence, *found]
        return answer.pieces, [f"Caution: {'; '.join(cautions)}", *found] if cautions else found

    def rows(self) -> pd.DataFrame:
        rows = variance_table(self.plot) if isinstance(self.plot, Variance) else table(self.plot)
        return for_paper(rows, telling_columns(rows), self.plot.scope.goal.sla_phrases)

    def caption(self) -> list[str]:
        """Say what a saved figure is of, and by which goal its marks were judged."""
        scope, versus = self.plot.scope, getattr(getattr(self.plot, "query", None), "versus", None)
        baseline = [f"Baseline: {versus}"] if versus else []
        subject = [] if scope.workload.name == UNSPECIFIED else [scope.workload.name]
        return [*subject, *scope.goal.sla_phrases, *baseline]


def explore(catalog: Catalog, question: ExploreQuestion) -> Explored:
    """Answer for one workload: of several that pass the filters, the one that a page opens on."""
    question = checked(catalog, question)
    if not (found := list(workloads(catalog, question))):
        raise UserError("No run passes these filters.")
    workload = found[shown_first(catalog, found)[0]]
    goal = question.goal(workload)
    settled: dict[str, Any] = {
        menu.name: None if menu.value == NONE and menu.name != "versus" else menu.value
        for menu in Menus(workload, goal, question.parameters())
    }
    asked = replace(question, **settled)
    scope = narrow(workload, goal, asked.filters, asked.hide_suspect, asked.hide_violators)
    scope = replace(scope, is_most_best=not asked.cost and metric(goal.cost).better == "higher")
    explored = _plotted(catalog, scope, asked)
    if isinstance(explored.plot, Plot):
        panels = len(explored.plot.panels)
        what = f"This view has {panels} panels. Choose fewer loads or metrics, or another facet"
        catalog.settings.limit("max_panels").check(panels, what)
    return explored


def _plotted(catalog: Catalog, scope: Scope, asked: ExploreQuestion) -> Explored:
    hues = colours(catalog)
    if asked.plot == "scatter":
        dots = _scatter(scope, asked)
        return Explored(dots, scatter_answer, partial(scatter_figure, dots, hues))
    if asked.plot == "heatmap":
        cells = _heat_map(catalog, scope, asked)
        return Explored(cells, answers.heat_answer, partial(heat_figure, cells))
    if asked.plot == "parallel":
        axes = parallel(scope, asked.metric)
        return Explored(
            axes, lambda _: answers.best_answer(scope), partial(parallel_figure, axes, hues)
        )
    if asked.plot == "variance":
        bars = variance(scope, asked.variance_of)
        return Explored(bars, variance_answer, partial(variance_figure, bars))
    curves = _lines(scope, asked)
    return Explored(curves, answers.lines_answer, partial(lines_figure, curves, hues))


def _scatter(scope: Scope, asked: ExploreQuestion) -> Scatter:
    roles = asked.x, asked.y, asked.z, asked.size, asked.colour, asked.facet
    options = frozenset(asked.log), asked.per == "run", asked.same_axes
    return scatter(scope, ScatterQuery(*roles, *options, Camera(asked.turn, asked.tilt)))


def _heat_map(catalog: Catalog, scope: Scope, asked: ExploreQuestion) -> HeatMap:
    roles = asked.colour, asked.x, asked.y, asked.facet, asked.versus
    query = HeatQuery(*roles, asked.best == "highest", "colour" in asked.log)
    return heat_map(scope, query, catalog.settings.limit("max_grid_cells"))


def _lines(scope: Scope, asked: ExploreQuestion) -> Lines:
    x = "load" if asked.plot == "load" else asked.x
    options = asked.facet, frozenset(asked.log), asked.same_axes
    return lines(scope, LinesQuery(x, asked.metric, cast(Through, asked.lines), *options))


def preset_links(catalog: Catalog) -> list[tuple[presets.Preset, presets.Parameters | None]]:
    """Pair each preset with its link in this store, or with None if the store lacks its runs."""
    counted = ", ".join(f"count({name}) AS {name}" for name in presets.COUNTERS)
    contents = catalog.query(
        f"""SELECT campaign, workload, system, load, power_cap_w, count(*) AS runs, {counted}
           FROM runs WHERE status <> 'failed' GROUP BY ALL"""
    ).to_pandas()
    return [(preset, presets.parameters(preset, contents)) for preset in presets.PRESETS]
