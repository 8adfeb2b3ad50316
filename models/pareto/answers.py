"""A Pareto plot as a sentence, as remarks, and as rows."""

import numpy as np
import pandas as pd

from jouletrace.models.compare.intervals import Change
from jouletrace.models.compare.picked import Savings
from jouletrace.models.labels import count, listed, percent, quantity
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.best import Panel
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.repeats import is_suspect, scaled_counts
from jouletrace.models.runs import Run, is_missing

_MOST_TIES_NAMED = _MOST_SAVINGS_NAMED = 3
# Released names for the change against the baseline, by the cost's unit.
_CHANGE_COLUMNS = {"J": "energy", "W": "energy", "core·s": "busy"}


def answer(pareto: Pareto, panel: Panel) -> list[str]:
    """Write one sentence, in pieces: every second one is to be stressed."""
    goal, winner = pareto.goal, panel.winner
    at, who = _opening(panel), pareto.point_words(winner)
    if not winner["can_win"]:
        lack = f"meets {goal.bounds_words}" if winner["served_load"] else "keeps up with the load"
        if winner["served_load"] and panel.points.within_sla.any():
            lack = f"that keeps up with the load {lack}"
        miss = f". The nearest miss is {who}, which {goal.miss_words(winner)}."
        return [f"{at}, ", f"nothing {lack}", miss]
    is_used = metric(goal.cost).unit in _CHANGE_COLUMNS
    result = goal.cost_text(winner[goal.cost])
    if panel.ties:
        who, verb = _tied_words(pareto, [winner, *panel.ties]), "tie for"
    else:
        verb, result = "uses" if is_used else "has", result + performance_words(pareto, winner)
    pieces = [f"{at}, ", who, f" {verb} the {goal.words}: {result}"]
    change, reference = panel.cost_change_pct, panel.reference
    is_baseline = reference and reference["setting"] in [p["setting"] for p in panel.ties]
    if change and reference and not is_baseline:
        pieces[-1] += ", "
        pieces.append(f"{abs(change):.1f}% {'more' if change > 0 else 'less'}")
        fault = f", which {panel.baseline_fault}" if panel.baseline_fault else ""
        cost = goal.cost_text(reference[goal.cost])
        pieces.append(f" than {reference['system']}’s {cost}{fault}")
    pieces[-1] += "."
    return pieces


def _opening(panel: Panel) -> str:
    return f"At {panel.title}" if panel.load is not None else f"For {panel.title}"


def saving_intervals(pareto: Pareto, panel: Panel) -> dict[str, Change]:
    """Give each named system's change in cost against the baseline, with its interval."""
    found, reference = Savings(pareto), panel.reference
    return {
        best.point["system"]: found.of(best.point, reference)
        for best in panel.named
        if reference and best.goals[:1] == ("least_energy",) and best.changes_pct[0] is not None
    }


def is_within_noise(change: Change) -> bool:
    """Whether repeats show that the change may be none. With no repeats, that is not known."""
    return change.low_pct < 0 < change.high_pct


def savings(pareto: Pareto, panel: Panel, changes: dict[str, Change]) -> list[str]:
    """Say what the best systems each save, in pieces as `answer` does. Empty unless several do.

    Few readers are free to change their system, so the winner's saving alone would not be theirs.
    """
    by_saving: dict[str, list[str]] = {}
    for system, change in changes.items():
        if round(change.change_pct, 1) < 0 and not is_within_noise(change):
            by_saving.setdefault(change_words(change.change_pct), []).append(system)
    savers = [system for systems in by_saving.values() for system in systems]
    if len(savers) < 2 or panel.winner["system"] not in savers:
        return []
    goal, named = pareto.goal, list(by_saving.items())[:_MOST_SAVINGS_NAMED]
    pieces = [f"{_opening(panel)}, "]
    for at, (saving, systems) in enumerate(named):
        who = listed(_some(systems))
        if at:
            pieces[-1] += ", and " if at == len(named) - 1 else ", "
            pieces += [f"{who} {saving}", ""]
            continue
        verbs = ("uses", "use") if metric(goal.cost).unit in _CHANGE_COLUMNS else ("has", "have")
        pieces.append(f"{who} {verbs[len(systems) > 1]} {saving} {metric(goal.cost).noun}")
        pieces.append(f" than {pareto.baseline.system}")
    fault = f" The baseline {panel.baseline_fault}." if panel.baseline_fault else ""
    pieces[-1] += f",{goal.within_words}.{fault}" if goal.bounds else f".{fault}"
    return pieces


def _some(names: list[str]) -> list[str]:
    rest = len(names) - _MOST_TIES_NAMED
    return [*names[:_MOST_TIES_NAMED], f"{rest:,} more"] if rest > 0 else names


def change_words(change_pct: float, decimals: int = 1) -> str:
    """Write a change as in "29.7% less"."""
    if not round(change_pct, decimals):
        return change_words(change_pct, decimals + 1) if decimals < 2 else "the same"
    return f"{abs(change_pct):,.{decimals}f}% {'more' if change_pct > 0 else 'less'}"


def interval_words(change: Change) -> str:
    """Say between which changes the true one lies."""
    low, high = change.low_pct, change.high_pct
    if is_missing(low) or is_missing(high):
        return "No repeats, so no interval" if change.basis is None else "No interval"
    if is_within_noise(change):
        return f"Within the noise: {-low:,.1f}% less to {high:,.1f}% more"
    least, most = sorted([abs(low), abs(high)])
    return f"95% interval: {least:,.1f} to {most:,.1f}%"


def fault_title(point: Run) -> str:
    """Say in a few words why a point cannot win."""
    if not point["served_load"]:
        return "Cannot keep up"
    return "SLA not tested" if point["sla_untested"] else "Misses the SLA"


def _tied_words(pareto: Pareto, points: list[Run]) -> str:
    names = _some(list(map(pareto.point_words, points)))
    # A setting's own name may hold commas.
    return "; ".join(names[:-1]) + f"; and {names[-1]}" if pareto.knobs[1:] else listed(names)


def performance_words(pareto: Pareto, point: Run) -> str:
    name = pareto.goal.performance
    if not name or is_missing(point[name]):
        return ""
    value = quantity(point[name], metric(name).unit)
    return f" in {value}" if name == "time_s" else f" at {metric(name).short_noun} {value}"


def summary(pareto: Pareto, panels: list[Panel]) -> list[str]:
    """List what stands under the answer for the first panel."""
    panel, cautions = panels[0], list(pareto.goal.cautions)
    whose = f"{panel.winner['system']}’s best setting"
    if panel.winner_doubts:
        cautions.append(f"for {whose}, {'; '.join(panel.winner_doubts)}")
    found = [f"Caution: {'; '.join(cautions)}"] if cautions else []
    found += [f"{whose} {panel.tie_words}"] if panel.tie_words else []
    return [*found, *_range_words(pareto, panels), *remarks(pareto)]


def _range_words(pareto: Pareto, panels: list[Panel]) -> list[str]:
    """Sum up the winners' changes against the baseline, if there are several."""
    compared = [panel for panel in panels if panel.cost_change_pct is not None]
    if len(compared) < 2:
        return []
    changes = [panel.cost_change_pct or 0 for panel in compared]
    words = f"Over {len(changes)} loads: {percent(max(changes))} to {percent(min(changes))}"
    words += f" against {pareto.baseline.system}"
    faults = [
        f"{fault} at {listed([each.title for each in compared if each.baseline_fault == fault])}"
        for fault in sorted({each.baseline_fault for each in compared} - {""})
    ]
    return [f"{words}, which {listed(faults)}" if faults else words]


def remarks(pareto: Pareto) -> list[str]:
    """Say what the plot includes, leaves out or has changed."""
    runs, points = pareto.runs, pareto.points
    found = [count(len(runs), "run")]
    if pareto.per == "setting":
        found[0] += f" in {count(len(points), 'setting')}"
    if (loads := points.load.nunique()) > 1:
        found[0] += f" at {loads:,} loads"
    lacked = listed([metric(name).noun for name in pareto.goal.axes[::-1]], "or")
    for amount, what in (
        ((~points.within_sla & ~points.sla_untested).sum(), "over the SLA"),
        (points.sla_untested.sum(), "not tested against the SLA, and cannot win"),
        ((~points.served_load).sum(), "served under 95% of the load, and cannot win"),
        (is_suspect(runs).sum(), "suspect"),
        (pareto.hidden_runs, "suspect and hidden"),
        (pareto.failed_runs, "failed and left out"),
        (pareto.incomplete_runs, f"left out for lack of {lacked}"),
    ):
        if amount:
            found.append(f"{amount:,} {what}")
    if shown := " or ".join(f"{target:,.0f}" for target in scaled_counts(runs)):
        found.append(f"request counts differ, so runs are scaled to {shown} requests")
    if knobs := [metric(name).noun for name in pareto.baseline.unfiltered]:
        lack = f"{pareto.baseline.system} has no run at the chosen {listed(knobs)}"
        found.append(f"{lack}, so the baseline is its best at any")
    return found


def rows(pareto: Pareto, panels: list[Panel]) -> pd.DataFrame:
    """List the points, each with its change against the baseline's best point."""
    points, goal = pareto.points, pareto.goal
    reference = np.full(len(points), np.nan)
    is_met = pd.Series(pd.NA, points.index, dtype="boolean")
    for panel in panels:
        if panel.reference:
            reference[panel.points.index] = panel.reference[goal.cost]
            if not (goal.untested or panel.reference["sla_untested"]):
                is_met[panel.points.index] = panel.reference["within_sla"]
    change_pct = (points[goal.cost] / reference - 1) * 100
    added = {"baseline": pareto.baseline.system}
    if name := _CHANGE_COLUMNS.get(metric(goal.cost).unit):
        added[f"{name}_vs_baseline_pct"] = change_pct
    added |= {"cost_metric": goal.cost, "cost_vs_baseline_pct": change_pct}
    within_sla = goal.known_within_sla(points)
    table = points.drop(columns=["setting", "sla_untested"]).assign(within_sla=within_sla)
    return table.assign(**added, baseline_within_sla=is_met)
