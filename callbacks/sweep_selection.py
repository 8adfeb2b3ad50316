"""Choose one sweep from the URL."""

from dataclasses import dataclass, replace

from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.query import Query, Selection, select_workload
from jouletrace.callbacks.selection import filter_options
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from jouletrace.models.frames import matching
from jouletrace.models.labels import own_knob_labels, plain
from jouletrace.models.sweeps import Sweep, find_sweeps, why_no_sweep


@dataclass(frozen=True)
class ChosenSweep:
    selection: Selection
    sweep: Sweep
    # The workload's sweeps under the same filters, this one among them.
    peers: list[Sweep]


def _sweeps(catalog: Catalog, selection: Selection) -> tuple[list[Sweep], list[Sweep]]:
    """Those at their highest power cap, and those at any."""

    def find() -> tuple[list[Sweep], list[Sweep]]:
        caps_w = tuple(selection.runs.power_cap_w.dropna().unique())
        highest = find_sweeps([selection.prepared], Filters())
        if len(caps_w) < 2:
            return highest, highest
        uncapped = [sweep for sweep in highest if sweep.keys["power_cap_w"] is None]
        return highest, find_sweeps([selection.prepared], Filters(power_cap_w=caps_w)) + uncapped

    return cached(catalog, ("sweeps", selection.campaign, selection.workload), find)


def _variant(sweep: Sweep) -> str:
    """What tells apart the sweeps of one load and system: polling, and the user's own knobs."""
    return ",".join([sweep.keys["itr_mode"], *own_knob_labels(sweep.keys, ":")])


def _narrowed(
    query: Query, sweeps: list[Sweep], name: str, labels: dict[str | float, str]
) -> list[Sweep]:
    """Those that the parameter names. By default the highest cap, and else the largest sweep."""

    def value(sweep: Sweep) -> str | float:
        found = _variant(sweep) if name == "variant" else sweep.keys[name]
        return "none" if found is None else found

    def preference(sweep: Sweep) -> tuple[bool, float]:
        is_named = sweep.keys["system"] in query.given.get("system", ())
        if name == "power_cap_w":
            return is_named, sweep.keys[name] or 0
        return is_named, sweep.setting_count

    values = sorted({*map(value, sweeps)}, key=lambda v: (isinstance(v, str), v))
    options = {v: labels.get(v, plain(v)) for v in values}
    is_menu = values != ["none"] and (name != "variant" or len(values) > 1)
    if not is_menu:
        return sweeps
    default = value(max(sweeps, key=preference))
    chosen = query.choose(name, options, default, pin=name in ("load", "system"))
    return [sweep for sweep in sweeps if value(sweep) == chosen]


def select_sweep(catalog: Catalog, query: Query) -> ChosenSweep:
    selection = select_workload(catalog, query)
    highest, every = _sweeps(catalog, selection)
    if not every:
        raise UserError(f"This workload has no sweep. {why_no_sweep(selection.runs)}")
    own = _narrowed(query, every, "load", filter_options(selection.prepared, "load"))
    for name in ("system", "variant", "power_cap_w"):
        own = _narrowed(query, own, name, {})
    (sweep,) = own
    delays_us = query.choose_many("itr_us", sorted(sweep.runs.itr_us.dropna().unique()))
    frequencies_ghz = query.choose_many("dvfs_ghz", sorted(sweep.runs.dvfs_ghz.unique()))
    filters = Filters(itr_us=tuple(delays_us), dvfs_ghz=tuple(frequencies_ghz))
    peers = highest
    if not any(other.keys == sweep.keys for other in highest):
        peers = [other for other in every if other.keys["power_cap_w"] == sweep.keys["power_cap_w"]]
    sweep, *peers = (replace(s, runs=matching(s.runs, filters)) for s in (sweep, *peers))
    return ChosenSweep(selection, sweep, peers)
