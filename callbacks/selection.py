"""Choose a campaign, a workload and the runs within it, from the URL."""

from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import pandas as pd

from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.query import Query
from jouletrace.layouts.theme import system_colours
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models import parsing
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, Filters, menu_values
from jouletrace.models.labels import load_label, plain
from jouletrace.models.nearest import nearest
from jouletrace.models.pareto.points import DEFAULT_SLA_US, Per
from jouletrace.models.repeats import for_analysis, has_simulated, loop_of, usable

_NEAREST_TRACES = 4


@dataclass(frozen=True)
class Selection:
    campaign: str
    workload: str
    # Every run of the workload, failed ones included. Requests share it: never change it.
    runs: pd.DataFrame

    @property
    def is_simulated(self) -> bool:
        return has_simulated(self.runs)


def _overview(catalog: Catalog) -> pd.DataFrame:
    return cached(catalog, "overview", catalog.overview)


def colours(catalog: Catalog) -> dict[str, str]:
    return system_colours(_overview(catalog).system)


@lru_cache(maxsize=2)
def _workload_runs(
    catalog: Catalog, campaign: str, workload: str
) -> tuple[pd.DataFrame, list[str]]:
    return for_analysis(catalog.runs(Filters((campaign,), (workload,)))), catalog.damage


def select_workload(catalog: Catalog, query: Query) -> Selection:
    """By default the largest campaign that has what the link asks for, and its first workload."""
    counts = _overview(catalog)
    counts = counts[counts.runs > 0]
    if not len(counts):
        raise UserError("This store has no usable run. The Runs page lists those that failed.")
    fitting = counts[counts.workload.isin(query.given.get("workload", ()))]
    largest = (fitting if len(fitting) else counts).groupby("campaign").runs.sum().idxmax()
    campaign = query.choose("campaign", counts.campaign.unique(), largest, pin=True)
    workloads = counts.workload[counts.campaign == campaign].unique()
    workload = query.choose("workload", workloads, workloads[0], pin=True)
    runs, damage = _workload_runs(catalog, campaign, workload)
    catalog.damage = list(dict.fromkeys([*catalog.damage, *damage]))
    return Selection(campaign, workload, runs)


def filter_options(selection: Selection, name: str) -> dict[str | float, str]:
    runs = usable(selection.runs)
    values = menu_values(runs, name)
    if name != "load":
        return {value: plain(value) for value in values}
    is_rate = loop_of(runs) == "open"
    return {value: load_label(selection.workload, float(value), is_rate) for value in values}


def read_filters(selection: Selection, query: Query) -> Filters:
    chosen = {
        name: tuple(query.choose_many(name, filter_options(selection, name)))
        for name in FILTER_NAMES
        if name not in ("campaign", "workload")
    }
    return Filters((selection.campaign,), (selection.workload,), **chosen)


def read_sla_us(selection: Selection, query: Query) -> float:
    """Infinite for none. The control shows only where there are latencies to judge."""
    sla_us = query.one("sla_us", parsing.sla_us, DEFAULT_SLA_US)
    if selection.runs.p99_us.isna().all():
        del query.shown["sla_us"]
    return sla_us


def read_per(query: Query) -> Per:
    return cast(Per, query.choose("per", {"setting": "Settings", "run": "Runs"}, "setting"))


def nearest_traces(catalog: Catalog, chosen: pd.DataFrame) -> pd.DataFrame:
    """The traced runs most like the first of these; none if any of these has a trace itself."""
    if not len(chosen) or chosen.has_trace.any():
        return chosen.iloc[:0]
    return nearest(catalog.runs(where="has_trace"), chosen.iloc[0], _NEAREST_TRACES)
