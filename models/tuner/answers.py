"""A replay's outcome in words."""

import numpy as np

from jouletrace.models.labels import count, plain, quantity, swept_label
from jouletrace.models.tuner.goal import Goal
from jouletrace.models.tuner.landscape import Landscape
from jouletrace.models.tuner.replay import Replay


def cost_words(goal: Goal) -> str:
    return goal.metric.label[0].lower() + goal.metric.label[1:]


def goal_words(goal: Goal) -> str:
    within = f" within a p99 of {plain(goal.sla_us)} µs" if goal.has_sla else ""
    return f"lowest {cost_words(goal)}{within}"


def knob_words(landscape: Landscape, position: int) -> str:
    return swept_label(landscape.settings.iloc[position])


def excess_words(value: float) -> str:
    return f"{value:.1g}%" if 0 < value < 0.1 else f"{value:,.1f}%"


def found_at(replay: Replay) -> int | None:
    """The trial from which the tuner's choice was the true best, and stayed so."""
    wrong = np.flatnonzero(replay.excess_pct() != 0)
    first = int(wrong[-1]) + 2 if len(wrong) else 1
    return first if first <= len(replay.steps) else None


def answer(replay: Replay) -> tuple[str, str]:
    """The headline, and what follows it."""
    landscape, goal, made = replay.landscape, replay.landscape.goal, len(replay.steps)
    settings, best = landscape.settings, landscape.true_best
    if best is None:
        nearest = int(settings.p99_us.argmin())
        return (
            f"No setting of this sweep meets a p99 of {plain(goal.sla_us)} µs.",
            f"The nearest is {knob_words(landscape, nearest)}, at "
            f"{quantity(settings.p99_us.iloc[nearest], 'µs')}. Raise the SLA to search it.",
        )
    truth = (
        f"{knob_words(landscape, best)} ({quantity(settings.cost.iloc[best], goal.metric.unit)})"
    )
    among, chosen = count(len(settings), "setting"), replay.steps[-1].chosen
    random_pct = landscape.random_excess_pct(made)
    if trial := found_at(replay):
        return (
            f"Trial {trial} found the best of {among}: {truth}.",
            f"Random search would by then average {excess_words(random_pct[trial - 1])} above it.",
        )
    after, excess_pct = f"After {count(made, 'trial')}", replay.excess_pct()[-1]
    if chosen is None:
        headline = f"{after}, none has met the SLA."
    elif np.isnan(excess_pct):
        headline = f"{after} the choice is {knob_words(landscape, chosen)}, whose median p99 "
        headline += "breaks the SLA."
    else:
        headline = f"{after} the choice is {knob_words(landscape, chosen)}, "
        headline += f"{excess_words(excess_pct)} above the best."
    return (
        headline,
        f"The best of {among} is {truth}. "
        f"Random search would average {excess_words(random_pct[-1])} above it.",
    )
