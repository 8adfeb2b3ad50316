"""The Pareto page's controls, its answer and its table of best points."""

from dataclasses import replace
from typing import Any

from dash import html

from jouletrace.layouts.components import card, caution, graph, headline, note, slot, swatch, table
from jouletrace.layouts.controls import FILTERS, HIDE_SUSPECT, SLA, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.pareto.marks import GOAL_SIGNS, goal_names
from jouletrace.models.labels import number, percent, setting_label
from jouletrace.models.metrics import metric
from jouletrace.models.pareto import answers
from jouletrace.models.pareto.best import PERCENT_RULE, BestPoint, Panel
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.runs import Run, is_missing

CONTROLS = (
    *FILTERS,
    Control("per", "A point for each of the", "radio", section="View", keeps_zoom=True),
    replace(SLA, narrow=True),
    Control("loop", "Energy against", "radio", narrow=True),
    Control("baseline", "Compare with", keeps_zoom=True),
    HIDE_SUSPECT,
    Control("predicted", "Overlay predicted fronts", "switch", keeps_zoom=True),
    Control("log", "Log axes", "switch"),
)


def body() -> list[Any]:
    hint = "Click a point for its runs and traces. Drag to zoom."
    return [graph("fronts", note(hint), "fill"), slot("best"), slot("drawer")]


def answer(pareto: Pareto, panels: list[Panel]) -> list[Any]:
    remarks = [f"Caution: {'; '.join(found)}" for found in [panels[0].winner_cautions] if found]
    remarks += [
        f"At {panel.title}, {caution}"
        for panel in panels[1:]
        if (caution := pareto.uneven_lengths.get(panel.load))
    ]
    changes = [p.cost_change_pct for p in panels if p.cost_change_pct is not None]
    if len(changes) > 1:
        remarks.append(
            f"Over {len(changes)} loads: {percent(max(changes))} to {percent(min(changes))} "
            f"against {pareto.baseline}"
        )
    return headline(answers.answer(pareto, panels[0]), [*remarks, *answers.remarks(pareto)])


def _with_spread(pareto: Pareto, point: Run, name: str) -> str:
    spread = point[f"{name}_sd"]
    has_spread = pareto.query.per == "setting" and not is_missing(spread)
    return number(point[name]) + (f" ± {number(spread, 2)}" if has_spread else "")


def best_table(
    pareto: Pareto, panels: list[Panel], colours: dict[str, str], parameters: Parameters
) -> html.Section:
    def row(panel: Panel, best: BestPoint) -> list[Any]:
        point = best.point
        changes = zip(best.goals, best.changes_pct, strict=True)
        return [
            panel.title if best is panel.best[0] else "",
            swatch(point["system"], colours[point["system"]]),
            " ".join(GOAL_SIGNS[goal] for goal in best.goals),
            html.A(setting_label(point), href=href("", parameters, point=point["point_id"])),
            _with_spread(pareto, point, pareto.x),
            _with_spread(pareto, point, pareto.y),
            number(point["repeats"]),
            "\n".join(f"{GOAL_SIGNS[g]} {percent(c)}" for g, c in changes if c is not None),
            caution("; ".join(best.cautions)) if best.cautions else "",
        ]

    headings = ["Load", "System", "Best", "Setting", metric(pareto.x).title, metric(pareto.y).title]
    headings += ["Runs", f"Against {pareto.baseline}" if pareto.baseline else "Change", "Cautions"]
    rows = [row(panel, best) for panel in panels for best in panel.best]
    signs = ", ".join(f"{GOAL_SIGNS[goal]} {name}" for goal, name in goal_names(pareto).items())
    method = (
        f"{signs}. Each is compared with the baseline's best point for the same goal, as "
        f"{PERCENT_RULE}. ± is the standard deviation over repeats; the noise of a lead is "
        "the standard error of the difference from the runner-up."
    )
    return card("Each system's best points", table(headings, rows, (4, 5, 6, 7)), note(method))
