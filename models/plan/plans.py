"""A plan: what the stock system, the best single setting and a schedule use through a year."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters, column_named
from jouletrace.models.fit.loads.families import per_second
from jouletrace.models.fit.loads.fitting import Fitter
from jouletrace.models.frames import matching
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import is_knob, with_modes
from jouletrace.models.labels import listed
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.points import default_baseline
from jouletrace.models.plan.curves import LoadCurve
from jouletrace.models.plan.outlook import Outlook
from jouletrace.models.plan.saved import PlanFile, Setting, Step
from jouletrace.models.plan.strategies import NO_SETTING, Choices
from jouletrace.models.repeats import has_simulated, is_suspect
from jouletrace.models.runs import is_missing
from jouletrace.models.units import words_of
from jouletrace.models.workloads import Workload

DAYS_A_YEAR = 365
YEARLY = ("kwh_per_year", "money_per_year", "co2_kg_per_year")


@dataclass(frozen=True)
class Fleet:
    servers: int = 1
    price_per_kwh: float | None = None
    co2_g_per_kwh: float | None = None


@dataclass(frozen=True)
class Request:
    """What a plan is made for, besides its goal."""

    curve: LoadCurve
    filters: Filters
    baseline: str | None
    headroom_pct: float
    hide_suspect: bool
    fleet: Fleet
    # None to use measurements alone.
    fitter: Fitter | None


@dataclass(frozen=True, eq=False)
class Plan:
    workload: Workload
    # As it was asked. The choices minimise its cost's rate.
    goal: Goal
    request: Request
    tuned: Choices
    # None if there is no baseline, or it has no runs with a load.
    stock: Choices | None
    # The metric whose watts are summed, and their column. None if the runs give no watts.
    meter: str | None
    watts: str | None
    # The other systems that could have been planned.
    others: list[str]

    @property
    def is_simulated(self) -> bool:
        return any(has_simulated(each.outlook.runs) for each in (self.tuned, self.stock) if each)

    def choices(self, strategy: str) -> Choices:
        return self.stock if strategy == "baseline" and self.stock else self.tuned

    @cached_property
    def parts(self) -> dict[str, pd.DataFrame]:
        """For each strategy, a row for each level of the curve."""
        chosen = {"baseline": self.stock.stock()} if self.stock else {}
        chosen |= {"static": self.tuned.static(), "schedule": self.tuned.schedule()}
        return {name: self._priced(self.choices(name).rows(own)) for name, own in chosen.items()}

    def _priced(self, rows: pd.DataFrame) -> pd.DataFrame:
        fleet, ends = self.request.fleet, ("", "_low", "_high")
        watts = {f"power_w{end}": rows[self.watts + end] if self.watts else np.nan for end in ends}
        kwh = watts["power_w"] * rows.hours * DAYS_A_YEAR / 1000 * fleet.servers
        return rows.assign(
            **watts,
            cost=rows[self.tuned.outlook.goal.cost] * rows.hours,
            kwh_per_year=kwh,
            money_per_year=kwh * (np.nan if fleet.price_per_kwh is None else fleet.price_per_kwh),
            co2_kg_per_year=kwh
            * (np.nan if fleet.co2_g_per_kwh is None else fleet.co2_g_per_kwh / 1000),
        )

    @cached_property
    def is_counted(self) -> pd.Series:
        """The levels that totals cover: those at which the schedule and stock both have figures.

        If stock has them for under half of the schedule's hours, it gets no total instead.
        """
        schedule = self.parts["schedule"]
        held = schedule.cost.notna()
        both = held & self.parts.get("baseline", schedule).cost.notna()
        return both if 2 * schedule.hours[both].sum() >= schedule.hours[held].sum() else held

    @cached_property
    def totals(self) -> pd.DataFrame:
        """Each strategy's yearly figures and daily `cost` over the counted levels, or NaN."""
        names = [*YEARLY, "cost"]
        sums = {
            name: rows.loc[self.is_counted, names].sum(skipna=False, min_count=1)
            for name, rows in self.parts.items()
        }
        return pd.DataFrame(sums).T

    def rows(self) -> pd.DataFrame:
        outlook = self.tuned.outlook
        bounded = [bound.metric for bound in self.goal.bounds]
        metrics = list(dict.fromkeys(["p99_us", "power_w", *bounded]))
        intervals = [f"{name}_{end}" for name in metrics for end in ("low", "high")]
        rows = pd.concat([own.assign(strategy=name) for name, own in self.parts.items()])
        rows = rows.assign(
            campaign=self.workload.campaign,
            workload=self.workload.name,
            servers=self.request.fleet.servers,
            power_metric=self.meter,
            origin="simulated" if self.is_simulated else min(outlook.runs.origin),
        )
        # Meeting the other bounds says nothing of one that no run measured.
        for name in ("within_sla", "has_headroom") if self.goal.untested else ():
            rows[name] = rows[name].mask(rows[name].fillna(False))
        columns = ["strategy", "load", "system", *outlook.fields, "hours", *metrics, "is_measured"]
        columns += [*YEARLY, "basis", "measured_at_load", "within_sla", "has_headroom", *intervals]
        columns += ["servers", "power_metric", "campaign", "workload", "origin"]
        return rows.reindex(columns=columns).reset_index(drop=True)

    def setting(self, strategy: str, choice: int) -> Setting:
        return self.choices(strategy).outlook.knob_values[choice]

    @cached_property
    def steps(self) -> dict[str, list[tuple[Step, pd.DataFrame]]]:
        """Neighbouring levels that have one setting, joined. Each comes with its levels' rows."""
        return {strategy: list(self._steps(strategy)) for strategy in ("static", "schedule")}

    def _steps(self, strategy: str) -> Iterator[tuple[Step, pd.DataFrame]]:
        rows, from_load = self.parts[strategy], 0.0
        for choice, members in groupby(rows.index, lambda at: rows.choice[at]):
            own = rows.loc[list(members)]
            top = own.iloc[-1]
            if choice != NO_SETTING and top.load > 0:
                figures = {name: top.get(name) for name in ("p99_us", "power_w")}
                step = Step(
                    from_load=from_load,
                    up_to_load=top.load,
                    setting=self.setting(strategy, choice),
                    basis=None if top.basis == "unknown" else top.basis,
                    run_id=self.choices(strategy).outlook.run_id(choice, top.load),
                    **{
                        name: None if is_missing(v) else float(f"{v:.6g}")
                        for name, v in figures.items()
                    },
                )
                yield step, own
            from_load = top.load

    def saved(self, hardware: dict[str, list[str]]) -> PlanFile:
        runs, stock = self.tuned.outlook.runs, self.parts.get("baseline")
        requests = runs.requests.fillna(runs.achieved_rps * runs.time_s)
        packets = (runs.rx_packets / requests)[(requests > 0) & (runs.rx_packets > 0)].median()
        return PlanFile(
            campaign=self.workload.campaign,
            workload=self.workload.name,
            system=self.tuned.outlook.system,
            is_simulated=self.is_simulated,
            sla=[str(bound) for bound in (*self.goal.bounds, *self.goal.untested)],
            headroom_pct=self.request.headroom_pct,
            packets_per_request=None if is_missing(packets) else float(f"{packets:.4g}"),
            hardware=hardware,
            stock=None if stock is None else self.setting("baseline", stock.choice.iloc[0]),
            static=next((step for step, _ in self.steps["static"]), None),
            schedule=[step for step, _ in self.steps["schedule"]],
        )


def why_no_plan(workload: Workload) -> str | None:
    if not workload.is_rate:
        return f"{workload.title} is a closed loop, which has no request rate to plan for."
    if not (workload.runs.load > 0).any():
        return (
            f"The runs of {workload.title} have no load. Import them with a load column or --names."
        )
    return None


def _stock_runs(runs: pd.DataFrame, filters: Filters, system: str | None) -> pd.DataFrame:
    """Take the baseline's runs that leave the knobs to the OS, or else all of them.

    A filter on a knob holds only if the baseline has such runs.
    """
    knobs = [n for n in filters.active() if is_knob(column_named(n, runs.columns) or n)]
    runs = matching(runs[runs.system == system], filters.without("system", *knobs))
    for is_automatic in (runs.itr_mode == "adaptive", runs.dvfs_mode == "governor"):
        if (kept := is_automatic[runs.index]).any():
            runs = runs[kept]
    for name in knobs:
        if len(narrowed := matching(runs, filters.only(name))):
            runs = narrowed
    return runs


def plannable_systems(runs: pd.DataFrame, baseline: str | None) -> list[str]:
    """List the systems to choose among. A baseline with one setting has nothing to plan."""
    knobs = with_modes(name for name in runs if is_knob(name))
    sizes = runs[["system", *knobs]].drop_duplicates().groupby("system").size()
    return [name for name in sizes.index if name != baseline or sizes[name] > 1] or [*sizes.index]


def make_plan(workload: Workload, goal: Goal, request: Request) -> Plan:
    """Plan one system, since a schedule cannot change the OS.

    Of several, those named like the baseline come first, as linux_tuned is like linux_default.
    Among them, the one whose schedule holds the most hours, at the least cost, is taken.
    """
    if why := why_no_plan(workload):
        raise UserError(why)
    every, cost = per_second(workload.runs, goal.cost)
    is_left_out = every.load.isna() | (is_suspect(every) & request.hide_suspect)
    every = every[~is_left_out] if is_left_out.any() else every
    filters = request.filters.without("campaign", "workload")
    if not ((runs := matching(every, filters)).load > 0).any():
        raise UserError(f"No usable run of {workload.title} with a load passes the filters.")
    if request.baseline and request.baseline not in set(workload.runs.system):
        known = listed(sorted(set(workload.runs.system)))
        raise UserError(f"--baseline {request.baseline!r}: the systems are {known}.")
    is_metered = metric(cost).unit == "W"
    watts = cost if is_metered else "power_w" if "power_w" in workload.metrics else None
    metrics = [watts or cost, *(["p99_us"] if "p99_us" in workload.metrics else [])]
    failed = matching(workload.failures, filters)

    def choices(own: pd.DataFrame, failed: pd.DataFrame, headroom_pct: float) -> Choices:
        outlook = Outlook(own, failed, replace(goal, cost=cost), metrics)
        return Choices(outlook, request.curve, headroom_pct, request.fitter)

    baseline = request.baseline or default_baseline(every)
    stock_runs = _stock_runs(every, filters, baseline)
    stock = choices(stock_runs, failed[:0], 0) if len(stock_runs) else None
    systems = plannable_systems(runs, baseline)
    alike = [name for name in systems if words_of(name)[:1] == words_of(baseline or "")[:1]]
    tried = [
        choices(runs[runs.system == name], failed[failed.system == name], request.headroom_pct)
        for name in (alike if set(alike) - {baseline} and not filters["system"] else systems)
    ]
    tuned = tried[0] if len(tried) == 1 else min(tried, key=_merit)
    if filters["system"]:
        systems = plannable_systems(matching(every, filters.without("system")), baseline)
    others = [name for name in systems if name != tuned.outlook.system]
    meter = goal.cost if is_metered else watts
    return Plan(workload, goal, request, tuned, stock, meter, watts, others)


def _merit(choices: Choices) -> tuple[Any, ...]:
    rows = choices.rows(choices.schedule())
    costs = rows[choices.outlook.goal.cost] * rows.hours
    return rows.hours[costs.isna()].sum(), costs.sum()
