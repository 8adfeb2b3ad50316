import numpy as np
import pytest

from jouletrace.models.tuner.process import Belief, Inputs, Kernels, Posterior


def inputs(unit):
    return Inputs.from_draws(unit, np.zeros((len(unit), 1)), 1.0)


def test_improvement_and_chance_agree_with_sampling():
    belief = Belief(np.array([0.3, 0.7]), np.array([[0.0], [1.0]]), np.array([[0.5], [2.0]]))
    rng = np.random.default_rng(0)
    drawn = np.r_[rng.normal(0, 0.5, 300_000), rng.normal(1, 2, 700_000)]
    gain = np.maximum(0.4 - drawn, 0).mean()
    assert belief.expected_improvement(0.4) == pytest.approx(gain, rel=0.01)
    assert belief.chance_below(0.4) == pytest.approx((drawn < 0.4).mean(), rel=0.01)


def test_the_shape_is_learnt_and_noisier_trials_leave_more_doubt():
    def doubt(noise):
        rng = np.random.default_rng(0)
        unit = rng.random((300, 2))
        truth = 0.3 * np.sin(3 * unit[:, 0]) + 0.2 * unit[:, 1] ** 2
        read = truth[:60] + rng.normal(0, noise, 60)
        posterior = Posterior(Kernels(rng, ("itr_us", "dvfs_ghz")), inputs(unit[:60]), read)
        belief = posterior.at(inputs(unit[60:]), with_noise=True)
        assert np.std(belief.mean() - truth[60:]) < 0.01 + noise / 2 < np.std(truth) / 2
        return np.mean(belief.weights @ belief.sds)

    assert doubt(0.05) > 2 * doubt(0.005)
