"""The top of the front page: the answer, and a card with each system's best setting."""

from typing import Any

from dash import html

from jouletrace.layouts.components import caution, headline, note, swatch, tag
from jouletrace.layouts.links import Parameters, href, why_href
from jouletrace.models.compare.intervals import Change
from jouletrace.models.labels import count
from jouletrace.models.metrics import metric
from jouletrace.models.pareto import answers
from jouletrace.models.pareto.best import BestPoint, Panel
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.runs import Run

# With more cards than this, each leaves its figures to the table, so that the plot stays in sight.
_MOST_FULL_CARDS = 5


def answer(
    pareto: Pareto,
    panel: Panel,
    changes: dict[str, Change],
    colours: dict[str, str],
    parameters: Parameters,
    carried: Parameters,
) -> list[Any]:
    """Lead with what each system saves, or else with the winner. `changes` are by system."""
    cautions = [f"Caution: {'; '.join(pareto.goal.cautions)}"] if pareto.goal.cautions else []
    pieces = answers.savings(pareto, panel, changes) or answers.answer(pareto, panel)
    sentence, doubts = headline(pieces, cautions)
    own = [best for best in panel.best if best.point["system"] == pareto.baseline.system]
    shown = [*panel.named, *own]
    if panel.reference and not own:
        shown.append(BestPoint((), panel.reference))
    is_brief = len(shown) > _MOST_FULL_CARDS

    def card(best: BestPoint) -> html.Li:
        point, change = best.point, changes.get(best.point["system"])
        runs: Any = count(point["repeats"] if pareto.per == "setting" else 1, "run")
        # A baseline that is filtered out has no point to open.
        if own or not panel.is_baseline(point):
            runs = html.A(runs, href=href("", parameters, point=point["point_id"]))
        colour: Any = {"--swatch": colours[point["system"]]}
        return html.Li(
            [
                html.Header([swatch(point["system"], colour["--swatch"]), *_tags(panel, point)]),
                html.P(_result(pareto, panel, best, carried), className="result"),
                html.P(pareto.setting_words(point), className="setting"),
                *_small_print(pareto, panel, best, change, runs, is_brief),
            ],
            className="card leads" if panel.is_tied_for_best(point) else "card",
            style=colour,
        )

    remarks = answers.remarks(pareto)
    if unnamed := len(panel.best) - len(panel.named) - len(own):
        remarks.insert(0, f"{count(unnamed, 'more system')} in the table below")
    cards = html.Ul(list(map(card, shown)), className="systems brief" if is_brief else "systems")
    return [sentence, *([doubts] if cautions else []), cards, note(" · ".join(remarks))]


def _tags(panel: Panel, point: Run) -> list[html.Span]:
    found = [tag("Baseline")] if panel.is_baseline(point) else []
    if panel.is_tied_for_best(point) and len(panel.best) > 1:
        found.append(tag("Tied for best" if panel.tied_systems[1:] else "Best", "good"))
    return found


def _result(pareto: Pareto, panel: Panel, best: BestPoint, carried: Parameters) -> list[Any]:
    point, goal = best.point, pareto.goal
    if not point["can_win"]:
        return [html.Strong(answers.fault_title(point), className="fault")]
    if (change := best.changes_pct[0] if best.changes_pct else None) is None or not panel.reference:
        return [html.Strong(goal.cost_text(point[goal.cost]))]
    address = why_href(
        point["point_id"], carried, panel.reference["point_id"], pareto.hidden_runs > 0
    )
    named: dict[str, Any] = {"aria-label": f"Why does {point['system']} differ from the baseline?"}
    return [
        html.Strong(answers.change_words(change)),
        f" {metric(goal.cost).short_noun} ",
        html.A("Why?", href=address, className="button why", **named),
    ]


def _small_print(
    pareto: Pareto, panel: Panel, best: BestPoint, change: Change | None, runs: Any, is_brief: bool
) -> list[html.P]:
    point, goal = best.point, pareto.goal
    cost = goal.cost_text(point[goal.cost])
    if not point["can_win"]:
        return [note([f"This nearest miss {goal.miss_words(point)}, at {cost} · ", runs])]
    figures = (cost if change else "") + answers.performance_words(pareto, point)
    lines: list[list[Any]] = [[figures.strip(), runs]]
    if change and (not is_brief or answers.is_within_noise(change)):
        lines.append([answers.interval_words(change)])
    doubts = list(best.cautions)
    if change and panel.baseline_fault:
        doubts.append(f"the baseline {panel.baseline_fault}")
    tie = f"Ties with {count(len(best.near), 'other')}" if best.near else ""
    lines.append([tie, caution("; ".join(doubts)) if doubts else ""])
    kept = ([part for part in line if part != ""] for line in lines)
    return [note([piece for part in line for piece in (" · ", part)][1:]) for line in kept if line]
