"""The questions that pages, commands and notebooks ask. The commands' help is made from these,
so nothing here may import a library that is slow to load.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from jouletrace.api.options import Option, Question, option
from jouletrace.models import parsing
from jouletrace.models.bounds import Bound
from jouletrace.models.compare.gates import Gate
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, Filters
from jouletrace.models.fit import DEFAULT_MODEL, MODELS
from jouletrace.models.knobs import KNOBS
from jouletrace.models.labels import listed, plain
from jouletrace.models.plan import DEFAULT_HEADROOM_PCT
from jouletrace.models.tuner import options as tuning

if TYPE_CHECKING:
    from jouletrace.models.goals import Goal
    from jouletrace.models.workloads import Workload


def _filter(name: str, help: str) -> Option:
    return Option(help, parsing.filter_value(name), (), name=name)


FILTER_OPTIONS = (
    *(_filter(name, f"Only this {name}.") for name in ("campaign", "workload", "system")),
    _filter("load", "Only this load: requests/s, or message bytes."),
    *(
        _filter(
            knob.name, f"{knob.label}: {listed([f'a value in {knob.unit}', *knob.modes], 'or')}."
        )
        for knob in KNOBS
    ),
    Option(
        "Only runs with this value in any knob or column.",
        parsing.column_and_value,
        (),
        "COLUMN=VALUE",
        write=lambda pair: f"{pair[0]}={plain(pair[1])}",
        name="where",
    ),
)


@dataclass(frozen=True, kw_only=True)
class RunsQuestion(Question):
    """Which runs pass these filters?"""

    filters: Filters = field(default_factory=Filters)

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {entry.name: entry for entry in FILTER_OPTIONS} | super().options()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        allowed = {name: _as_list(values.get(name)) for name in FILTER_NAMES}
        for column, value in values.get("where", ()):
            allowed.setdefault(column, []).append(value)
        return super().of({**values, "filters": Filters(**allowed)})

    def values(self) -> dict[str, Any]:
        others = self.filters.without(*FILTER_NAMES).active()
        where = [(column, value) for column, values in others.items() for value in values]
        named = {name: self.filters[name] for name in FILTER_NAMES}
        return named | {"where": where} | super().values()


def _as_list(chosen: Any) -> list[str | float]:
    """A page's menu may allow one value, where a flag allows many."""
    return [] if chosen is None else [*chosen] if isinstance(chosen, list | tuple) else [chosen]


@dataclass(frozen=True, kw_only=True)
class GoalQuestion(RunsQuestion):
    """What every question about the best setting has."""

    knob: tuple[str, ...] = option(
        "Treat this column as part of the setting.", default=(), metavar="COLUMN"
    )
    cost: str | None = option(
        "What to minimise: a metric, or a sum such as energy_j+dram_energy_j. By default energy, "
        "or power where runs have no energy or differ in length.",
        metavar="METRIC",
    )
    sla: tuple[Bound, ...] = option(
        "A bound on any metric, with <= or >=. It takes the place of the default bound on p99.",
        Bound.parse,
        (),
        metavar="METRIC<=N",
        separator=r"\s*[,;]\s*(?=[^\d\s])",
    )
    sla_us: float | None = option("The highest p99 allowed, or off. Default: 500.", parsing.sla_us)

    def goal(self, workload: "Workload") -> "Goal":
        return workload.goal(self.cost, self.sla, self.sla_us, self.filters)

    def pinned(self, workload: "Workload", goal: "Goal") -> Self:
        """Write out the defaults that the store decided, so that a link keeps its meaning."""
        filters = self.filters.replace(campaign=[workload.campaign], workload=[workload.name])
        sla_us = workload.sla_us(self.sla, self.sla_us)
        return replace(self, filters=filters, cost=goal.cost, sla_us=sla_us)


@dataclass(frozen=True, kw_only=True)
class ParetoQuestion(GoalQuestion):
    """Which setting is best?"""

    per: Literal["setting", "run"] = option(
        "A point per setting (means), or per run.", default="setting", choices=("setting", "run")
    )
    baseline: str | None = option("The system to compare with.")
    hide_suspect: bool = option("Leave suspect runs out.", default=False)
    loop: Literal["open", "closed"] | None = option(
        "open plots latency, closed plots time. By default, from the data.",
        choices=("open", "closed"),
    )


def _display_name(text: str) -> str:
    if not re.fullmatch(r"\s*\S.*=\s*\S.*", text, re.DOTALL):
        raise ValueError("expected SYSTEM=TEXT, such as linux_tuned=Tuned Linux")
    return text


@dataclass(frozen=True, kw_only=True)
class ExportQuestion(Question):
    """How a saved figure or table is to look."""

    size: str = option("7 in wide, or 3.5 in.", default="page", choices=("page", "column"))
    name: tuple[str, ...] = option(
        "What to call a system, in a figure or a table.", _display_name, (), metavar="SYSTEM=TEXT"
    )
    fronts_only: bool = option("Leave out the points behind the fronts.", default=False)
    shared_axes: bool = option("Give one range to panels of one quantity.", default=False)
    panel_labels: bool = option("Label the panels (a), (b) and so on.", default=False)


@dataclass(frozen=True, kw_only=True)
class FrontsView(Question):
    """How the fronts are drawn."""

    size: str | None = option("The knob that sizes the dots.")
    shade: str | None = option("The knob that shades the dots.")
    log: bool = option("Use log axes.", default=False)


@dataclass(frozen=True, kw_only=True)
class CompareQuestion(GoalQuestion):
    """Is the difference between two values of a column real?"""

    by: str | None = option(
        "The column whose values A and B are compared: campaign, system, a knob or one of your "
        "own. With run_id, the settings of two runs.",
        metavar="COLUMN",
    )
    a: str = ""
    b: str = ""
    metric: tuple[str, ...] = option(
        "A metric to compare. By default the cost, and the latency or time.",
        default=(),
        metavar="METRIC",
    )
    fail_if: tuple[Gate, ...] = option(
        "Exit with 1 if a change is real and past this bound, as in 'energy_j>+2%', or if that "
        "cannot be tested.",
        Gate.parse,
        (),
        metavar="METRIC>+N%",
    )
    hide_suspect: bool = option("Leave suspect runs out.", default=False)


@dataclass(frozen=True, kw_only=True)
class ExplainQuestion(GoalQuestion):
    """Why does one setting use less energy than another?"""

    against: str | None = option(
        "A run of the other setting. By default, the baseline's best at the same load.",
        metavar="RUN_ID",
    )
    hide_suspect: bool = option("Leave suspect runs out.", default=False)


@dataclass(frozen=True, kw_only=True)
class FitQuestion(GoalQuestion):
    """How do time and energy scale with the delay and the frequency?"""

    model: tuple[str, ...] = option(
        "Default: all four; with --predict or --best, corrected.", default=(), choices=MODELS
    )
    predict: str | None = option(
        "Predict this table's rows of itr_us and dvfs_ghz, and of load with --across-loads.",
        metavar="FILE",
    )
    across_loads: bool = option(
        "Fit one model to all loads, to predict loads that were not measured.", default=False
    )
    validate: bool = option("Add rows for the cross-validated errors.", default=False)
    best: bool = option("Print the best measured and the best untried setting.", default=False)
    hide_suspect: bool = option("Leave suspect runs out.", default=False)

    @property
    def models(self) -> list[str]:
        default = [DEFAULT_MODEL] if self.predict or self.best else MODELS
        return list(dict.fromkeys(self.model or default))

    @staticmethod
    def default_cost(workload: "Workload") -> str:
        """A closed loop's is energy × time, as in the paper that the model comes from."""
        cost = workload.default_cost[0]
        has_product = cost == "energy_j" and "edp_js" in workload.metrics
        return "edp_js" if has_product and workload.loop == "closed" else cost

    def goal(self, workload: "Workload") -> "Goal":
        default = self.default_cost(workload)
        if not self.cost and default not in workload.metrics:
            raise UserError(f"The runs of {workload.title} have no energy and no power.")
        is_product = not self.cost and default == "edp_js"
        return GoalQuestion.goal(replace(self, cost=default) if is_product else self, workload)


@dataclass(frozen=True, kw_only=True)
class TuneQuestion(GoalQuestion):
    """How few trials find the best setting?"""

    objective: Literal["energy", "edp", "latency"] | None = option(
        "In place of --cost: energy, edp (energy × time) or latency. "
        "Default: energy for open loops; edp, with no SLA, for closed ones.",
        parsing.one_of(tuning.OBJECTIVES),
    )
    # These two have no default here, since a sweep file may give them.
    trials: int | None = option(
        f"How many to run. Default: {tuning.DEFAULT_TRIALS}.", parsing.whole(1, 10**9)
    )
    seed: int | None = option(
        "The same seed gives the same trials.", parsing.whole(0, tuning.MOST_SEED)
    )
    penalty: bool = option("Fold the SLA into the cost, as the paper does.", default=False)
    noisy: bool = option("A trial returns one repeat, not their mean.", default=False)
    prior: Literal["model", "quadratic"] = option(
        "What to assume at first: model (α/β), or quadratic.",
        parsing.one_of(tuning.PRIORS),
        "model",
    )

    def __post_init__(self) -> None:
        if self.objective and self.cost:
            raise UserError("Give an objective or a cost, not both: each says what to minimise.")

    @property
    def search(self) -> tuning.SearchOptions:
        trials = self.trials or tuning.DEFAULT_TRIALS
        return tuning.SearchOptions(trials, self.seed or 0, self.noisy, self.prior, self.penalty)

    def goal(self, workload: "Workload") -> "Goal":
        return tuning.tuning_goal(workload, self.objective, self.cost, self.sla, self.sla_us)

    def pinned(self, workload: "Workload", goal: "Goal") -> Self:
        sla_us = tuning.tuning_sla_us(workload, self.cost, self.sla, self.sla_us)
        search = self.search
        settled = replace(
            self, objective=None, sla_us=sla_us, trials=search.trials, seed=search.seed
        )
        return GoalQuestion.pinned(settled, workload, goal)


@dataclass(frozen=True, kw_only=True)
class PlanQuestion(GoalQuestion):
    """What should run all day, and what does it save?"""

    load_curve: str | None = option(
        "One server's load through a day or a week: a table with a load column and either hours "
        "or a time per row, or a Prometheus range query's answer.",
        metavar="FILE",
    )
    column: str | None = option("The curve's column or series, if it has several.")
    time_format: str | None = option("How its times are written, such as '%d/%m/%Y %H:%M'.")
    baseline: str | None = option("The stock system to compare with.")
    measured_only: bool = option(
        "Use no model: a load that was not measured takes the next higher one's figures.",
        default=False,
    )
    headroom_pct: float | None = option(
        "Each setting must also hold a load this much higher. "
        f"Default: {DEFAULT_HEADROOM_PCT:g}, or 0 with --measured-only.",
        parsing.between(0, 1000),
        metavar="N",
    )
    servers: int = option(
        "How many servers each have this load.", parsing.whole(1, 10**9), 1, metavar="N"
    )
    price_per_kwh: float | None = option(
        "The price of electricity, in any currency.", parsing.between(0, 10**6), metavar="X"
    )
    co2_g_per_kwh: float | None = option(
        "The grid's grams of CO₂ for a kWh.", parsing.between(0, 10**4), metavar="X"
    )
    hide_suspect: bool = option("Leave suspect runs out.", default=False)

    @property
    def settled_headroom_pct(self) -> float:
        """Measurements cannot see just above a load, so any headroom would take the next one's."""
        default = 0 if self.measured_only else DEFAULT_HEADROOM_PCT
        return default if self.headroom_pct is None else self.headroom_pct


def _seconds(help: str) -> Any:
    return option(help, parsing.seconds_to_ns, write=parsing.ns_to_seconds)


@dataclass(frozen=True, kw_only=True)
class TimelineQuestion(Question):
    """What happened in this window of some traces? Its times are held in nanoseconds."""

    from_s: int | None = _seconds("The window's start, included.")
    to_s: int | None = _seconds("The window's end, left out.")
    buckets: int | None = option(
        "The most buckets to cut it into. Default: 600.", parsing.whole(1, 10**9)
    )
    cpu: tuple[int, ...] = option("Only this core.", parsing.whole(0, 10**6), ())
    raw: bool = option("Give every event, not buckets.", default=False)
