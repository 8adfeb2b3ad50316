"""What each kind of plot can show of a workload, and what it shows unless it is told."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import field, is_numeric
from jouletrace.models.explore.lines import paced_knob
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import knob, own_knobs
from jouletrace.models.runs import BOOKKEEPING, RUN_FIELDS
from jouletrace.models.workloads import Workload

NONE = "none"
PLOTS = {
    "scatter": "Dots",
    "heatmap": "Heat",
    "knob": "Knob",
    "load": "Load",
    "parallel": "Parallel",
    "variance": "Variance",
}
LOG_ROLES = {"x": "X", "y": "Y", "z": "Third axis", "colour": "Colour", "size": "Size"}
_MOST_DEFAULT_FACETS = 6
_MOST_GRID_VALUES = 100
# Where a plot shows one knob, it is this one if it varies.
_FAVOURITE_KNOB = "dvfs_ghz"


@dataclass(frozen=True)
class Menu:
    name: str
    # Labels, by the value that chooses each.
    options: Mapping[str, str]
    # What was asked for if it is on offer, else the default. A tuple if several may be chosen.
    value: str | tuple[str, ...] | None


def _titles(names: Iterable[str]) -> dict[str, str]:
    return {name: field(name).title for name in names}


def _first(offered: Sequence[str], *wanted: str | None) -> str:
    """Give the first of `wanted` that is on offer, else the first on offer."""
    return next(name for name in (*wanted, *offered) if name and name in offered)


class Menus:
    """The menus of one view, in order: what an early one holds decides what later ones offer."""

    def __init__(self, workload: Workload, goal: Goal, asked: Mapping[str, Sequence[str]]) -> None:
        self._workload, self._goal, self._asked = workload, goal, asked
        runs = self._runs = workload.runs
        self._metrics = _titles(workload.metrics)
        self._knobs = [name for name in ("load", *workload.knobs) if runs[name].notna().any()]
        self._swept = [name for name in workload.knobs if runs[name].nunique() > 1]

    def __iter__(self) -> Iterator[Menu]:
        yield (plot := self._one("plot", PLOTS, "scatter"))
        if plot.value == "scatter":
            yield from self._scatter()
        elif plot.value == "heatmap":
            yield from self._heat_map()
        elif plot.value == "parallel":
            metrics = [name for name in self._goal.metrics if name != self._goal.cost]
            yield self._many("metric", self._metrics, [*metrics, self._goal.cost])
        elif plot.value == "variance":
            yield self._one("variance_of", self._metrics, self._goal.cost)
        else:
            yield from self._lines(plot.value == "load")

    def _one(self, name: str, options: Mapping[str, str], default: str | None) -> Menu:
        chosen = (text for text in self._asked.get(name, ()) if text in options)
        return Menu(name, options, next(chosen, default))

    def _many(self, name: str, options: Mapping[str, str], default: Iterable[str] = ()) -> Menu:
        chosen = [text for text in self._asked.get(name, ()) if text in options]
        return Menu(name, options, tuple(dict.fromkeys(chosen or default)))

    def _optional(self, name: str, names: Iterable[str], defaults: Sequence[str]) -> Menu:
        return self._one(name, {NONE: "None"} | _titles(names), defaults[0] if defaults else NONE)

    def _log(self, *roles: str) -> Menu:
        return self._many("log", {role: LOG_ROLES[role] for role in roles})

    def _scatter(self) -> Iterator[Menu]:
        runs, goal = self._runs, self._goal
        yield (per := self._one("per", {"setting": "Settings", "run": "Runs"}, "setting"))
        names = ["system", *self._knobs, *self._metrics, "status"]
        if per.value == "run":
            # These have no mean over a setting's repeats.
            own = runs.columns.difference([*RUN_FIELDS, *BOOKKEEPING, *names])
            names += [name for name in ("repeat", *own) if runs[name].notna().any()]
        numeric = [name for name in self._swept if is_numeric(runs[name])]
        sizes = [_first(numeric, _FAVOURITE_KNOB)] if numeric else []
        default_x = _first(names, "instructions", goal.performance, *sizes, *self._swept)
        defaults = {"x": default_x, "y": goal.cost, "z": None}
        axes = [self._one(role, _titles(names), default) for role, default in defaults.items()]
        yield from axes
        yield self._optional("size", names, sizes)
        yield self._optional("colour", names, ["system"])
        has_panels = runs.load.nunique() > 1 and all(menu.value != "load" for menu in axes)
        yield self._optional("facet", names, ["load"] if has_panels else [])
        yield self._log(*LOG_ROLES)

    def _knob_facet(self, *axes: object) -> Menu:
        """Loads always have their own panels. By default, so has a user's knob with few values."""
        names = [name for name in self._knobs if name not in ("load", *axes)]
        # A knob that varies only off the axes, as the choice of governor does, needs no panels.
        placed = self._runs[[*axes, *names]].dropna(subset=list(axes))
        few = [n for n in own_knobs(names) if 1 < placed[n].nunique() <= _MOST_DEFAULT_FACETS]
        return self._optional("facet", names, few)

    def _heat_map(self) -> Iterator[Menu]:
        knobs, wanted = self._knobs, [*self._swept, *self._workload.knobs]
        if len(knobs) < 2:
            raise UserError("A heat map needs two knobs, and these runs have fewer. Try Dots.")
        yield (x := self._one("x", _titles(knobs), _first(knobs, *wanted)))
        others = [name for name in knobs if name != x.value]
        yield (y := self._one("y", _titles(others), _first(others, *wanted)))
        yield (colour := self._one("colour", self._metrics, self._goal.cost))
        systems = sorted(self._runs.system.unique())
        yield (versus := self._one("versus", {s: s for s in systems if systems[1:]}, None))
        is_gain = field(str(colour.value)).better == "higher"
        is_cost = colour.value in self._asked.get("cost", ())
        ends = {"lowest": "Lowest", "highest": "Highest"}
        yield self._one("best", ends, "highest" if is_gain and not is_cost else "lowest")
        if not versus.value:
            yield self._log("colour")
        yield self._knob_facet(x.value, y.value)

    def _lines(self, is_against_load: bool) -> Iterator[Menu]:
        knobs, goal, x = self._knobs, self._goal, "load"
        if not knobs or (is_against_load and "load" not in knobs):
            lacked = "load" if is_against_load else "knob"
            raise UserError(f"These runs have no {lacked} to plot against. Try another plot.")
        if not is_against_load:
            default = _first(self._swept or knobs, _FAVOURITE_KNOB)
            yield (menu := self._one("x", _titles(knobs), default))
            x = str(menu.value)
        yield self._many(
            "metric", self._metrics, goal.axes[::-1] if is_against_load else [goal.cost]
        )
        ways, paced = {}, knob(paced_knob(x))
        if paced.name in knobs:
            ways["ends"] = f"Fastest and slowest {paced.short_label}"
            if goal.bounds or self._workload.latencies:
                ways["passing"] = f"Within the SLA: fastest and slowest {paced.short_label}"
        ways |= {"best": "The best setting", "mean": "The mean of all settings"}
        # In a random search, the fastest and the slowest value were each tried only once.
        has_ends = "ends" in ways and self._runs[paced.name].nunique() <= _MOST_GRID_VALUES
        yield self._one("lines", ways, "ends" if knob(x).faster and has_ends else "best")
        yield self._knob_facet(x)
        yield self._log("x", "y")
