"""A replay's outcome in words."""

import numpy as np

from jouletrace.models.goals import Goal, Ranking
from jouletrace.models.knobs import knob
from jouletrace.models.labels import count, listed, number
from jouletrace.models.metrics import metric
from jouletrace.models.repeats import scaled_counts
from jouletrace.models.runs import Run, is_missing
from jouletrace.models.tuner.landscape import Landscape
from jouletrace.models.tuner.replay import Replay


def excess_words(value: float) -> str:
    return f"{number(value, 1)}%" if 0 < value < 0.1 else f"{value:,.1f}%"


def verdict(goal: Goal, point: Run) -> str:
    """Say in a few words why a judged trial or setting cannot win."""
    if point["status"] == "failed":
        return "failed"
    if not point["served_load"]:
        return "overloaded"
    if is_missing(point[goal.cost]) or point["sla_untested"]:
        return "not measured"
    return "over the SLA"


def requirement_words(goal: Goal, miss: Run, is_bound_ever_met: bool) -> str:
    """Say what no setting does, given the nearest miss."""
    if not miss["served_load"]:
        return "keeps up with the load"
    meets = f"meets {goal.bounds_words}"
    return f"that keeps up with the load {meets}" if is_bound_ever_met else meets


def _found_at(replay: Replay) -> int | None:
    """Give the trial from which the tuner's choice was the true best, and stayed so."""
    wrong = np.flatnonzero(replay.excess_pct() != 0)
    first = int(wrong[-1]) + 2 if len(wrong) else 1
    return first if first <= len(replay.steps) else None


def _with_cost(landscape: Landscape, position: int, goal: Goal) -> str:
    return f"{landscape.words(position)} ({goal.cost_text(landscape.points[position][goal.cost])})"


def answer(replay: Replay) -> tuple[str, str]:
    """Write the headline, and the sentence that follows it."""
    landscape, goal, made = replay.landscape, replay.landscape.goal, len(replay.steps)
    if (best := landscape.best) is None:
        nearest = int(landscape.ranking.positions[0])
        miss = landscape.points[nearest]
        lack = requirement_words(goal, miss, landscape.settings.within_sla.any())
        return (
            f"No setting of this sweep {lack}.",
            f"The nearest miss is {landscape.words(nearest)}, which {goal.miss_words(miss)}.",
        )
    truth, among = _with_cost(landscape, best, goal), count(len(landscape.settings), "setting")
    chosen, random_pct = replay.steps[-1].chosen, landscape.random_excess_pct(made)
    if chosen is not None and (trial := _found_at(replay)):
        tie = "" if chosen == best else f"{landscape.words(chosen)}, which ties with "
        if not tie:
            trial = next(n for n in range(trial, made + 1) if replay.steps[n - 1].chosen == best)
        return (
            f"Trial {trial} found {tie}the best of {among}: {truth}.",
            f"Random search would by then average {excess_words(random_pct[trial - 1])} above it.",
        )
    after = f"After {count(made, 'trial')}"
    if chosen is None:
        headline = f"{after}, no setting tried can win."
    elif not landscape.points[chosen]["can_win"]:
        fault = goal.miss_words(landscape.points[chosen])
        headline = f"{after} the choice is {landscape.words(chosen)}, which on average {fault}."
    else:
        excess = excess_words(replay.excess_pct()[-1])
        headline = f"{after} the choice is {landscape.words(chosen)}, {excess} above the best."
    return (
        headline,
        f"The best of {among} is {truth}. "
        f"Random search would average {excess_words(random_pct[-1])} above it.",
    )


def cautions(landscape: Landscape) -> list[str]:
    """Give the cautions that Fronts gives for the same filters and goal."""
    found = [*landscape.goal.cautions, *landscape.ranking.cautions]
    return [f"Caution: {'; '.join(found)}"] if found else []


def other_goal_words(landscape: Landscape, usual: Goal) -> str:
    """Name the setting that Fronts shows by default, where energy × time is the cost here."""
    words = "Energy × time is the default cost for a closed loop"
    if landscape.runs[usual.cost].isna().all():
        return words
    settings = usual.settings(landscape.runs)
    ranking = Ranking(settings, usual, np.flatnonzero(settings[usual.cost].notna()))
    if not ranking.best["can_win"]:
        return f"{words}; on Fronts, nothing meets {usual.bounds_words}"
    setting = _with_cost(landscape, int(ranking.positions[0]), usual)
    doubts = f" ({'; '.join(ranking.cautions)})" if ranking.cautions else ""
    return f"{words}; the {usual.words}, which Fronts shows, is at {setting}{doubts}"


def remarks(landscape: Landscape) -> list[str]:
    """Say what was searched, and which settings cannot win."""
    settings, goal = landscape.settings, landscape.goal
    names = [knob(name).abbreviation or metric(name).noun for name in landscape.knobs]
    found = [f"searched {listed(names)}"]
    has_failed = settings.status == "failed"
    for amount, what in (
        ((~settings.within_sla & ~settings.sla_untested).sum(), "over the SLA"),
        ((settings.sla_untested & ~has_failed).sum(), "not tested against the SLA"),
        ((~settings.served_load).sum(), "with under 95% of the load served"),
        ((settings[goal.cost].isna() & ~has_failed).sum(), f"with no {metric(goal.cost).noun}"),
        (has_failed.sum(), "that failed"),
    ):
        if amount:
            found.append(f"{count(amount, 'setting')} {what}")
    if shown := " or ".join(f"{target:,.0f}" for target in scaled_counts(landscape.runs)):
        found.append(f"request counts differ, so runs are scaled to {shown} requests")
    if landscape.best is not None and landscape.points[landscape.best][goal.cost] <= 0:
        found.append("the least cost is not above 0, so an excess is a share of the costs' range")
    return found
