"""Which runs, window and cores a timeline's URL asks for."""

from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from jouletrace.callbacks.query import Query
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.database import identifier
from jouletrace.loaders.traces.reader import open_trace
from jouletrace.loaders.traces.timelines import Timeline, open_timeline
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES, Filters, menu_values
from jouletrace.models.labels import run_label
from jouletrace.models.parsing import ns_to_seconds, seconds_to_ns
from jouletrace.models.runs import KEY_FIELDS, Run, is_missing, setting_fields

_MOST_LISTED = 100
_LIST_FILTERS = tuple(name for name in FILTER_NAMES if name != "power_cap_w")


@dataclass(frozen=True)
class _Traced:
    runs: pd.DataFrame
    menus: dict[str, list[str | float]]


@lru_cache(maxsize=1)
def _traced(catalog: Catalog) -> _Traced:
    """Read once per generation, so that a zoom costs the same in a store of any size."""
    names = setting_fields(catalog.query("FROM runs LIMIT 0").column_names)
    names += ["run_id", "repeat", "achieved_rps", "p99_us", "status"]
    runs = catalog.query(
        f"SELECT {', '.join(map(identifier, names))} FROM runs WHERE has_trace "
        f"ORDER BY status = 'failed', {', '.join(KEY_FIELDS)}, repeat, run_id"
    ).to_pandas()
    return _Traced(runs, {name: menu_values(runs, name) for name in _LIST_FILTERS})


def has_traces(catalog: Catalog) -> bool:
    return bool(len(_traced(catalog).runs))


def _label(run: Run) -> str:
    repeat = "" if is_missing(run["repeat"]) else f" · repeat {run['repeat']:g}"
    failed = " · failed" * (run["status"] == "failed")
    return f"{run_label(run)}{repeat} · {run['campaign']}{failed}"


@lru_cache(maxsize=32)
def _listed(catalog: Catalog, filters: Filters) -> dict[str, str]:
    """Filters come along from other pages. One that would leave no trace is passed over."""
    runs = _traced(catalog).runs
    for name, values in filters.active().items():
        narrowed = Filters(**{name: values}).apply(runs)
        runs = narrowed if len(narrowed) else runs
    return {run["run_id"]: _label(run) for run in runs.head(_MOST_LISTED).to_dict("records")}


def _read_runs(catalog: Catalog, query: Query) -> list[str]:
    def openable(run_id: str) -> str:
        try:
            open_trace(catalog, run_id)
        except UserError as error:
            raise ValueError(str(error).rstrip(".")) from error
        return run_id

    menus = _traced(catalog).menus
    chosen = {name: tuple(query.choose_many(name, menus[name], quiet=True)) for name in menus}
    listed = _listed(catalog, Filters(**chosen))
    run_ids = query.many("run", openable)
    compared = query.settings.limit("max_compared_runs")
    for extra in run_ids[compared.most :]:
        query.reject("run", extra, compared.refusal("too many runs to compare"))
    if "run" not in query.given:
        run_ids = query.pinned["run"] = list(listed)[:1]
    query.shown["run"] = run_ids = run_ids[: compared.most]
    query.options["run"] = {run_id: _label(catalog.run(run_id)) for run_id in run_ids} | listed
    if not run_ids:
        raise UserError("There is no trace to open. Choose a run from the list.")
    return run_ids


def read_timeline(catalog: Catalog, query: Query) -> Timeline:
    run_ids = _read_runs(catalog, query)
    traces = [open_trace(catalog, run_id) for run_id in run_ids]
    end_ns = max(trace.end_ns for trace in traces)
    present = sorted({cpu for trace in traces for cpu in trace.cpus})
    cpus = query.choose_many("cpu", present)
    from_ns, to_ns = query.one("from_s", seconds_to_ns, 0), query.one("to_s", seconds_to_ns, end_ns)
    if from_ns >= end_ns:
        query.reject("from_s", ns_to_seconds(from_ns), f"the trace ends at {end_ns / 1e9:g} s")
        from_ns = 0
    if to_ns <= from_ns:
        query.reject("to_s", ns_to_seconds(to_ns), "the window must end after it starts")
        to_ns = end_ns
    query.shown["from_s"] = [ns_to_seconds(from_ns)]
    query.shown["to_s"] = [ns_to_seconds(min(to_ns, end_ns))]
    return open_timeline(catalog, run_ids, from_ns, to_ns, cpus)
