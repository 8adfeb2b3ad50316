"""Read the parameters that most pages share: a workload, filters within it, and a goal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.questions import GoalQuestion
from jouletrace.api.workloads import default_workload, knob_column, load_workload, overview
from jouletrace.callbacks.forms import Link, Reading
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.bounds import Bound
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, Filters, column_named
from jouletrace.models.frames import level_values, matching, menu_values
from jouletrace.models.knobs import KNOB_PREFIX, is_knob, knob
from jouletrace.models.labels import plain
from jouletrace.models.metrics import CATALOGUE, SUM_SIGN, checked_sum, metric
from jouletrace.models.nearest import nearest
from jouletrace.models.parsing import nearest_hint
from jouletrace.models.runs import BOOKKEEPING, RUN_FIELDS
from jouletrace.models.workloads import Workload

_NEAREST_TRACES = 4
# A column with more values than this is a measurement or a name, and stays out of the menus.
_MOST_LABELS = 24
_OPTIONS = GoalQuestion.options()


def read_workload(catalog: Catalog, link: Link) -> tuple[list[Reading[Any]], Workload]:
    """Read `campaign`, `workload` and `knob`. The default is the largest campaign that fits."""
    counts = overview(catalog)
    if not len(counts):
        raise UserError("This store has no usable run. The Runs page lists those that failed.")
    fitting = counts[counts.workload.isin(link["workload"])]
    largest, _ = default_workload(fitting if len(fitting) else counts)
    campaign = link.choose("campaign", counts.campaign.unique(), largest, pin=True)
    names = counts.workload[counts.campaign == campaign.value].unique()
    name = link.choose("workload", names, names[0], pin=True)
    knobs = link.many("knob", lambda text: knob_column(catalog, text))
    workload = load_workload(catalog, campaign.value, name.value, knobs.value)
    unlike = [found.column for found in workload.unlike]
    offered = [*knobs.value, *unlike, *(n for n in label_columns(workload.runs) if not is_knob(n))]
    knobs = replace(
        knobs, shown=knobs.value, options={column: column for column in offered}, suggested=unlike
    )
    return [campaign, name, knobs], workload


def label_columns(runs: pd.DataFrame) -> list[str]:
    """List users' own knobs, and their other columns that look like labels."""
    own = runs.columns.difference([*RUN_FIELDS, *CATALOGUE, *BOOKKEEPING])
    return [
        name
        for name in own
        if is_knob(name) or (not metric(name).unit and 1 < runs[name].nunique() <= _MOST_LABELS)
    ]


def filter_options(workload: Workload, name: str) -> dict[str | float, str]:
    values = menu_values(workload.runs, name)
    if name == "load":
        return {value: workload.load_label(float(value)) for value in values}
    return {value: plain(value) for value in values}


def read_filters(workload: Workload, link: Link) -> Iterator[Reading[Any]]:
    """Read the filters below the campaign and the workload."""
    for name in FILTER_NAMES[2:]:
        options = filter_options(workload, name)
        # The Model page's links say `none` for a load or a knob that no run gives.
        texts = [text for text in link[name] if options or text != "none"]
        yield Link({name: texts}).choose_many(name, options)
    yield read_where(workload.runs, link)


def read_where(runs: pd.DataFrame, link: Link) -> Reading[Any]:
    """The menu offers the values of users' knobs and labels. A link may name any column."""

    def parse(text: str) -> tuple[str, str]:
        name, value = _OPTIONS["where"].value(text)
        if (column := column_named(name, runs.columns)) is None:
            raise ValueError(f"these runs have no such column{nearest_hint(name, runs.columns)}")
        if not len(matching(runs, Filters(**{column: [value]}))):
            raise ValueError("none of these runs has that value")
        return column, value

    found = link.many("where", parse)
    offered = [(n, value) for n in label_columns(runs) for value in level_values(runs, n)[1]]
    return with_where_menu(found, offered)


def with_where_menu(found: Reading[Any], offered: list[tuple[str, Any]]) -> Reading[Any]:
    def text(pair: tuple[str, Any]) -> str:
        return _OPTIONS["where"].write(pair)

    labels = {
        text(p): f"{p[0].removeprefix(KNOB_PREFIX)}: {plain(p[1])}"
        for p in (*offered, *found.value)
    }
    return replace(found, shown=list(map(text, found.value)), options=labels)


def read_goal(catalog: Catalog, workload: Workload, link: Link) -> Iterator[Reading[Any]]:
    """Read `cost`, `sla` and `sla_us`, and show the defaults that the workload gives them."""

    def measured(text: str) -> str:
        if name := workload.metric_named(text):
            return name
        # A plus sign that was typed into a URL arrives as a space.
        if len(terms := text.replace(SUM_SIGN, " ").split()) < 2:
            raise ValueError(f"no run here has it{nearest_hint(text, workload.metrics)}")
        try:
            return checked_sum(SUM_SIGN.join(terms), catalog.columns())
        except UserError as error:
            raise ValueError(str(error).rstrip(".")) from None

    cost = link.one("cost", measured, None)
    shown = cost.value or workload.default_cost[0]
    titles = {name: metric(name).title for name in (*workload.metrics, shown)}
    yield replace(cost, options=titles).showing(shown)
    sla: Reading[tuple[Bound, ...]] = link.read(_OPTIONS["sla"])
    yield sla
    sla_us = link.read(_OPTIONS["sla_us"])
    sla_us = replace(sla_us, names_default=True).showing(workload.sla_us(sla.value, sla_us.value))
    yield sla_us if "p99_us" in workload.metrics or sla_us.value else sla_us.hidden()


def read_per(link: Link) -> Reading[str]:
    return link.choose("per", {"setting": "Settings", "run": "Runs"}, "setting")


def knob_titles(workload: Workload) -> dict[str, str]:
    return {name: knob(name).short_label for name in workload.knobs}


def nearest_traces(catalog: Catalog, chosen: pd.DataFrame) -> pd.DataFrame:
    """List the traced runs most like the first of these; none if any of these has a trace."""
    if not len(chosen) or chosen.has_trace.any():
        return chosen.iloc[:0]
    return nearest(catalog.frame("WHERE has_trace", scope=None), chosen.iloc[0], _NEAREST_TRACES)
