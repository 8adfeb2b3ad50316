"""Recorded formulas against the same formulas on plain arrays."""

from dataclasses import replace

import numpy as np
import pytest

from jouletrace.models.fit.extended import extended
from jouletrace.models.fit.forms import Values, blend, interrupt, timeline
from jouletrace.models.fit.loads import forms as loads
from jouletrace.models.fit.solver import Residuals
from rigs.generated_sweeps import observed

PROBLEMS = 3


def check(formula, free, known, knobs):
    """Give each problem its own settings, and ask for the problems out of order."""
    random, size = np.random.default_rng(0), len(knobs[0])
    target, settings = random.uniform(1, 2, size), random.integers(size, size=(PROBLEMS, size - 1))
    points, rows = random.uniform(0.1, 0.9, (2, len(free))), np.array([2, 0])

    def plain(point, row):
        values = {name: np.broadcast_to(value, PROBLEMS)[row] for name, value in known.items()}
        values |= {p.name: p.value(position) for p, position in zip(free, point, strict=True)}
        return np.log(formula(Values(**values), *knobs) / target)[settings[row]]

    recorded = Residuals(formula, free, known, knobs, target, settings)
    residuals, slopes = recorded.linearised(points, rows)
    trials = recorded.at(np.stack([points, 1 - points], axis=1), rows)
    for at, (point, row) in enumerate(zip(points, rows, strict=True)):
        assert residuals[at] == pytest.approx(plain(point, row), abs=1e-12)
        assert trials[at, 1] == pytest.approx(plain(1 - point, row), abs=1e-12)
        steps = 1e-6 * np.eye(len(free))
        differences = [(plain(point + s, row) - plain(point - s, row)) / 2e-6 for s in steps]
        assert slopes[at] == pytest.approx(np.array(differences), rel=1e-4, abs=1e-4)


def sweeps():
    open_loop, closed = observed("open"), observed("closed")
    throttled = replace(
        open_loop, time_us=open_loop.time_us * np.where(open_loop.speed == 1, 50, 1)
    )
    assert throttled.is_throttled
    polling = (
        replace(each, is_polling=True, itr_us=0 * each.itr_us) for each in (open_loop, closed)
    )
    return [throttled, closed, *polling]


@pytest.mark.parametrize("model", [timeline, interrupt, extended])
def test_every_stage_of_every_form_has_the_right_values_and_slopes(model):
    for data in sweeps():
        first = model(data)
        for form in (first, *first.variants):
            known = dict(form.fixed)
            for stage in form.stages:
                free = [p for p in stage.parameters if p.name not in known]
                keep = np.isfinite(stage.target)
                check(stage.formula, free, known, (data.itr_us[keep], data.speed[keep]))
                known |= {p.name: p.value(np.linspace(0.3, 0.6, PROBLEMS)) for p in free}


@pytest.mark.parametrize("form_of", [loads.latency_form, loads.power_form, loads.served_form])
def test_so_do_the_forms_across_loads(form_of):
    # No level repeats, so a slope left in the order of a knob's levels would have the right shape.
    knobs = np.random.default_rng(1).uniform(0.2, 1, (3, 20)) * [[100], [1], [1]]
    measured = () if form_of is loads.served_form else (np.full(20, 100.0), "µs")
    form = form_of(loads.Points(*knobs), *measured)
    check(lambda v, *each: form.formula(v, loads.Points(*each)), form.parameters, {}, knobs)


def test_a_blend_is_a_norm():
    first, second = np.array([3.0, 0, 1e-9]), np.array([4.0, 2, 1e9])
    assert blend(first, second, 2) == pytest.approx([5, 2, 1e9])
    assert blend(first, second, 1) == pytest.approx([7, 2, 1e9])
    assert blend(first, second, 40) == pytest.approx([4, 2, 1e9])
