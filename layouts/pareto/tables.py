"""The front page's detail: the best settings at every load, and how far each one holds."""

from itertools import pairwise
from typing import Any

from dash import html

from jouletrace.layouts.components import card, caution, disclosure, note, swatch, table
from jouletrace.layouts.links import Parameters, href, why_href
from jouletrace.models.compare.picked import Savings
from jouletrace.models.labels import NOT_MEASURED, count, listed, number
from jouletrace.models.metrics import metric
from jouletrace.models.pareto import answers
from jouletrace.models.pareto.best import MOST_SYSTEMS_NAMED, BestPoint, Panel
from jouletrace.models.pareto.points import Pareto, best_factors
from jouletrace.models.plan.reach import reach
from jouletrace.models.runs import Run, is_missing

_MOST_ROWS = 200
_MOST_TIES_LISTED = 12
_SPREAD = "± is the standard deviation over repeats."


def reach_card(pareto: Pareto, panel: Panel, colours: dict[str, str]) -> html.Section | None:
    """Say up to what load each system's best setting was seen to hold."""
    points = [best.point for best in panel.best if "least_energy" in best.goals]
    lines = [
        html.Li([swatch(point["system"], colours[point["system"]]), f" {found.words}."])
        for point in points[: MOST_SYSTEMS_NAMED + 1]
        if (found := reach(pareto.workload, pareto.goal, point))
    ]
    title = f"If the load rises above {panel.title}, with each system's best setting kept"
    return card(title, html.Ul(lines, className="reach")) if lines else None


def best_tables(
    pareto: Pareto,
    panels: list[Panel],
    shown: Panel,
    colours: dict[str, str],
    parameters: Parameters,
    carried: Parameters,
) -> list[html.Details]:
    """`panels` hold the best points for every goal. Ties are listed for the load that is shown."""
    goal, savings, baseline = pareto.goal, Savings(pareto), pareto.baseline.system
    measures = [*(metric(name).title for name in goal.axes), "Runs"]
    against = [f"Against {baseline}"] if baseline else []

    def described(point: Run) -> list[Any]:
        address = href("", parameters, point=point["point_id"], focus=())
        return [
            swatch(point["system"], colours[point["system"]]),
            html.A(pareto.setting_words(point), href=address),
            *(_with_spread(pareto, point, name) for name in goal.axes),
            number(point["repeats"]),
        ]

    def saving(panel: Panel, best: BestPoint) -> list[Any]:
        point, reference = best.point, panel.reference
        change = dict(zip(best.goals, best.changes_pct, strict=True)).get("least_energy")
        if change is None or not reference:
            return ["baseline" if panel.is_baseline(point) else NOT_MEASURED]
        address = why_href(
            point["point_id"], carried, reference["point_id"], pareto.hidden_runs > 0
        )
        why = html.A("Why?", href=address, className="why")
        interval = note(answers.interval_words(savings.of(point, reference)))
        return [answers.change_words(change), " ", why, interval]

    def cheapest(panel: Panel, best: BestPoint) -> list[Any]:
        change = [saving(panel, best)] if baseline else []
        return [panel.title, *described(best.point), *change, _notes(panel, best)]

    def other(panel: Panel, best: BestPoint) -> list[Any]:
        changes = [
            html.Div(f"{answers.change_words(change)} {_goal_noun(pareto, kind)}")
            for kind, change in zip(best.goals, best.changes_pct, strict=True)
            if change is not None and kind != "least_energy"
        ]
        goals = listed([_goal_words(pareto, kind) for kind in best.goals if kind != "least_energy"])
        compared = [changes or NOT_MEASURED] if baseline else []
        return [panel.title, goals, *described(best.point), *compared, _notes(panel, best)]

    def section(title: str, headings: list[str], rows: list[Any], make: Any, said: str) -> Any:
        numeric = [at for at, heading in enumerate(headings) if heading in measures]
        if len(rows) > _MOST_ROWS:
            said += f" These are the first {_MOST_ROWS} of {len(rows):,} rows. The CSV has all."
        made = [make(*row) for row in rows[:_MOST_ROWS]]
        if headings[0] == "Load":
            # A load is named once, above its rows.
            for above, row in reversed(list(pairwise(made))):
                row[0] = "" if row[0] == above[0] else row[0]
        return disclosure(title, table(headings, made, numeric), note(said)) if rows else None

    bests = [(panel, best) for panel in panels for best in panel.best]
    least = [each for each in bests if "least_energy" in each[1].goals or not each[1].goals]
    ties = [
        (best.point, point)
        for best in shown.best
        if "least_energy" in best.goals
        for point in best.near[:_MOST_TIES_LISTED]
    ]
    other_goals = [_goal_words(pareto, k) for k in best_factors(goal) if k != "least_energy"]
    # An empty one keeps its place, so that the others stay open or closed as the view changes.
    return [
        section(
            "Each system's best setting" + (" at every load" if panels[1:] else ""),
            ["Load", "System", "Setting", *measures, *against, "Notes"],
            least,
            cheapest,
            f"A change is against the baseline's best setting at the same load. {_SPREAD}",
        ),
        section(
            f"Settings that tie with a system's best, at {shown.title}",
            ["System", "Setting", *measures, "Against that best"],
            ties,
            lambda best, point: [*described(point), _behind(best[goal.cost], point[goal.cost])],
            "Each is closer to the best than the standard error of their difference, so the runs "
            f"cannot tell them apart. Up to {_MOST_TIES_LISTED} are listed for a system. {_SPREAD}",
        ),
        section(
            f"Best for other goals: {listed(other_goals)}",
            ["Load", "Goal", "System", "Setting", *measures, *against, "Notes"],
            [each for each in bests if set(each[1].goals) - {"least_energy"}],
            other,
            f"A change is against the baseline's best setting for the same goal. {_SPREAD}",
        ),
    ]


def _with_spread(pareto: Pareto, point: Run, name: str) -> str:
    spread = point[f"{name}_sd"]
    has_spread = pareto.per == "setting" and not is_missing(spread)
    return number(point[name]) + (f" ± {number(spread, 2)}" if has_spread else "")


def _behind(best: float, value: float) -> str:
    return answers.change_words((value - best) / (abs(best) or 1) * 100, 2)


def _goal_noun(pareto: Pareto, kind: str) -> str:
    return " × ".join(metric(name).short_noun for name in best_factors(pareto.goal)[kind][::-1])


def _goal_words(pareto: Pareto, kind: str) -> str:
    is_most = metric(best_factors(pareto.goal)[kind][0]).better == "higher"
    return f"{'most' if is_most else 'least'} {_goal_noun(pareto, kind)}"


def _notes(panel: Panel, best: BestPoint) -> list[Any]:
    doubts = list(best.cautions)
    if panel.baseline_fault and any(change is not None for change in best.changes_pct):
        doubts.append(f"the baseline {panel.baseline_fault}")
    ties = [note(f"ties with {count(len(best.near), 'other')}")] if best.near else []
    return [caution("; ".join(doubts)), *ties]
