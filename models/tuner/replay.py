"""Run the tuner against a stored sweep. It sees only the settings that it asks for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Floats
from jouletrace.models.tuner.goal import RESULT_FIELDS
from jouletrace.models.tuner.landscape import NOTHING_FOUND_PCT, Landscape
from jouletrace.models.tuner.prior import PriorName
from jouletrace.models.tuner.search import Tuner

DEFAULT_TRIALS = 12
MOST_TRIALS = 100
MOST_SEED = 2**32 - 1


@dataclass(frozen=True)
class Plan:
    trials: int = DEFAULT_TRIALS
    seed: int = 0
    # Each trial returns one stored repeat, as a live machine would, in place of their median.
    noisy: bool = False
    prior: PriorName = "model"


@dataclass(frozen=True)
class Step:
    """Settings are positions in the landscape."""

    tried: int
    results: dict[str, float]
    # What the tuner would answer if stopped here; None while nothing has met the SLA.
    chosen: int | None


@dataclass(frozen=True)
class Replay:
    landscape: Landscape
    plan: Plan
    # Fewer than planned if the settings ran out.
    steps: tuple[Step, ...]

    def excess_pct(self) -> Floats:
        """Of each step's choice, by its medians. Null if there is none, or it breaks the SLA."""
        known = self.landscape.settings.excess_pct.to_numpy()
        return np.array([np.nan if s.chosen is None else known[s.chosen] for s in self.steps])

    def scores_pct(self) -> Floats:
        """The excess after every planned trial, in a form that can be averaged."""
        scores = np.nan_to_num(self.excess_pct(), nan=NOTHING_FOUND_PCT)
        return np.pad(scores, (0, self.plan.trials - len(scores)), mode="edge")

    def rows(self) -> pd.DataFrame:
        """A row per trial, for commands and exports."""
        landscape, goal = self.landscape, self.landscape.goal
        settings = landscape.settings
        tried = settings.iloc[[step.tried for step in self.steps]].reset_index(drop=True)
        chosen = settings.reindex([step.chosen for step in self.steps]).reset_index(drop=True)
        results = pd.DataFrame(
            [step.results for step in self.steps], columns=list(RESULT_FIELDS), dtype=float
        )
        verdicts = (results.p99_us <= goal.sla_us).astype("boolean")
        return pd.DataFrame(
            {
                "trial": np.arange(1, len(tried) + 1),
                "itr_us": tried.itr_us,
                "dvfs_ghz": tried.dvfs_ghz,
                **results,
                "edp_js": results.energy_j * results.time_s,
                "meets_sla": verdicts.where(results.p99_us.notna() & goal.has_sla),
                "best_itr_us": chosen.itr_us,
                "best_dvfs_ghz": chosen.dvfs_ghz,
                "excess_pct": self.excess_pct(),
                "random_excess_pct": landscape.random_excess_pct(len(tried)),
                **landscape.sweep.keys,
                "objective": goal.objective,
                "sla_us": goal.sla_us if goal.has_sla else np.nan,
                "seed": self.plan.seed,
                "origin": tried.origin,
            }
        )


def replay(landscape: Landscape, plan: Plan) -> Replay:
    tuner = Tuner(
        landscape.space, landscape.goal, seed=plan.seed, noisy=plan.noisy, prior=plan.prior
    )
    repeat_picker = np.random.default_rng([plan.seed, 2]) if plan.noisy else None
    steps: list[Step] = []
    while len(steps) < plan.trials and (setting := tuner.ask()):
        tried = landscape.position(setting)
        trial = tuner.tell(setting, landscape.measure(tried, repeat_picker))
        best = tuner.best()
        chosen = landscape.position(best.setting) if best and best.meets_sla else None
        steps.append(Step(tried, trial.results, chosen))
    return Replay(landscape, plan, tuple(steps))
