"""What the trials so far say of any setting: its cost, its p99, and whether it would fail."""

from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.tuner.goal import Goal, Results
from jouletrace.models.tuner.prior import Prior, PriorName
from jouletrace.models.tuner.process import UNKNOWN_LEVEL_SD, Belief, Inputs, Kernels, Posterior
from jouletrace.models.tuner.space import Space

_KNOWN_LEVEL_SD = 0.5
# Penalised log costs this far above the lowest begin to be compressed.
_PENALTY_KNEE = 0.1


@dataclass(frozen=True)
class Outlook:
    """An entry per setting."""

    log_cost: Belief
    sla_chance: Floats


@dataclass(frozen=True)
class _Described:
    cost: Inputs
    p99: Inputs | None


class Beliefs:
    """Processes on logarithms, since knobs scale results more than they shift them."""

    def __init__(self, space: Space, goal: Goal, prior: PriorName, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._space, self._goal = space, goal
        self._prior = Prior(rng, space, goal.loop, prior)
        self._kernels = Kernels(rng, space.knobs)
        self._whole_space = None if space.rows is None else self._describe(space.rows)
        self._cost: Posterior | None = None
        self._p99: Posterior | None = None
        self._failure: Posterior | None = None

    def learn(self, rows: Floats, results: Results, failed_rows: Floats) -> None:
        """Replace what was learnt with these trials, of which at least one worked."""
        seen = self._describe(rows)
        self._cost = Posterior(self._kernels, seen.cost, self._log_costs(results))
        if seen.p99:
            self._p99 = Posterior(self._kernels, seen.p99, np.log(results["p99_us"]))
        if len(failed_rows):
            has_failed = np.r_[np.zeros(len(rows)), np.ones(len(failed_rows))]
            everywhere = self._without_prior(np.vstack([rows, failed_rows]))
            self._failure = Posterior(self._kernels, everywhere, has_failed)

    def outlook(self, rows: Floats, *, with_noise: bool) -> Outlook:
        assert self._cost
        inputs = (rows is self._space.rows and self._whole_space) or self._describe(rows)
        sla_chance = np.ones(len(rows))
        if self._p99 and inputs.p99:
            log_p99 = self._p99.at(inputs.p99, with_noise=with_noise)
            sla_chance = log_p99.chance_below(np.log(self._goal.sla_us))
        return Outlook(self._cost.at(inputs.cost, with_noise=with_noise), sla_chance)

    def working_chance(self, rows: Floats) -> Floats:
        if not self._failure:
            return np.ones(len(rows))
        return self._failure.at(self._without_prior(rows), with_noise=True).chance_below(0.5)

    def _log_costs(self, results: Results) -> Floats:
        if not (self._goal.penalty and self._goal.has_sla):
            return np.asarray(np.log(self._goal.cost(results)))
        # A hundredfold cliff would drown the few percent that matter. This keeps the order.
        logs = np.log(self._goal.penalised_cost(results))
        above = np.log1p((logs - logs.min()) / _PENALTY_KNEE)
        return np.asarray(logs.min() + _PENALTY_KNEE * above)

    def _describe(self, rows: Floats) -> _Described:
        unit, imagined = self._space.unit(rows), self._prior.results(rows)
        cost = Inputs.from_draws(unit, np.log(self._goal.cost(imagined)), UNKNOWN_LEVEL_SD)
        if self._goal.penalty or not self._goal.has_sla:
            return _Described(cost, None)
        level_sd = _KNOWN_LEVEL_SD if self._prior.knows_p99_scale else UNKNOWN_LEVEL_SD
        return _Described(cost, Inputs.from_draws(unit, np.log(imagined["p99_us"]), level_sd))

    def _without_prior(self, rows: Floats) -> Inputs:
        return Inputs.from_draws(self._space.unit(rows), np.zeros((len(rows), 1)), _KNOWN_LEVEL_SD)
