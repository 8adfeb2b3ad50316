"""Which runs, window and cores a timeline's URL asks for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import pandas as pd

from jouletrace.api.questions import RunsQuestion
from jouletrace.callbacks.forms import Link, Reading, ignored
from jouletrace.callbacks.selection import read_where
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.traces.reader import open_trace
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, Filters, identifier
from jouletrace.models.frames import matching, menu_values
from jouletrace.models.knobs import own_knobs
from jouletrace.models.labels import run_label
from jouletrace.models.parsing import ns_to_seconds, seconds_to_ns
from jouletrace.models.runs import KEY_FIELDS, Run, is_missing, setting_fields

# The menu indexes every part of every label, which stalls a browser at a few thousand runs.
_MOST_LISTED = 100
# What `run` holds once the last run is unticked. With no `run` at all, the page picks one.
_NO_RUN = "none"


@dataclass(frozen=True)
class _Traced:
    runs: pd.DataFrame
    menus: dict[str, list[str | float]]


@lru_cache(maxsize=1)
def _traced(catalog: Catalog) -> _Traced:
    """Read once per generation, so that a zoom costs the same in a store of any size."""
    names = setting_fields(catalog.columns())
    names += ["run_id", "repeat", "achieved_rps", "p99_us", "status"]
    runs = catalog.query(
        f"SELECT {', '.join(map(identifier, names))} FROM runs WHERE has_trace "
        f"ORDER BY status = 'failed', {', '.join(KEY_FIELDS)}, repeat, run_id"
    ).to_pandas()
    runs = runs.drop(columns=[name for name in own_knobs(runs) if runs[name].isna().all()])
    return _Traced(runs, {name: menu_values(runs, name) for name in FILTER_NAMES})


def has_traces(catalog: Catalog) -> bool:
    return bool(len(_traced(catalog).runs))


def _label(run: Run) -> str:
    repeat = "" if is_missing(run["repeat"]) else f" · repeat {run['repeat']:g}"
    failed = " · failed" if run["status"] == "failed" else ""
    return f"{run_label(run)}{repeat} · {run['campaign']}{failed}"


@lru_cache(maxsize=1)
def _search_texts(catalog: Catalog) -> pd.Series:
    runs = _traced(catalog).runs
    texts = [f"{_label(run)} {run['run_id']}".lower() for run in runs.to_dict("records")]
    return pd.Series(texts, runs.index, dtype=str)


@lru_cache(maxsize=32)
def _listed(catalog: Catalog, filters: Filters, search: str = "") -> tuple[dict[str, str], int]:
    """Give the first runs whose labels hold every word of `search`, and count the others.

    Filters come along from other pages. One that would leave no trace is passed over.
    """
    runs = _traced(catalog).runs
    for word in search.lower().split():
        runs = runs[_search_texts(catalog)[runs.index].str.contains(word, regex=False)]
    for name, values in filters.active().items():
        narrowed = matching(runs, Filters(**{name: values}))
        runs = narrowed if len(narrowed) else runs
    labels = {run["run_id"]: _label(run) for run in runs.head(_MOST_LISTED).to_dict("records")}
    return labels, len(runs) - len(labels)


def _read_filters(catalog: Catalog, link: Link) -> tuple[list[Reading[Any]], Filters]:
    """A zoom leaves the filters as they were, and so need not read them again."""
    return _filters_of(catalog, tuple((n, tuple(link[n])) for n in (*FILTER_NAMES, "where")))


@lru_cache(maxsize=32)
def _filters_of(
    catalog: Catalog, given: tuple[tuple[str, tuple[str, ...]], ...]
) -> tuple[list[Reading[Any]], Filters]:
    traced, link = _traced(catalog), Link(dict(given))
    menus = [link.choose_many(name, values) for name, values in traced.menus.items()]
    # They only narrow the list of runs, and may have come along from a page with other runs.
    menus = [replace(menu, notices=()) for menu in (*menus, read_where(traced.runs, link))]
    return menus, RunsQuestion.of({menu.name: menu.value for menu in menus}).filters


def search_runs(catalog: Catalog, link: Link) -> tuple[dict[str, str], int]:
    """Answer what is typed into the menu of runs: labels by id, and how many more there are."""
    if not has_traces(catalog):
        return {}, 0
    return _listed(catalog, _read_filters(catalog, link)[1], " ".join(link["search"]))


def _read_runs(catalog: Catalog, link: Link, filters: Filters) -> Reading[tuple[str, ...]]:
    def openable(run_id: str) -> str:
        try:
            open_trace(catalog, run_id)
        except UserError as error:
            raise ValueError(str(error).rstrip(".")) from error
        return run_id

    listed, _ = _listed(catalog, filters)
    found = Link({"run": [text for text in link["run"] if text != _NO_RUN]}).many("run", openable)
    compared = catalog.settings.limit("max_compared_runs")
    reason = compared.refusal("too many runs to compare")
    extras = [ignored("run", extra, reason) for extra in found.value[compared.most :]]
    run_ids = found.value[: compared.most] if link["run"] else tuple(listed)[:1]
    options = {run_id: _label(catalog.run(run_id)) for run_id in run_ids} | listed
    return Reading("run", run_ids, run_ids, options, not link["run"], [*found.notices, *extras])


def _read_window(link: Link, end_ns: int) -> Iterator[Reading[int]]:
    def start_ns(text: str) -> int:
        if (value := seconds_to_ns(text)) >= end_ns:
            raise ValueError(f"the trace ends at {end_ns / 1e9:g} s")
        return value

    def stop_ns(text: str) -> int:
        if (value := seconds_to_ns(text)) <= start.value:
            raise ValueError("the window must end after it starts")
        return min(value, end_ns)

    start = link.one("from_s", start_ns, 0)
    for edge in (start, link.one("to_s", stop_ns, end_ns)):
        yield edge.showing(ns_to_seconds(edge.value))


def read_choices(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    menus, filters = _read_filters(catalog, link)
    runs = _read_runs(catalog, link, filters)
    yield from menus
    yield runs
    if not runs.value and runs.notices:
        raise UserError("There is no trace to open. Choose a run from the list.")
    if not runs.value:
        return
    traces = [open_trace(catalog, run_id) for run_id in runs.value]
    yield link.choose_many("cpu", sorted({cpu for trace in traces for cpu in trace.cpus}))
    yield from _read_window(link, max(trace.end_ns for trace in traces))
