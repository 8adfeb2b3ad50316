"""The few runs that would most firm up a plan."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from jouletrace.models.labels import rate_words
from jouletrace.models.plan.answers import measured_doubts, setting_words, unheld_levels
from jouletrace.models.plan.curves import DAY_H
from jouletrace.models.plan.outlook import BORROWED, GUESS, MEASURED, PREDICTED, UNKNOWN
from jouletrace.models.plan.plans import Plan
from jouletrace.models.plan.strategies import NO_SETTING

MOST_NEXT_RUNS = 5
# What is least sure comes first.
_RANKS = {UNKNOWN: 0, GUESS: 1, BORROWED: 2, PREDICTED: 2, MEASURED: 3}


@dataclass(frozen=True)
class NextRun:
    system: str
    setting: str
    load: float
    reason: str = field(compare=False)
    # What the plan rests on until it is made, and for how many hours a day.
    basis: str = field(compare=False)
    hours: float = field(compare=False)

    @property
    def words(self) -> str:
        load = f"{rate_words(self.load)} requests/s" if self.load else "no load"
        return f"{self.system} with {self.setting} at {load}: {self.reason}"


def next_runs(plan: Plan) -> list[NextRun]:
    """What is unknown comes first, then guesses, predictions, and doubtful measurements.

    Within each kind, the runs that stand for more hours come first.
    """
    found = [*_for_unknown_loads(plan), *_for_steps(plan), *_for_stock(plan)]
    found.sort(key=lambda run: (_RANKS[run.basis], -run.hours))
    return list(dict.fromkeys(found))[:MOST_NEXT_RUNS]


def _tuned(plan: Plan, choice: int) -> tuple[str, str]:
    return plan.tuned.outlook.system, setting_words(plan, "schedule", choice)


def _for_unknown_loads(plan: Plan) -> Iterator[NextRun]:
    if len(unheld := unheld_levels(plan)):
        level, fastest = int(unheld.index[-1]), plan.tuned.outlook.fastest()
        if plan.tuned.evidence.basis[fastest, level] != MEASURED:
            reason = "no setting is known to hold this load"
            yield NextRun(*_tuned(plan, fastest), unheld.load[level], reason, UNKNOWN, DAY_H)
    rows = plan.parts["schedule"]
    lowest = rows[(rows.choice != NO_SETTING) & (rows.load < plan.tuned.outlook.loads[0])]
    for _, own in lowest.groupby(lowest.load > 0):
        row = own.iloc[0]
        reason = "nothing was measured at so low a load" if row.load else "idle power is unknown"
        yield NextRun(*_tuned(plan, row.choice), row.load, reason, row.basis, own.hours.sum())


def _for_steps(plan: Plan) -> Iterator[NextRun]:
    """A step is sure once its setting is measured at the highest load that it must hold."""
    limit = "the headroom" if plan.request.headroom_pct else "the highest load"
    for strategy in ("static", "schedule"):
        for step, rows in plan.steps[strategy]:
            top, load = rows.iloc[-1], plan.tuned.raised[rows.index[-1]]
            owner = f"the step up to {rate_words(step.up_to_load)}"
            owner = "the single setting" if strategy == "static" else owner
            if top.headroom_basis != MEASURED:
                reason, hours = f"{limit} of {owner} was not measured", rows.hours.sum()
                yield NextRun(*_tuned(plan, top.choice), load, reason, top.headroom_basis, hours)
    rows = plan.parts["schedule"]
    for (choice, column), doubts in measured_doubts(plan).items():
        hours = rows.hours[(rows.choice == choice) & (rows.source == column)].sum()
        load = plan.tuned.outlook.loads[column]
        yield NextRun(*_tuned(plan, choice), load, "; ".join(doubts), MEASURED, hours)


def _for_stock(plan: Plan) -> Iterator[NextRun]:
    if not plan.stock:
        load, reason = plan.request.curve.peak, "a saving needs a baseline"
        yield NextRun("the stock system", "its own settings", load, reason, UNKNOWN, DAY_H)
        return
    rows = plan.parts["baseline"]
    for basis, own in rows[~rows.is_measured].groupby("basis"):
        row = own.loc[own.hours.idxmax()]
        named = plan.stock.outlook.system, setting_words(plan, "baseline", row.choice)
        # Between two of its loads, stock power is nearly a straight line.
        basis = MEASURED if basis == PREDICTED else basis
        yield NextRun(*named, row.load, "the saving rests on it", str(basis), own.hours.sum())
