"""The ask/tell tuner. It knows nothing of where results come from."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.blas import use_one_thread
from jouletrace.models.runs import is_missing
from jouletrace.models.tuner.beliefs import Beliefs
from jouletrace.models.tuner.goal import RESULT_FIELDS, Goal, Results
from jouletrace.models.tuner.prior import PriorName
from jouletrace.models.tuner.space import Setting, Space

# In a space too large to score: settings scored per round, and rounds that close in on the leader.
_SAMPLED = 512
_REFINEMENTS = 2


@dataclass(frozen=True)
class Trial:
    setting: Setting
    # Those of RESULT_FIELDS that were measured; none if the trial is of no use.
    results: dict[str, float]
    fault: str | None


@dataclass(frozen=True)
class Best:
    setting: Setting
    # Medians over the trials of this setting that worked.
    results: dict[str, float]
    repeats: int
    # If false, no setting met the SLA, and this one came nearest.
    meets_sla: bool


class Tuner:
    """Call `ask`, measure that setting, `tell` the results, and repeat; then read `best`.

    The next setting depends only on the seed and the trials told, so telling a new tuner the same
    trials resumes a search. With `noisy`, a setting may be asked for again, and the best is
    judged by the model, so that one lucky trial does not win.
    """

    def __init__(
        self,
        space: Space,
        goal: Goal,
        *,
        seed: int = 0,
        noisy: bool = False,
        prior: PriorName = "model",
    ) -> None:
        use_one_thread()
        self.space, self.goal = space, goal
        self.trials: list[Trial] = []
        self._seed, self._noisy = seed, noisy
        self._beliefs = Beliefs(space, goal, prior, seed)
        self._learnt_trials = 0

    def ask(self) -> Setting | None:
        """The setting most worth trying; None once there is nothing left to try."""
        rng = np.random.default_rng([self._seed, 1, len(self.trials)])
        rows, best = self.space.rows, self.best()
        if rows is None:
            rows = self.space.sample(rng, _SAMPLED)
            if best:
                centre = self.space.row(best.setting)
                rows = np.vstack([rows, centre, self.space.around(rng, centre, _SAMPLED // 2)])
        if best is None:
            return self._highest(rows, self._novelty(rng, rows))
        worth = self._worth(rows, best)
        for _ in range(_REFINEMENTS if self.space.rows is None else 0):
            leader = rows[worth.argmax()]
            rows = np.vstack([leader, self.space.around(rng, leader, _SAMPLED // 2)])
            worth = self._worth(rows, best)
        return self._highest(rows, worth)

    def tell(self, setting: Mapping[str, float], results: Results | None) -> Trial:
        """`results` may be a run, or None for a failure. All trials must cover the same work."""
        row, fault = self.space.row(setting), self.goal.fault(results)
        given = results if results is not None and not fault else {}
        kept = {key: float(given[key]) for key in RESULT_FIELDS if not is_missing(given.get(key))}
        self.trials.append(Trial(self.space.setting(row), kept, fault))
        return self.trials[-1]

    def best(self) -> Best | None:
        """The best of the settings tried; None until a trial has worked."""
        repeats: dict[tuple[float, ...], list[Trial]] = {}
        for trial in self.trials:
            if not trial.fault:
                repeats.setdefault(tuple(trial.setting.values()), []).append(trial)
        tried = [self._folded(trials) for trials in repeats.values()]
        inside = [one for one in tried if one.meets_sla]
        if not inside:
            return min(tried, key=lambda one: one.results["p99_us"], default=None)
        if not self._noisy:
            return min(inside, key=lambda one: self.goal.cost(one.results))
        outlook = self._learnt().outlook(_rows(self.space, inside), with_noise=False)
        return inside[np.lexsort((outlook.log_cost.mean(), outlook.sla_chance < 0.5))[0]]

    def _folded(self, trials: list[Trial]) -> Best:
        medians = {
            key: statistics.median(values.tolist()) for key, values in _columns(trials).items()
        }
        return Best(trials[0].setting, medians, len(trials), bool(self.goal.meets_sla(medians)))

    def _learnt(self) -> Beliefs:
        if self._learnt_trials < len(self.trials):
            worked = [trial for trial in self.trials if not trial.fault]
            failed = [trial for trial in self.trials if trial.fault]
            rows, failed_rows = _rows(self.space, worked), _rows(self.space, failed)
            self._beliefs.learn(rows, _columns(worked), failed_rows)
            self._learnt_trials = len(self.trials)
        return self._beliefs

    def _worth(self, rows: Floats, best: Best) -> Floats:
        """Expected improvement × the chance of meeting the SLA × the chance of working."""
        beliefs = self._learnt()
        outlook = beliefs.outlook(rows, with_noise=not self._noisy)
        worth = outlook.sla_chance
        if best.meets_sla or self.goal.penalty:
            worth = worth * outlook.log_cost.expected_improvement(self._log_cost_to_beat(best))
        # Failures teach the cost model nothing, so their region would stay promising for ever.
        chance = beliefs.working_chance(rows)
        worth = worth * np.where(chance < 0.5, 1e-6 * chance, chance)
        return np.where(self._is_open(rows), worth, -np.inf)

    def _log_cost_to_beat(self, best: Best) -> float:
        if self._noisy:
            outlook = self._learnt().outlook(_rows(self.space, [best]), with_noise=False)
            return float(outlook.log_cost.mean()[0])
        return float(np.log(self.goal.penalised_cost(best.results)))

    def _novelty(self, rng: np.random.Generator, rows: Floats) -> Floats:
        """With nothing to go on: any setting first, then as far as can be from the failures."""
        if not self.trials:
            return rng.random(len(rows))
        gaps = self.space.unit(rows)[:, None] - self.space.unit(_rows(self.space, self.trials))
        return np.where(self._is_open(rows), (gaps**2).sum(axis=2).min(axis=1), -np.inf)

    def _is_open(self, rows: Floats) -> Floats:
        closed = [trial for trial in self.trials if trial.fault or not self._noisy]
        return np.asarray(~(rows[:, None] == _rows(self.space, closed)).all(axis=2).any(axis=1))

    def _highest(self, rows: Floats, scores: Floats) -> Setting | None:
        return self.space.setting(rows[scores.argmax()]) if scores.max() > -np.inf else None


def _rows(space: Space, tried: list[Trial] | list[Best]) -> Floats:
    return np.array([list(one.setting.values()) for one in tried]).reshape(-1, len(space.knobs))


def _columns(trials: list[Trial]) -> dict[str, Floats]:
    shared = [key for key in RESULT_FIELDS if all(key in trial.results for trial in trials)]
    return {key: np.array([trial.results[key] for trial in trials]) for key in shared}
