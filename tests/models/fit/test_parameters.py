import numpy as np
import pytest

from jouletrace.models.fit.estimates import estimate_parameters
from jouletrace.models.fit.estimation import solve
from jouletrace.models.fit.fitting import FORMS
from jouletrace.models.fit.observations import observe
from rigs import generated_sweeps as generated
from rigs.generated_sweeps import LOOPS, observed, runs, sweep_of


def estimates(data, model="extended"):
    form = FORMS[model](data)
    return {e.parameter.name: e for e in estimate_parameters(form, data, solve(form, data))}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("model", ["timeline", "extended"])
@pytest.mark.parametrize(("alpha", "beta"), [(-0.7, 0), (0.3, 0.8)])
def test_intervals_hold_the_known_exponents_and_are_narrow(loop, model, alpha, beta):
    """How often they hold is measured by benchmarks/fit.py."""
    found = estimates(observed(loop, alpha=alpha, beta=beta, noise=0.003), model)
    for estimate, truth in ((found["alpha"], alpha), (found["beta"], beta)):
        assert estimate.is_sound
        assert estimate.value == pytest.approx(truth, abs=0.2)
        # One draw may just miss a 95% interval, but not one that is twice as wide.
        assert 2 * estimate.low - estimate.value <= truth <= 2 * estimate.high - estimate.value


@pytest.mark.parametrize("loop", LOOPS)
def test_the_other_parameters_come_back_in_their_units(loop):
    found = estimates(observed(loop, noise=0.001), "timeline")
    working_cores = generated.RATE_RPS * generated.WORK_US / 1e6 if loop == "open" else 1
    expected = {
        "phi": (generated.PHI, ""),
        "Z": (generated.WORK_US, "µs"),
        "P_static": (generated.STATIC_W, "W"),
        "B": (generated.WORK_W * working_cores, "W"),
    }
    for name, (value, unit) in expected.items():
        assert (found[name].value, found[name].parameter.unit) == (pytest.approx(value, 0.02), unit)


def test_the_interval_of_alpha_allows_for_a_fixed_time_that_can_stand_in_for_it():
    table, random = runs(busy=False, noise=0), np.random.default_rng(0)
    table["p99_us"] = (20 + table.p99_us) * random.lognormal(0, 0.005, len(table))
    data = observe(sweep_of(table))
    alpha, with_no_fixed_time = (estimates(data, m)["alpha"] for m in ("extended", "timeline"))
    assert with_no_fixed_time.high < alpha.low <= -0.3 <= alpha.high


def test_the_interrupt_model_recovers_its_own_beta():
    table = runs(noise=0.002)
    table["interrupts"] = 1e6 / (1 + table.itr_us / 40)
    table["energy_j"] = table.interrupts * 3e-5 * table.itr_us * (table.dvfs_ghz / 3) ** 0.7
    found = estimates(observe(sweep_of(table)), "interrupt")
    assert found["beta"].value == pytest.approx(0.7, abs=0.01)
    assert found["gamma"].value * found["phi"].value == pytest.approx(30, rel=0.02)
    assert found["tau_n"].value == pytest.approx(40, rel=0.02)


def test_busy_time_fixes_an_alpha_that_latency_cannot():
    table = runs(alpha=-0.5, noise=0.02)
    table["p99_us"] = (2000 + table.p99_us) * np.random.default_rng(0).lognormal(
        0, 0.02, len(table)
    )
    with_busy = estimates(observe(sweep_of(table)))["alpha"]
    assert with_busy.note == "from busy time"
    assert with_busy.value == pytest.approx(-0.5, abs=0.03)
    without = estimates(observe(sweep_of(table.drop(columns="ref_cycles"))))["alpha"]
    assert without.note.startswith("not identified") and without.note.endswith("from p99 alone")


@pytest.mark.parametrize("loop", LOOPS)
def test_outliers_do_not_move_the_exponents(loop):
    table = runs(loop, noise=0.003)
    for name, rows, factor in (
        ("p99_us" if loop == "open" else "time_s", [0, 17, 29], 8),
        ("energy_j", [6, 14, 40], 0.3),
        ("ref_cycles", [7, 20, 35], 0.2),
    ):
        table.loc[rows, name] *= factor
    for model in ("timeline", "extended"):
        found = estimates(observe(sweep_of(table)), model)
        assert found["alpha"].value == pytest.approx(-0.3, abs=0.03)
        assert found["beta"].value == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("model", ["timeline", "interrupt", "extended"])
def test_a_polling_sweep_has_no_delay_term(loop, model):
    data = observed(loop, delays_us=[None], noise=0.001)
    form = FORMS[model](data)
    assert "ITR" not in "".join(solve(form, data).chosen(form).equations)
    found = estimates(data, model)
    assert "phi" not in found
    assert found["alpha"].low <= -0.3 <= found["alpha"].high
    assert "busy" not in found["alpha"].note
    if model != "interrupt":
        assert found["beta"].value == pytest.approx(0.5, abs=0.1)


def test_a_parameter_beyond_its_range_is_said_to_be_on_a_bound():
    alpha = estimates(observed("closed", alpha=2), "timeline")["alpha"]
    assert "on its upper bound" in alpha.note
    assert not alpha.is_sound


def test_power_that_ignores_frequency_identifies_no_part_of_itself():
    found = estimates(observed("open", delays_us=[None], beta=-2, noise=0.001))
    assert not any(found[name].is_sound for name in ("beta", "B", "P_static"))


def test_a_fit_is_the_same_each_time_and_in_any_order_of_runs():
    table = runs("closed")
    shuffled = table.sample(frac=1, random_state=0)
    assert estimates(observe(sweep_of(table))) == estimates(observe(sweep_of(shuffled)))


def test_a_throttled_corner_is_modelled_and_leaves_the_exponents_alone():
    table = runs(noise=0.003)
    over = table.dvfs_ghz > 2.5
    ceiling_j = table.energy_j[~over].max() * 1.03
    table.loc[over, ["p99_us", "energy_j"]] = 6000, ceiling_j
    table.loc[over, "ref_cycles"] *= 2
    found = estimates(observe(sweep_of(table)))
    assert 2.4 / 3 < found["delta_cap"].value < 2.7 / 3
    assert found["P_cap"].value == pytest.approx(ceiling_j / generated.WINDOW_S, rel=0.02)
    assert found["alpha"].value == pytest.approx(-0.3, abs=0.02)
    assert found["beta"].value == pytest.approx(0.5, abs=0.3)
    assert "delta_cap" not in estimates(observed())
