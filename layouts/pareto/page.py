"""The Pareto page's controls, its answer and its table of best points."""

from typing import Any

from dash import html

from jouletrace.layouts.components import card, caution, graph, headline, note, slot, swatch, table
from jouletrace.layouts.controls import AS_KNOB, FILTERS, GOAL, HIDE_SUSPECT, Control
from jouletrace.layouts.links import Parameters, href
from jouletrace.layouts.pareto.marks import GOAL_SIGNS, goal_names
from jouletrace.models.labels import number, percent
from jouletrace.models.metrics import metric
from jouletrace.models.pareto import answers
from jouletrace.models.pareto.best import PERCENT_RULE, BestPoint, Panel
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.runs import Run, is_missing

CONTROLS = (
    *FILTERS,
    AS_KNOB,
    *GOAL,
    Control("baseline", "Compare with", keeps_zoom=True),
    Control("per", "A point for each of the", "radio", section="View", keeps_zoom=True),
    Control("size", "Size", keeps_zoom=True, narrow=True),
    Control("shade", "Shade", keeps_zoom=True, narrow=True),
    Control("loop", "Plot against", "radio"),
    HIDE_SUSPECT,
    Control("predicted", "Overlay predicted fronts", "switch", keeps_zoom=True),
    Control("log", "Log axes", "switch"),
)


def body() -> list[Any]:
    hint = "Click a point for its runs and traces. Drag to zoom."
    return [graph("fronts", note(hint), "fill"), slot("best"), slot("drawer")]


def answer(pareto: Pareto, panels: list[Panel]) -> list[Any]:
    return headline(answers.answer(pareto, panels[0]), answers.summary(pareto, panels))


def _with_spread(pareto: Pareto, point: Run, name: str) -> str:
    spread = point[f"{name}_sd"]
    has_spread = pareto.per == "setting" and not is_missing(spread)
    return number(point[name]) + (f" ± {number(spread, 2)}" if has_spread else "")


def best_table(
    pareto: Pareto, panels: list[Panel], colours: dict[str, str], parameters: Parameters
) -> html.Section:
    axes, baseline = pareto.goal.axes, pareto.baseline.system

    def row(panel: Panel, best: BestPoint) -> list[Any]:
        point = best.point
        changes = zip(best.goals, best.changes_pct, strict=True)
        cautions = list(best.cautions)
        if panel.baseline_fault and any(change is not None for change in best.changes_pct):
            cautions.append(f"the baseline {panel.baseline_fault}")
        return [
            panel.title if best is panel.best[0] else "",
            swatch(point["system"], colours[point["system"]]),
            " ".join(GOAL_SIGNS[goal] for goal in best.goals),
            html.A(pareto.setting_words(point), href=href("", parameters, point=point["point_id"])),
            *(_with_spread(pareto, point, name) for name in axes),
            number(point["repeats"]),
            "\n".join(f"{GOAL_SIGNS[g]} {percent(c)}" for g, c in changes if c is not None),
            caution("; ".join(cautions)) if cautions else "",
        ]

    headings = ["Load", "System", "Best", "Setting", *(metric(name).title for name in axes)]
    headings += ["Runs", f"Against {baseline}" if baseline else "Change", "Cautions"]
    rows = [row(panel, best) for panel in panels for best in panel.best]
    signs = ", ".join(f"{GOAL_SIGNS[goal]} {name}" for goal, name in goal_names(pareto).items())
    method = (
        f"{signs}. Each is compared with the baseline's best point for the same goal, as "
        f"{PERCENT_RULE}. ± is the standard deviation over repeats; the noise of a lead is "
        "the standard error of the difference from the runner-up."
    )
    numeric = range(4, len(headings) - 1)
    return card("Each system's best points", table(headings, rows, numeric), note(method))
