"""Why does one setting use less energy than another?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from jouletrace.api.compare import Compared, default_metrics
from jouletrace.api.questions import CompareQuestion, ExplainQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, marked
from jouletrace.api.sides import repeat_filters, setting_names, setting_pairing, workload_of
from jouletrace.api.workloads import checked
from jouletrace.layouts.compare.waterfall import waterfall_figure
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.paper_table import for_paper
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.compare import answers
from jouletrace.models.compare.comparison import Comparison, Strays
from jouletrace.models.compare.pairing import SINGLE, Pairing
from jouletrace.models.errors import UserError
from jouletrace.models.explain import story
from jouletrace.models.explain.causes import Causes, causes
from jouletrace.models.explain.prices import usage
from jouletrace.models.filters import NOT_SET
from jouletrace.models.frames import matching
from jouletrace.models.goals import Ranking
from jouletrace.models.labels import count
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.points import Pareto, compute
from jouletrace.models.repeats import is_suspect, per_setting
from jouletrace.models.runs import is_missing

COLUMNS = ("part", "energy_j")
_NO_ENERGY = "No energy was measured for one or both, so there are no joules to split into causes."


@dataclass(frozen=True, eq=False)
class Explained:
    """One setting, B, against another, A."""

    question: ExplainQuestion
    compared: Compared
    # The metric in joules that is split: the cost if it is one, else energy_j.
    energy: str

    @property
    def pairing(self) -> Pairing:
        return self.compared.comparison.pairings[0]

    @property
    def names(self) -> tuple[str, str]:
        return self.compared.comparison.names

    @property
    def is_itself(self) -> bool:
        a, b = self.pairing.runs
        return bool(a.setting.iloc[0] == b.setting.iloc[0])

    @property
    def traced_runs(self) -> dict[str, str]:
        """A run with a trace for each side that has one, by the side's name."""
        traced = (runs.run_id[runs.has_trace.astype(bool)] for runs in self.pairing.runs)
        return {n: ids.iloc[0] for n, ids in zip(self.names, traced, strict=True) if len(ids)}

    @cached_property
    def _means(self) -> pd.DataFrame:
        """A row for each side."""
        sides = [runs.assign(setting=side) for side, runs in enumerate(self.pairing.runs)]
        return per_setting(pd.concat(sides, ignore_index=True))

    @cached_property
    def usage(self) -> pd.DataFrame:
        return usage(self._means, self.pairing.workload.is_rate)

    @property
    def energy_j(self) -> tuple[float, float]:
        a, b = self._means[self.energy].astype(float)
        return a, b

    @cached_property
    def causes(self) -> Causes | None:
        """None unless both settings have an energy."""
        if any(map(is_missing, self.energy_j)):
            return None
        workload, sweeps = self.pairing.workload, []
        runs = matching(workload.runs, repeat_filters(self.question.filters, self.question.knob))
        # Two campaigns may be two machines, and so they are never fitted together.
        for campaign in dict.fromkeys(self._means.campaign):
            own = runs[(runs.campaign == campaign) & ~is_suspect(runs)]
            if len(own):
                settings = per_setting(own)
                energy_j = settings[self.energy].to_numpy(float)
                sweeps.append((usage(settings, workload.is_rate), energy_j))
        return causes(self.usage, self.energy_j, sweeps)

    @property
    def answer(self) -> list[str]:
        """The first sentence, in pieces of which every second is stressed."""
        if self.is_itself:
            return [f"{self.names[1]} is set against ", "itself", ", so nothing differs."]
        if not self.causes:
            comparison = self.compared.comparison
            return (
                answers.answer(comparison)
                if comparison.changes[comparison.leading_metric].pairs
                else [_NO_ENERGY]
            )
        change = self.compared.comparison.changes[self.energy]
        noun = "" if self.energy == "energy_j" else metric(self.energy).noun
        return story.energy_sentence(self.names, self.energy_j, change, noun)

    @property
    def reasons(self) -> list[str]:
        """The sentences that follow the first. Noise is given no causes."""
        if self.is_itself:
            return ["Name another run to set it against."]
        sentences = [story.measured_sentence(self.usage)]
        if self.causes:
            change = self.compared.comparison.changes[self.energy]
            if change.is_real or change.basis is None or self.pairing.length_factors:
                sentences.append(story.cause_sentence(self.causes, max(self.energy_j)))
        elif self.answer != [_NO_ENERGY]:
            sentences.append(_NO_ENERGY)
        return list(filter(None, sentences))

    @property
    def sentences(self) -> str:
        return " ".join(["".join(self.answer), *self.reasons])

    @property
    def remarks(self) -> list[str]:
        workload, goal = self.pairing.workload, self.pairing.goal
        loads = {workload.load_label(load) for load in self._means.load}
        found = [f"{workload.name} {loads.pop() if len(loads) == 1 else ''}".rstrip()]
        if self._means.system.nunique() == 1:
            found.append(self._means.system[0])
        for name, point in zip(self.names, self._means.to_dict("records"), strict=True):
            if goal.served_load(point) and not goal.meets_bounds(point):
                found.append(f"{name} {goal.miss_words(point)}, and so is not within the SLA")
        return list(dict.fromkeys([*found, *self.compared.remarks]))

    @property
    def method(self) -> list[str]:
        """Say which parts are measured and which rest on the fit, and what is missing."""
        if not self.causes:
            return []
        parts, prices, found = self.causes.parts, self.causes.prices, []
        for basis, words in (
            ("measured", "Measured"),
            ("priced", "Measured changes, priced by the fit"),
            ("fitted", "From the fit alone"),
        ):
            if names := [part.name for part in parts if part.basis == basis]:
                found.append(f"{words}: {', '.join(names)}.")
        if prices:
            found.append(
                f"The fit is over {count(prices.settings, 'setting')}, typically misses their "
                f"energy by {prices.error:.1%}, and finds {prices.static_w:,.1f} W of static power."
            )
            if self._means.campaign.nunique() > 1:
                found.append("It is one campaign’s, so a difference in hardware is unexplained.")
        return [*found, *self.causes.gaps]

    def report(self) -> Iterator[str]:
        yield self.sentences
        is_simulated = self.compared.comparison.is_simulated
        yield " · ".join([SIMULATED, *self.remarks] if is_simulated else self.remarks)
        yield from (f"  {line}" for line in [*story.side_by_side_lines(self.usage), *self.method])

    def rows(self) -> pd.DataFrame:
        if not self.causes:
            raise UserError(_NO_ENERGY)
        rows = pd.DataFrame([(p.name, p.energy_j) for p in self.causes.parts], columns=COLUMNS)
        caption = [f"The difference in energy of {self.names[1]} against {self.names[0]}, by cause"]
        return for_paper(marked(rows, self.compared.comparison.is_simulated), COLUMNS, caption)

    def figure(self) -> Figure | None:
        if not self.causes:
            return None
        label = metric(self.energy).title
        return waterfall_figure(self.names, self.energy_j, self.causes.parts, label)


def _as_comparison(question: ExplainQuestion) -> CompareQuestion:
    return CompareQuestion.of(vars(question))


def front_of(catalog: Catalog, question: ExplainQuestion, run_id: str) -> Pareto | None:
    """Judge the settings at a run's load, as Fronts does. None if they have no cost."""
    workload, load = (
        workload_of(catalog, _as_comparison(question), run_id),
        catalog.run(run_id)["load"],
    )
    if not question.cost and workload.default_cost[0] not in workload.metrics:
        return None
    filters = question.filters.replace(load=[NOT_SET if load is None else load])
    return compute(workload, question.goal(workload), filters, "setting", question.hide_suspect)


def baseline_run(pareto: Pareto | None) -> str | None:
    """Name a run of the baseline's best setting, or of its nearest miss."""
    if not pareto or not len(pareto.baseline.points):
        return None
    return str(Ranking(pareto.baseline.points, pareto.goal).best["example_run_id"])


def _in_joules(pairing: Pairing) -> tuple[Pairing, str]:
    """Choose the joules to split: the cost's, if it is an energy or another meter's power."""
    cost, workload = metric(pairing.goal.cost), pairing.workload
    if cost.unit == "J" and cost.extensive:
        return pairing, cost.name
    if cost.unit != "W" or cost.name == "power_w" or "time_s" not in workload.metrics:
        return pairing, "energy_j"
    name = f"{cost.label} × time_j".replace("+", "and")
    whole, a, b = (
        runs.assign(**{name: runs[cost.name] * runs.time_s})
        for runs in (workload.runs, *pairing.runs)
    )
    return replace(pairing, workload=replace(workload, runs=whole), runs=(a, b)), name


def explain(catalog: Catalog, question: ExplainQuestion, run_id: str) -> Explained:
    question = checked(catalog, question)
    against = question.against or baseline_run(front_of(catalog, question, run_id))
    if not against:
        raise UserError(
            f"No baseline, such as a system named default, has a run at the load of {run_id}. "
            "Name a run to set it against with --against."
        )
    asked = _as_comparison(question)
    pairing = setting_pairing(catalog, asked, against, run_id)
    pairing, energy = _in_joules(pairing)
    metrics = list(dict.fromkeys([energy, *default_metrics([pairing])]))
    names = setting_names(pairing)
    compared = Compared(asked, Comparison(SINGLE, names, [pairing], metrics, Strays()))
    return Explained(replace(question, against=against), compared, energy)


def explain_result(catalog: Catalog, question: ExplainQuestion, run_id: str) -> Result:
    explained = explain(catalog, question, run_id)
    rows, pairing, figure = explained.rows(), explained.pairing, explained.figure()
    assert figure
    pinned = explained.question.pinned(pairing.workload, pairing.goal)
    pinned = replace(pinned, filters=repeat_filters(pinned.filters, pinned.knob))
    remarks = [*explained.remarks, *story.side_by_side_lines(explained.usage), *explained.method]
    return Result(
        explained.sentences,
        [SIMULATED, *remarks] if explained.compared.comparison.is_simulated else remarks,
        rows,
        dashboard_link(catalog.settings, "compare", {"run": [run_id], **pinned.parameters()}),
        lambda: figure,
        COLUMNS,
    )
