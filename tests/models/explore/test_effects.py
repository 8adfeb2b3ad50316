"""Shares of the variance, against effects that were planted."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from jouletrace.models.explore.effects import shares
from jouletrace.models.explore.variance import Split
from jouletrace.models.knobs import KNOB_FIELDS

DELAYS_US, GHZ, SLEEPS = (10, 20, 50, 100, 200, 400), (1.2, 1.6, 2.0, 2.4, 2.8), ("C1", "C3", "C6")
GRID = pd.DataFrame(product(DELAYS_US, GHZ, SLEEPS), columns=["itr_us", "dvfs_ghz", "knob_sleep"])
PLANTED = {"dvfs_ghz": 0.5, "itr_us": 0.25, "knob_sleep": 0, "interactions": 0.15}
NOISE = 0.1


def standard(values):
    return (values - values.mean()) / values.std(ddof=0)


def planted(interactions=PLANTED["interactions"]):
    """The delay's effect is a U, which a correlation would miss. The sleep state has none."""
    delay, ghz = standard((np.log(GRID.itr_us) - 4.2) ** 2), standard(GRID.dvfs_ghz**2)
    parts = {0.25: delay, 0.5: ghz, interactions: delay * ghz}
    return GRID.assign(y=1000 + sum(share**0.5 * part for share, part in parts.items()))


def split(settings, repeats=1, noise=0.0, seed=0):
    """Run each setting so many times, and split the variance of the results."""
    runs = settings.loc[settings.index.repeat(repeats)]
    ys = runs.y + np.random.default_rng(seed).normal(0, noise**0.5, len(runs))
    folded = ys.groupby(level=0).agg(y="mean", y_sd="std", y_runs="count")
    absent = {name: None for name in KNOB_FIELDS if name not in settings}
    return Split(1, "a", "", shares(settings.assign(**absent, **folded), "y"))


def parts(found):
    return {part.name: part.share for part in found.parts}


def test_a_full_grid_gives_the_planted_shares_exactly():
    found = split(planted(), 2)
    expected = {name: share / 0.9 for name, share in PLANTED.items()} | {"repeat noise": 0}
    assert parts(found) == pytest.approx(expected, abs=1e-9)
    assert found.cautions == []


def test_one_knobs_share_is_omega_squared():
    """Worked by hand: SS between is 42 on 2 degrees of freedom, and SS within is 6 on 6."""
    points = pd.DataFrame({"knob_k": list("abc"), "y": [2.0, 3, 7], "y_sd": 1.0, "y_runs": 3})
    found = shares(points.assign(**dict.fromkeys(KNOB_FIELDS)), "y")
    assert (found.effects[0].share, found.noise) == pytest.approx(((42 - 2) / 49, 9 / 49))


@pytest.mark.parametrize("design", ["even", "more repeats where it is cheap", "half missing"])
def test_noise_and_an_uneven_sweep_do_not_bias_the_shares(design):
    def trial(seed):
        settings = planted()
        if design == "half missing":
            settings = settings.sample(frac=0.5, random_state=seed)
        is_favoured = (settings.dvfs_ghz < 2) & (settings.itr_us > 50)
        repeats = np.where(is_favoured, 20, 1) if "cheap" in design else 3
        return split(settings, repeats, NOISE, seed)

    trials = [trial(seed) for seed in range(40)]
    means = pd.DataFrame(map(parts, trials)).mean().to_dict()
    assert means == pytest.approx(PLANTED | {"repeat noise": NOISE}, abs=0.025)
    real = [part for found in trials for part in found.parts if part.is_knob and PLANTED[part.name]]
    assert np.mean([abs(part.share - PLANTED[part.name]) < part.margin for part in real]) >= 0.8
    assert np.mean([part.margin for part in real]) < 0.15


def test_a_knob_with_no_effect_gets_nothing_from_the_knob_that_it_follows():
    settings = planted(0)
    is_slanted = (
        settings.knob_sleep.map(SLEEPS.index) * 2 - settings.dvfs_ghz.map(GHZ.index)
    ).abs()
    settings = settings[is_slanted <= 1]
    assert settings.y.groupby(settings.knob_sleep).transform("mean").var() > 0.4 * settings.y.var()
    found = split(settings, 2)
    assert (parts(found)["knob_sleep"], parts(found)["dvfs_ghz"]) == pytest.approx((0, 2 / 3))
    assert "CPU frequency and sleep mostly changed with other knobs" in found.cautions[0]


def test_knobs_that_changed_together_share_one_figure():
    settings = planted(0).query("knob_sleep == 'C1'")
    found = split(settings.assign(power_cap_w=settings.dvfs_ghz * 50), 2)
    assert parts(found)["dvfs_ghz+power_cap_w"] == pytest.approx(2 / 3)
    assert parts(found)["itr_us"] == pytest.approx(1 / 3)
    assert found.cautions[0].startswith("CPU frequency and power cap are confounded")


def test_without_repeats_interactions_cannot_be_told_from_noise():
    found = split(planted())
    assert parts(found)["interactions or noise"] == pytest.approx(0.15 / 0.9)
    assert found.shares.noise is None
    assert "no setting was repeated, so noise was not measured" in found.cautions


def test_one_knob_at_a_time_cannot_show_interactions():
    settings = planted(0).query("knob_sleep == 'C1' and (itr_us == 10 or dvfs_ghz == 1.2)")
    found = split(settings, 2)
    assert parts(found) == pytest.approx({"dvfs_ghz": 2 / 3, "itr_us": 1 / 3, "repeat noise": 0})
    assert "too few combinations were tried to show interactions" in found.cautions


def test_one_run_left_to_the_os_does_not_confound_the_grid():
    automatic = {"itr_mode": "adaptive", "dvfs_mode": "governor", "knob_sleep": "C6", "y": 2000}
    found = split(pd.concat([planted(0), pd.DataFrame([automatic])], ignore_index=True), 2)
    assert parts(found)["dvfs_ghz"] == pytest.approx(2 / 3)
    assert found.cautions == ["1 setting apart from the grid left out"]


@pytest.mark.parametrize("size", [80, 2000])
def test_a_random_search_over_continuous_knobs_is_fitted_with_curves(size):
    delay, ghz = np.random.default_rng(0).uniform(1, 3, (2, size))
    ys = 0.2**0.5 * standard((delay - 2) ** 2) + 0.8**0.5 * standard(ghz)
    found = split(pd.DataFrame({"itr_us": delay, "dvfs_ghz": ghz, "y": ys}))
    assert parts(found) == pytest.approx(
        {"dvfs_ghz": 0.8, "itr_us": 0.2, "interactions or noise": 0}, abs=0.02
    )
    assert any(caution.startswith("a curve is fitted") for caution in found.cautions)


def test_a_share_that_noise_could_give_is_said_to_be_so():
    settings = GRID.query("knob_sleep == 'C1' and itr_us < 100 and dvfs_ghz < 2.2").assign(y=1000)
    effects = [e for seed in range(20) for e in split(settings, 1, 1, seed).shares.effects]
    assert np.mean([effect.may_be_chance for effect in effects]) >= 0.85
    real = split(planted(), 3, NOISE).shares.effects
    assert [effect.may_be_chance for effect in real] == [False, False, True]
