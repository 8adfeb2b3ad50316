"""From the Explore page's URL parameters to its plot."""

from collections.abc import Callable, Iterable
from typing import cast

import pandas as pd

from jouletrace.callbacks.query import Query, Selection, read_filters, read_per, read_sla_us
from jouletrace.layouts.explore.page import PLOTS
from jouletrace.models.errors import UserError
from jouletrace.models.explore.cube import Camera
from jouletrace.models.explore.fields import field, knob_names, metric_names, per_run_names
from jouletrace.models.explore.heatmap import HeatMap, HeatQuery, heat_map
from jouletrace.models.explore.lines import Lines, LinesQuery, Through, lines
from jouletrace.models.explore.plot import Plot
from jouletrace.models.explore.scatter import Scatter, ScatterQuery, scatter
from jouletrace.models.explore.scope import Scope, knob_values, narrow
from jouletrace.models.knobs import own_knobs
from jouletrace.models.labels import KNOB_WORDS, plain
from jouletrace.models.parsing import between
from jouletrace.models.repeats import PERFORMANCE, loop_of, usable
from jouletrace.models.runs import own_name
from jouletrace.models.workloads import BOOKKEEPING

NONE = "none"
_LOG_LABELS = {"x": "X", "y": "Y", "z": "Third axis", "colour": "Colour", "size": "Size"}
_MOST_DEFAULT_FACETS = 6
# The first that was measured is plotted by default.
_COSTS = ("energy_j", "cpu_busy_s", "p99_us")

# Called last: every control must be filled before a plot can fail.
Narrow = Callable[..., Scope]


def read_plot(selection: Selection, query: Query) -> Plot:
    runs = usable(selection.runs)
    _accept_stored_names(runs, query)
    kind = query.choose("plot", PLOTS, "scatter")
    filters, sla_us = read_filters(selection, query), read_sla_us(selection, query)
    own = knob_values(runs)
    knobs = [own[text] for text in query.choose_many("knob", own)]
    hide_suspect = query.switch("hide_suspect")
    hide_violators = "sla_us" in query.shown and query.switch("hide_violators")

    def scope(**changes: tuple[str, ...]) -> Scope:
        chosen = filters.replace(**changes)
        return narrow(selection.prepared, chosen, sla_us, knobs, hide_suspect, hide_violators)

    if not metric_names(runs):
        raise UserError("These runs have no measurement to plot. Choose another workload.")
    if kind == "scatter":
        return _scatter(runs, query, scope)
    plot = _heat_map(runs, query, scope) if kind == "heatmap" else _lines(runs, query, scope, kind)
    # The filter shows the cap that the plot took, so that others can be added to it.
    caps_w = plot.scope.runs.power_cap_w.unique()
    if len(caps_w) == 1 and runs.power_cap_w.nunique() > 1 and pd.notna(caps_w[0]):
        query.shown["power_cap_w"] = query.shown["power_cap_w"] or [plain(caps_w[0])]
    return plot


def _accept_stored_names(runs: pd.DataFrame, query: Query) -> None:
    """A link may call a user's column by its stored name, where the plots have renamed it."""
    renamed = {name: own_name(name) for name in BOOKKEEPING if own_name(name) in runs}
    for role in query.given.keys() & {*_LOG_LABELS, "facet", "metric"}:
        query.given[role] = [renamed.get(text, text) for text in query.given[role]]


def _titles(names: Iterable[str]) -> dict[str, str]:
    return {name: field(name).title for name in names}


def _first(names: Iterable[str], *wanted: str) -> str:
    """The first of `wanted` that is on offer, else the first on offer."""
    offered = list(names)
    return next(name for name in (*wanted, *offered) if name in offered)


def _optional(query: Query, name: str, names: Iterable[str], default: str | None) -> str | None:
    chosen = query.choose(name, {NONE: "None"} | _titles(names), default or NONE)
    return None if chosen == NONE else chosen


def _log(query: Query, *roles: str) -> frozenset[str]:
    return frozenset(query.choose_many("log", {role: _LOG_LABELS[role] for role in roles}))


def _varying(runs: pd.DataFrame, *names: str) -> str | None:
    return next((name for name in names if runs[name].nunique() > 1), None)


def _scatter(runs: pd.DataFrame, query: Query, scope: Narrow) -> Scatter:
    per_run = read_per(query) == "run"
    metrics = metric_names(runs)
    names = ["system", *knob_names(runs), *metrics, "status", *per_run_names(runs) * per_run]
    y = query.choose("y", _titles(names), _first(metrics, *_COSTS))
    default_x = _first(names, "instructions", PERFORMANCE[loop_of(runs)], "time_s", "dvfs_ghz")
    x = query.choose("x", _titles(names), default_x)
    z, camera = query.choose("z", _titles(names), None), Camera()
    if z:
        turn_deg = query.one("turn", between(-180, 180, "degrees"), camera.turn_deg)
        camera = Camera(turn_deg, query.one("tilt", between(0, 90, "degrees"), camera.tilt_deg))
    size = _optional(query, "size", names, _varying(runs, "dvfs_ghz", "itr_us"))
    colour = _optional(query, "colour", names, "system")
    facet = _optional(
        query, "facet", names, None if "load" in (x, y, z) else _varying(runs, "load")
    )
    log = _log(query, *_LOG_LABELS)
    same_axes = bool(facet) and query.switch("same_axes", facet != "load")
    asked = ScatterQuery(x, y, z, size, colour, facet, log, per_run, same_axes, camera)
    return scatter(scope(), asked)


def _knob_facet(runs: pd.DataFrame, query: Query, *axes: str) -> str | None:
    """Loads always have their own panels. A user's knob has by default, lest it be averaged."""
    names = [name for name in knob_names(runs) if name not in ("load", *axes)]
    few = [name for name in own_knobs(names) if runs[name].nunique() <= _MOST_DEFAULT_FACETS]
    return _optional(query, "facet", names, _varying(runs, *few))


def _heat_map(runs: pd.DataFrame, query: Query, scope: Narrow) -> HeatMap:
    knobs, metrics = knob_names(runs), metric_names(runs)
    if len(knobs) < 2:
        raise UserError("A heat map needs two knobs, and these runs have fewer. Try another plot.")
    x = query.choose("x", _titles(knobs), _first(knobs, "itr_us", *own_knobs(knobs)))
    others = [name for name in knobs if name != x]
    y = query.choose("y", _titles(others), _first(others, "dvfs_ghz", "itr_us", *own_knobs(knobs)))
    metric = query.choose("colour", _titles(metrics), _first(metrics, *_COSTS))
    systems = sorted(runs.system.unique())
    versus = query.choose("versus", systems if len(systems) > 1 else [], None)
    is_highest = query.choose("best", {"lowest": "Lowest", "highest": "Highest"}, "lowest")
    is_log = not versus and bool(_log(query, "colour"))
    facet = _knob_facet(runs, query, x, y)
    asked = HeatQuery(metric, x, y, facet, versus, is_highest == "highest", is_log)
    if not versus:
        return heat_map(scope(), asked, None, query.settings.limit("max_grid_cells"))
    # A filter on ITR or DVFS must not remove a system that leaves them to the OS.
    others = scope(system=(versus,), itr_us=(), dvfs_ghz=()).runs
    return heat_map(scope(), asked, others, query.settings.limit("max_grid_cells"))


def _lines(runs: pd.DataFrame, query: Query, scope: Narrow, kind: str) -> Lines:
    knobs, offered = knob_names(runs), metric_names(runs)
    if not knobs or (kind == "load" and "load" not in knobs):
        raise UserError(f"These runs have no {kind} to plot against. Try another plot or workload.")
    x, defaults = "load", [_first(offered, *_COSTS)]
    if kind == "load":
        defaults.append(_first(offered, PERFORMANCE[loop_of(runs)]))
    else:
        swept = _varying(runs, "dvfs_ghz", "itr_us", *own_knobs(knobs), *knobs)
        x = query.choose("x", _titles(knobs), swept or knobs[0])
    metrics = query.choose_many("metric", _titles(offered)) or list(dict.fromkeys(defaults))
    query.shown["metric"] = metrics
    asked = LinesQuery(x, tuple(metrics))
    ways = {"ends": f"Fastest and slowest {KNOB_WORDS[asked.other_knob]}"}
    if "sla_us" in query.shown:
        ways["passing"] = f"Within the SLA: fastest and slowest {KNOB_WORDS[asked.other_knob]}"
    ways = ways if asked.other_knob in knobs else {}
    ways |= {"best": "The least-energy setting"} if "energy_j" in offered else {}
    ways |= {"mean": "The mean of all settings"}
    through = query.choose("lines", ways, _first(ways, "ends" if x in KNOB_WORDS else "best"))
    facet, log = _knob_facet(runs, query, x), _log(query, "x", "y")
    same_axes = query.switch("same_axes")
    asked = LinesQuery(x, asked.metrics, cast(Through, through), facet, log, same_axes)
    return lines(scope(), asked)
