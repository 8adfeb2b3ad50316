"""A Pareto plot as a sentence, as remarks, and as rows."""

import numpy as np
import pandas as pd

from jouletrace.models.labels import count, quantity, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.pareto.best import Panel, panels
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.repeats import is_suspect, scaled_counts


def answer(pareto: Pareto, panel: Panel) -> list[str]:
    """One sentence, in pieces: every second one is to be stressed."""
    winner, sla = panel.winner, f"p99 ≤ {pareto.query.sla_us:g} µs"
    at = f"At {panel.title}" if panel.load is not None else f"For {panel.title}"
    who = f"{winner['system']} with {setting_label(winner)}"
    if not winner["within_sla"]:
        p99 = quantity(winner["p99_us"], "µs")
        return [f"{at}, ", f"nothing meets {sla}", f". The nearest miss is {who}, at {p99}."]
    cost = pareto.cost_text(winner[pareto.y])
    performance = quantity(winner[pareto.x], metric(pareto.x).unit)
    performance = f"at p99 {performance}" if pareto.loop == "open" else f"in {performance}"
    scope = f" within {sla}" if pareto.has_sla else ""
    pieces = [f"{at}, ", who, f" uses the least {pareto.cost_words}{scope}: {cost} {performance}"]
    change, reference = panel.cost_change_pct, panel.reference
    if change is not None and reference and reference["point_id"] != winner["point_id"]:
        pieces[-1] += ", "
        pieces.append(f"{abs(change):.1f}% {'more' if change > 0 else 'less'}")
        misses = "" if reference["within_sla"] else ", which misses the SLA"
        pieces.append(f" than {pareto.baseline}’s {pareto.cost_text(reference[pareto.y])}{misses}")
    pieces[-1] += "."
    return pieces


def remarks(pareto: Pareto) -> list[str]:
    """What the plot includes, leaves out or has changed."""
    runs, points = pareto.runs, pareto.points
    found = [count(len(runs), "run")]
    if pareto.query.per == "setting":
        found[0] += f" in {count(len(points), 'setting')}"
    for amount, what in (
        (int((~points.within_sla).sum()), "over the SLA"),
        (int(is_suspect(runs).sum()), "suspect"),
        (pareto.hidden_runs, "suspect and hidden"),
        (pareto.failed_runs, "failed and left out"),
        (
            pareto.incomplete_runs,
            f"left out for lack of {pareto.cost_words} or {metric(pareto.x).label.lower()}",
        ),
    ):
        if amount:
            found.append(f"{amount:,} {what}")
    if pareto.y != "energy_j":
        found.append("no energy was measured, so CPU busy time stands in for it")
    if shown := " or ".join(f"{target:,.0f}" for target in scaled_counts(runs)):
        found.append(f"request counts differ, so runs are scaled to {shown} requests")
    return found


def rows(pareto: Pareto) -> pd.DataFrame:
    """The points as a table, each with its change against the baseline's least-energy point."""
    points = pareto.points
    reference = np.full(len(points), np.nan)
    for panel in panels(pareto):
        if panel.reference:
            reference[panel.points.index] = panel.reference[pareto.y]
    name = "energy_vs_baseline_pct" if pareto.y == "energy_j" else "busy_vs_baseline_pct"
    changes = {name: (points[pareto.y] / reference - 1) * 100}
    return points.drop(columns="setting").assign(baseline=pareto.baseline, **changes)
