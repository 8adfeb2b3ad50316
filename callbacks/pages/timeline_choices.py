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

_MOST_LISTED = 100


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


@lru_cache(maxsize=32)
def _listed(catalog: Catalog, filters: Filters) -> dict[str, str]:
    """Filters come along from other pages. One that would leave no trace is passed over."""
    runs = _traced(catalog).runs
    for name, values in filters.active().items():
        narrowed = matching(runs, Filters(**{name: values}))
        runs = narrowed if len(narrowed) else runs
    return {run["run_id"]: _label(run) for run in runs.head(_MOST_LISTED).to_dict("records")}


def _read_runs(catalog: Catalog, link: Link, filters: Filters) -> Reading[tuple[str, ...]]:
    def openable(run_id: str) -> str:
        try:
            open_trace(catalog, run_id)
        except UserError as error:
            raise ValueError(str(error).rstrip(".")) from error
        return run_id

    listed, found = _listed(catalog, filters), link.many("run", openable)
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
    traced = _traced(catalog)
    menus = [link.choose_many(name, values) for name, values in traced.menus.items()]
    # They only narrow the list of runs, and may have come along from a page with other runs.
    menus = [replace(menu, notices=()) for menu in (*menus, read_where(traced.runs, link))]
    filters = RunsQuestion.of({menu.name: menu.value for menu in menus}).filters
    runs = _read_runs(catalog, link, filters)
    yield from menus
    yield runs
    if not runs.value:
        raise UserError("There is no trace to open. Choose a run from the list.")
    traces = [open_trace(catalog, run_id) for run_id in runs.value]
    yield link.choose_many("cpu", sorted({cpu for trace in traces for cpu in trace.cpus}))
    yield from _read_window(link, max(trace.end_ns for trace in traces))
