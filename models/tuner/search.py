"""The ask/tell tuner. It knows nothing of where results come from, and does not name the winner.

It models the cost, each bounded metric, the server's capacity and failure, each by a Gaussian
process. The acquisition is the expected improvement in cost × the chance of being allowed to win.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jouletrace.models.arrays import Columns, Floats, Mask
from jouletrace.models.blas import use_one_thread
from jouletrace.models.goals import Goal
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.repeats import Loop
from jouletrace.models.tuner.options import SearchOptions
from jouletrace.models.tuner.prior import Prior, Quantity, quantity_like
from jouletrace.models.tuner.process import Hyperprior, Inputs, Kernels, Posterior, Prediction
from jouletrace.models.tuner.space import Level, Rows, Setting, Space

_COST = Hyperprior((0.04, 1.2), (0.012, 1.2), level_effect=0.6, weakened_share=0.5)
_BOUNDED = Hyperprior((0.08, 1.2), (0.015, 1.2), level_effect=0.4, weakened_share=0.5)
# An overloaded server's throughput follows the model closely, but scatters from run to run.
_CAPACITY = Hyperprior((0.03, 0.7), (0.04, 0.6), level_effect=0.2, weakened_share=0.1)
_FAILURE = Hyperprior((0.1, 0.7), (0.015, 0.9), level_effect=0.6, weakened_share=0)

# In a space too large to score: settings scored per round, and rounds that close in on the leader.
_SAMPLED = 512
_REFINEMENTS = 2
# How far chance may move the first trial from the centre, as a squared distance.
_FIRST_TRIAL_JITTER = 0.3
# Penalised log costs this far above the lowest begin to be compressed.
_PENALTY_KNEE = 0.1

# Gives a number for each of some settings.
Score = Callable[[Rows], Floats]


class Tuner:
    """Call `ask`, measure that setting, `tell` the results, and repeat.

    The next setting depends only on the seed and the trials told, so telling a new tuner the same
    trials resumes a search.
    """

    def __init__(self, space: Space, goal: Goal, loop: Loop, options: SearchOptions) -> None:
        use_one_thread()
        self._space, self._goal, self._loop, self._options = space, goal, loop, options
        self._prior = Prior(np.random.default_rng(options.seed), space, loop)
        self._needed = [goal.cost, *(bound.metric for bound in goal.bounds)]
        self._tried: Rows = np.empty((0, len(space.knobs)), np.intp)
        self._results: Columns = {n: np.empty(0) for n in (*self._needed, "load", "achieved_rps")}
        self._kernels: dict[Hyperprior, Kernels] = {}
        self._whole_space: dict[Quantity | None, Inputs] = {}

    def tell(self, setting: Mapping[str, Level], results: Mapping[str, Any] | None) -> None:
        """Take a run or a setting's means, or None for a failure. All must cover the same work."""
        self._tried = np.vstack([self._tried, self._space.row(setting)])
        given = {} if results is None or results.get("status") == "failed" else results
        for name, values in self._results.items():
            self._results[name] = np.append(values, np.asarray(given.get(name), float))

    def ask(self) -> Setting | None:
        """Choose the setting to try next, or give None once there is nothing left to try."""
        space, rng = self._space, np.random.default_rng([self._options.seed, 1, len(self._tried)])
        score = self._acquisition() if self._has_worked.any() else self._opening(rng)

        def highest(rows: Rows) -> Rows | None:
            is_open = ~(rows[:, None] == self._closed).all(axis=2).any(axis=1)
            return rows[np.where(is_open, score(rows), -np.inf).argmax()] if is_open.any() else None

        if space.rows is not None:
            leader = highest(space.rows)
        else:
            leader = highest(np.vstack([space.sample(rng, _SAMPLED), *self._near_cheapest(rng)]))
            for _ in range(_REFINEMENTS):
                if leader is not None:
                    leader = highest(np.vstack([leader, space.around(rng, leader, _SAMPLED // 2)]))
        return None if leader is None else space.setting(leader)

    @property
    def _has_worked(self) -> Mask:
        """A trial that lacks what the goal needs counts as a failure."""
        return np.asarray(np.isfinite([self._results[name] for name in self._needed]).all(axis=0))

    @property
    def _can_win(self) -> Mask:
        return self._has_worked & self._goal.can_win(self._results)

    @property
    def _closed(self) -> Rows:
        return self._tried[~self._has_worked] if self._options.noisy else self._tried

    def _near_cheapest(self, rng: np.random.Generator) -> list[Rows]:
        if not (can_win := self._can_win).any():
            return []
        cheapest = self._tried[can_win][self._results[self._goal.cost][can_win].argmin()]
        return [cheapest, self._space.around(rng, cheapest, _SAMPLED // 2)]

    def _opening(self, rng: np.random.Generator) -> Score:
        """With nothing to go on, start near the centre, then move as far as can be from failures.

        The acquisition goes to the edges by itself, and needs a middle to compare them with.
        """

        def centrality(rows: Rows) -> Floats:
            off_centre = (self._space.places(rows) - 0.5) ** 2 + 0.5 * self._space.is_text(rows)
            return np.asarray(_FIRST_TRIAL_JITTER * rng.random(len(rows)) - off_centre.sum(axis=1))

        def novelty(rows: Rows) -> Floats:
            return np.asarray(self._space.squared_gaps(rows, self._tried).sum(axis=2).min(axis=1))

        return novelty if len(self._tried) else centrality

    def _acquisition(self) -> Score:
        goal, factors = self._goal, []
        if self._can_win.any() or (self._options.penalty and goal.served_load(self._results).any()):
            factors.append(self._expected_improvement())
        if not self._options.penalty:
            factors += [self._chance_within(b.metric, b.limit, b.is_upper) for b in goal.bounds]
        if not goal.served_load(self._results).all():
            factors.append(self._chance_of_keeping_up())
        if not self._has_worked.all():
            factors.append(self._chance_of_working())
        return lambda rows: np.prod([np.ones(len(rows)), *(f(rows) for f in factors)], axis=0)

    def _expected_improvement(self) -> Score:
        worked, is_rival = self._has_worked, self._can_win
        costs = self._results[self._goal.cost][worked]
        values, quantity = _logarithms(costs), self._quantity(self._goal.cost, costs)
        if self._options.penalty and self._goal.bounds:
            values, is_rival = self._penalised(values), self._goal.served_load(self._results)
        predict = self._fit(_COST, quantity, self._tried[worked], values)
        if self._options.noisy:
            # One lucky trial must not set the mark for all the others.
            values = predict(self._tried[worked]).mean()
        best = values.min(where=is_rival[worked], initial=values.max())
        return lambda rows: predict(rows).expected_improvement(best)

    def _penalised(self, log_costs: Floats) -> Floats:
        """Apply the paper's penalty: each unit beyond a bound adds the whole cost again."""
        for bound in self._goal.bounds:
            values = self._results[bound.metric][self._has_worked]
            beyond = np.where(bound.is_met(values), 0, abs(values - bound.limit))
            log_costs = log_costs + np.log1p(beyond)
        # A hundredfold cliff would drown the few percent that matter. This keeps the order.
        above = np.log1p((log_costs - log_costs.min()) / _PENALTY_KNEE)
        return np.asarray(log_costs.min() + _PENALTY_KNEE * above)

    def _chance_within(self, name: str, limit: float, is_upper: bool) -> Score:
        worked = self._has_worked
        with_limit = np.append(self._results[name][worked], limit)
        values, quantity = _logarithms(with_limit), self._quantity(name, with_limit)
        predict = self._fit(_BOUNDED, quantity, self._tried[worked], values[:-1])
        return lambda rows: predict(rows).chance_within(values[-1], is_upper)

    def _chance_of_keeping_up(self) -> Score:
        """A trial that fell short shows the server's capacity. One that kept up shows its floor."""
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = self._results["achieved_rps"] / self._results["load"]
        kept_up = self._goal.served_load(self._results)
        order = np.argsort(kept_up, kind="stable")
        order = order[np.isfinite(shares[order])]
        quantity: Quantity | None = "capacity" if self._options.prior == "model" else None
        values = np.log(shares[order].clip(1e-3, 1))
        censoring = kept_up[order].astype(float)
        predict = self._fit(_CAPACITY, quantity, self._tried[order], values, censoring)
        return lambda rows: predict(rows).chance_within(np.log(1 - LOAD_TOLERANCE), is_upper=False)

    def _chance_of_working(self) -> Score:
        """Classify settings by a hidden quantity that is above zero where a trial works."""
        signs = np.where(self._has_worked, 1.0, -1.0)
        predict = self._fit(_FAILURE, "soundness", self._tried, 0 * signs, signs)

        def chance(rows: Rows) -> Floats:
            found = predict(rows).chance_within(0, is_upper=False)
            # Failures teach the cost model nothing, so their region would stay promising for ever.
            return np.where(found < 0.5, 1e-6 * found, found)

        return chance

    def _quantity(self, name: str, values: Floats) -> Quantity | None:
        has_model = self._options.prior == "model" and values.min() > 0
        return quantity_like(name, self._loop) if has_model else None

    def _fit(
        self,
        hyperprior: Hyperprior,
        quantity: Quantity | None,
        tried: Rows,
        values: Floats,
        censoring: Floats | None = None,
    ) -> Callable[[Rows], Prediction]:
        def inputs(rows: Rows) -> Inputs:
            if rows is not self._space.rows:
                return self._prior.inputs(quantity, rows)
            if quantity not in self._whole_space:
                self._whole_space[quantity] = self._prior.inputs(quantity, rows)
            return self._whole_space[quantity]

        if hyperprior not in self._kernels:
            rng = np.random.default_rng([self._options.seed, 3])
            self._kernels[hyperprior] = Kernels(rng, self._space, hyperprior)
        posterior = Posterior(self._kernels[hyperprior], inputs(tried), values, censoring)
        return lambda rows: posterior.at(inputs(rows), with_noise=not self._options.noisy)


def _logarithms(values: Floats) -> Floats:
    """Knobs scale results more than they shift them. Where some are 0 or less, keep the order."""
    if values.min() > 0:
        return np.log(values)
    return np.arcsinh(values / (np.abs(values).max() or 1))
