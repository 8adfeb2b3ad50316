import numpy as np
import pytest
from scipy.stats import norm, truncnorm

from jouletrace.models.tuner.process import Hyperprior, Inputs, Kernels, Posterior, Prediction
from jouletrace.models.tuner.space import Space

SPACE = Space({"itr_us": range(0, 200, 10), "dvfs_ghz": np.arange(12, 27) / 10})
PLACES = SPACE.places(SPACE.rows)


def inputs(at, mean=None, level_sd=1.0):
    none = np.zeros((len(at), 1))
    return Inputs(SPACE.rows[at], none[:, 0] if mean is None else mean[at], level_sd, (none,) * 3)


def kernels(smooth=(0.1, 1), noise=(0.015, 1), weakened_share=0):
    return Kernels(np.random.default_rng(0), SPACE, Hyperprior(smooth, noise, 0.1, weakened_share))


def test_improvement_and_chance_agree_with_sampling():
    mixture = Prediction(np.array([0.3, 0.7]), np.array([[0.0], [1.0]]), np.array([[0.5], [2.0]]))
    rng = np.random.default_rng(0)
    drawn = np.r_[rng.normal(0, 0.5, 300_000), rng.normal(1, 2, 700_000)]
    gain = np.maximum(0.4 - drawn, 0).mean()
    assert mixture.expected_improvement(0.4) == pytest.approx(gain, rel=0.01)
    assert mixture.chance_within(0.4, True) == pytest.approx((drawn < 0.4).mean(), rel=0.01)
    assert mixture.chance_within(0.4, False) == pytest.approx((drawn > 0.4).mean(), rel=0.01)


def test_the_shape_is_learnt_and_noisier_trials_leave_more_doubt():
    truth = 0.3 * np.sin(3 * PLACES[:, 0]) + 0.2 * PLACES[:, 1] ** 2

    def doubt(noise):
        rng = np.random.default_rng(0)
        seen, unseen = np.split(rng.permutation(len(truth)), [50])
        posterior = Posterior(kernels(), inputs(seen), truth[seen] + rng.normal(0, noise, 50))
        found = posterior.at(inputs(unseen), with_noise=True)
        assert np.std(found.mean() - truth[unseen]) < 0.01 + noise / 2 < np.std(truth) / 2
        return np.mean(found.weights @ found.sds)

    assert doubt(0.05) > 2 * doubt(0.005)


@pytest.mark.parametrize("side", [1, -1])
def test_a_censored_trial_gives_the_moments_of_a_truncated_normal(side):
    only_a_level = kernels(smooth=(1e-5, 0), noise=(1e-5, 0))
    posterior = Posterior(only_a_level, inputs([0]), np.array([0.5]), np.array([side]))
    found = posterior.at(inputs([7]), with_noise=False)
    expected = truncnorm(0.5, np.inf) if side > 0 else truncnorm(-np.inf, 0.5)
    assert found.means == pytest.approx(expected.mean(), rel=1e-4)
    assert found.sds == pytest.approx(expected.std(), rel=1e-4)
    assert expected.std() < norm.std()


def test_the_prior_stands_until_trials_contradict_it():
    expected = PLACES[:, 0] + PLACES[:, 1]
    slow, fast = np.flatnonzero(PLACES[:, 1] == 0), np.flatnonzero(PLACES[:, 1] == 1)

    def effect_of_frequency(readings):
        """Every trial is at the lowest frequency, so only the prior can speak of the highest."""
        posterior = Posterior(kernels(weakened_share=0.5), inputs(slow, expected), readings)
        predicted = posterior.at(inputs(fast, expected), with_noise=False).mean()
        return np.mean(predicted - readings)

    assert effect_of_frequency(expected[slow]) > 0.9
    assert effect_of_frequency(np.zeros(len(slow))) < 0.1
