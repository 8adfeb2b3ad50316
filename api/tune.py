"""How few trials would have found the best setting?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from jouletrace.api.questions import TuneQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, stacked
from jouletrace.api.workloads import checked, shown_first, workloads
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.paper_table import for_paper, sla_caption
from jouletrace.layouts.printing import with_caption
from jouletrace.layouts.tune.trial_map import map_cells, trial_map
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.frames import matching
from jouletrace.models.knobs import knobs_among, with_modes
from jouletrace.models.metrics import metric
from jouletrace.models.tuner import answers
from jouletrace.models.tuner.landscape import Landscape, landscapes
from jouletrace.models.tuner.replay import Replay, replay


@dataclass(frozen=True)
class Replays:
    """A search of each load and system that passes the filters. There is at least one."""

    question: TuneQuestion
    landscapes: list[Landscape]
    # Why each workload that has no such goal was passed over.
    gaps: list[str]

    @cached_property
    def found(self) -> list[Replay]:
        return [replay(landscape, self.question.search) for landscape in self.landscapes]

    def remarks(self, landscape: Landscape) -> list[str]:
        """List what stands under a replay's answer."""
        workload, goal, asked = landscape.workload, landscape.goal, self.question
        found = [f"{landscape.title}: {goal.words}", *answers.cautions(landscape)]
        if workload.loop == "closed" and goal.cost == "edp_js":
            usual = workload.goal(None, asked.sla, asked.sla_us)
            found.append(answers.other_goal_words(landscape, usual))
        return [*found, *answers.remarks(landscape)]

    def report(self) -> Iterator[str]:
        for each in self.found:
            workload = each.landscape.workload
            aim, *remarks = self.remarks(each.landscape)
            mark = f" ({SIMULATED})" if workload.is_simulated else ""
            yield f"{workload.campaign} / {aim}{mark}"
            yield f"  {' '.join(answers.answer(each))}"
            yield f"  {' · '.join(remarks)}"
        yield from self.gaps

    def rows(self) -> pd.DataFrame:
        rows = stacked([each.rows() for each in self.found])
        caption = sla_caption((each.workload.title, each.goal) for each in self.landscapes)
        caption.append("The excess is that of the best setting so far, over the true best")
        return for_paper(rows, ["workload", "load", "system", *self.brief(rows)], caption)

    def brief(self, rows: pd.DataFrame) -> list[str]:
        """List the columns of a short table."""
        searched = {name for each in self.landscapes for name in each.knobs}
        knobs = [name for name in knobs_among(rows.columns) if name in searched]
        metrics = [name for each in self.landscapes for name in each.goal.metrics]
        modes = [name for name in with_modes(knobs) if name not in knobs]

        def varying(*names: str) -> list[str]:
            return [name for name in names if rows[name].nunique(dropna=False) > 1]

        names = [*varying("campaign", "workload", "load", "system"), "trial", *varying(*modes)]
        names += [*knobs, "time_s", "p99_us", "energy_j", *metrics, "meets_sla"]
        names += varying("served_load", "status")
        return list(dict.fromkeys([*names, "excess_pct", "random_excess_pct", "origin"]))


def replays(catalog: Catalog, question: TuneQuestion) -> Replays:
    question, trials = checked(catalog, question), question.search.trials
    catalog.settings.limit("max_tuner_trials").check(trials, f"{trials:,} trials are too many")
    found: list[Landscape] = []
    gaps, reasons = [], []
    for workload in workloads(catalog, question):
        try:
            goal = question.goal(workload)
        except UserError as error:
            gaps.append(str(error))
            continue
        found += landscapes(workload, goal, question.filters)
        if len(runs := matching(workload.runs, question.filters)):
            reasons.append(
                "A search takes two or more settings of one system at one load."
                if runs[goal.cost].notna().any()
                else f"These runs have no {metric(goal.cost).noun}."
            )
    if not found:
        why = dict.fromkeys([*gaps, *reasons]) or ["No usable run passes the filters."]
        raise UserError(" ".join(["No sweep matches.", *why]))
    return Replays(question, found, gaps)


def draw(catalog: Catalog, result: Replay) -> Figure:
    cells = map_cells(result.landscape)
    catalog.settings.limit("max_grid_cells").check(
        cells, f"The map of this sweep would have {cells:,} cells"
    )
    landscape = result.landscape
    load = landscape.workload.load_label(landscape.load)
    subject = [f"{landscape.workload.name} {load}".rstrip(), landscape.system]
    return with_caption(trial_map(result), [*subject, *landscape.goal.sla_phrases])


def tune_result(catalog: Catalog, question: TuneQuestion) -> Result:
    answered = replays(catalog, question)
    first, _ = shown_first(catalog, [each.workload for each in answered.landscapes])
    workload = answered.landscapes[first].workload
    own = [each for each in answered.found if each.landscape.workload is workload]
    shown = max(own, key=lambda each: each.landscape.size)
    landscape, rows = shown.landscape, answered.rows()
    pinned = answered.question.pinned(workload, landscape.goal)
    loads = [] if landscape.load is None else [landscape.load]
    pinned = replace(pinned, filters=pinned.filters.replace(load=loads, system=[landscape.system]))
    remarks = [*answered.remarks(landscape), *answered.gaps]
    if len(answered.found) > 1:
        remarks.append(f"the rows hold all {len(answered.found)} sweeps that match")
    return Result(
        " ".join(answers.answer(shown)),
        [SIMULATED, *remarks] if workload.is_simulated else remarks,
        rows,
        dashboard_link(catalog.settings, "tune", pinned.parameters()),
        lambda: draw(catalog, shown),
        answered.brief(rows),
    )
