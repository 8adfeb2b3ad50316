import math

import numpy as np
import pytest
from scipy import stats

from jouletrace.models.compare.intervals import Means, Noise, change
from jouletrace.models.compare.picked import Pick, picked_change


def means(*settings):
    numbers = np.repeat(np.arange(len(settings)), [len(runs) for runs in settings])
    return Means.of(np.concatenate(settings).astype(float), numbers, len(settings))


def test_one_run_a_setting_gives_scipys_paired_interval_on_logarithms():
    a, b = np.array([100, 220, 310, 95, 4000.0]), np.array([104, 226, 330, 97, 4150.0])
    found = change(means(*a[:, None]), means(*b[:, None]))
    expected = stats.ttest_rel(np.log(b), np.log(a)).confidence_interval()
    assert [found.low_pct, found.high_pct] == pytest.approx(100 * np.expm1(expected))
    assert [found.a, found.b] == pytest.approx([stats.gmean(a), stats.gmean(b)])
    assert found.change_pct == pytest.approx(100 * (found.b / found.a - 1))
    assert (found.pairs, found.verdict) == (5, "higher")


def test_one_pair_gives_welchs_interval_around_the_ratio_of_its_means():
    a, b = np.array([100, 101, 99.5, 100.2]), np.array([96, 91, 94, 95.5])
    found = change(means(a), means(b))
    around = stats.ttest_ind(b / b.mean(), a / a.mean(), equal_var=False).confidence_interval()
    expected = 100 * (b.mean() / a.mean() * np.exp(around) - 1)
    assert [found.low_pct, found.high_pct] == pytest.approx(expected)
    assert (found.a, found.b, found.verdict) == (a.mean(), b.mean(), "lower")


def test_two_lone_runs_are_never_called_different_unless_they_can_borrow_a_noise():
    found = change(means([100]), means([300]))
    assert (found.verdict, found.basis, found.more_repeats) == ("unclear", None, 2)
    assert found.change_pct == pytest.approx(200) and math.isnan(found.low_pct)
    borrowed = change(means([100]), means([300]), (Noise(0.01**2, 20), Noise()))
    assert (borrowed.verdict, borrowed.basis) == ("higher", "borrowed")


@pytest.mark.parametrize(
    ("b", "verdict"), [(76, "unclear"), (77, "unclear"), (75, "unclear"), (90, "higher")]
)
def test_repeats_that_never_vary_are_good_only_to_their_last_digit(b, verdict):
    found = change(means([76] * 3), means([b] * 3))
    assert (found.verdict, found.basis) == (verdict, "rounding")
    assert found.low_pct < found.change_pct < found.high_pct


def test_zeros_count_and_missing_values_do_not():
    found = change(means([0, 0], [10, 10], [np.nan]), means([5, 5], [15, 15], [7]))
    assert (found.a, found.b, found.change_pct, found.pairs) == (5, 10, 100, 2)
    from_nothing = change(means([0, 0, 0]), means([50, 52, 51]))
    assert from_nothing.verdict == "higher" and math.isnan(from_nothing.change_pct)
    assert change(means([0, 0]), means([0, 0])).change_pct == 0
    assert change(means([np.nan]), means([1])).pairs == 0


def test_two_settings_with_many_repeats_show_a_change_that_differs_between_them():
    noise = np.linspace(0.995, 1.005, 10)
    found = change(means(100 * noise, 200 * noise), means(105 * noise, 216 * noise))
    assert found.verdict == "higher" and found.depends_on_setting


def test_no_number_of_repeats_settles_a_change_that_goes_both_ways():
    noise = np.linspace(0.999, 1.001, 4)
    found = change(means(*[100 * noise] * 10), means(*[111 * noise, 91 * noise] * 5))
    assert (found.verdict, found.more_repeats, found.depends_on_setting) == ("unclear", None, True)


def test_the_repeats_asked_for_do_settle_it():
    more = change(means([99, 100, 101]), means([100, 101, 102])).more_repeats
    # The textbook answer, for a change of one standard deviation, is 17 on each side.
    assert 3 + more == 17


@pytest.mark.parametrize(("pairs", "runs_a", "runs_b"), [(1, 2, 10), (3, 2, 2), (200, 1, 8)])
def test_skewed_noise_and_unequal_repeats_are_seldom_called_a_change(pairs, runs_a, runs_b):
    random = np.random.default_rng(1)

    def side(runs):
        values = np.exp(0.4 * random.standard_normal(pairs * runs))
        return Means.of(values, np.repeat(np.arange(pairs), runs), pairs)

    assert np.mean([change(side(runs_a), side(runs_b)).is_real for _ in range(400)]) <= 0.07


def test_the_luckiest_of_many_equal_settings_is_seldom_called_better():
    random, usual, none = np.random.default_rng(2), Noise(0.01**2, 50), np.empty(0)
    naive, allowed = [], []
    for _ in range(200):
        first, *rest = 100 + random.standard_normal(101)
        a = Pick(means([first]), usual, none, none)
        b = Pick(means([min(rest)]), usual, np.array(rest), np.ones(100))
        naive.append(change(a.means, b.means, (usual, usual)).is_real)
        allowed.append(picked_change(a, b).is_real)
    assert np.mean(naive) > 0.25 and np.mean(allowed) <= 0.05
