"""What is done to many runs at once must agree with what is done to each."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.loaders.formats.tables.completing import digests
from jouletrace.models.metrics import MEASURED, SCOPE
from jouletrace.models.quality import assess, worth_assessing
from jouletrace.models.run_columns import to_columns, to_runs
from jouletrace.models.runs import digest

VALUES = st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=4)
SOUND = {"load": 2e5, "achieved_rps": 2e5, "time_s": 20.0, "energy_j": 1500.0, "cores": 16.0}
SOUND |= {"p50_us": 90.0, "p99_us": 300.0, "cycles": 4e11, "ref_cycles": 5e11, "c6_entries": 1e5}


@given(st.lists(st.dictionaries(st.sampled_from('abé"'), VALUES, min_size=1), min_size=1))
def test_runs_keep_their_values_and_ids_as_columns(runs):
    columns = to_columns(runs)
    assert to_runs(columns, np.arange(len(runs))) == runs
    if not any(value == 0 for run in runs for value in run.values()):
        assert digests(columns).tolist() == list(map(digest, runs))


def test_zero_keeps_its_sign_in_an_id():
    runs = [{"itr_us": 0.0}, {"itr_us": -0.0}, {"load": 1e16}]
    assert digests(to_columns(runs)).tolist() == list(map(digest, runs))


def test_numbers_of_every_size_and_length_keep_their_ids():
    random = np.random.default_rng(0)
    values = random.choice([-1, 1, 1, 1], 5000) * 10 ** random.uniform(-8, 18, 5000)
    values = [float(f"{v:.{random.integers(1, 18)}g}") for v in values]
    runs = [{"energy_j": value} for value in (*values, *(10.0**n for n in range(-8, 23)))]
    assert digests(to_columns(runs)).tolist() == list(map(digest, runs))


def test_every_run_that_would_be_marked_is_assessed():
    names = [entry.name for entry in (*MEASURED, *SCOPE)]
    levels = [None, -1.0, 0.0, *(10.0**power for power in range(-4, 16))]
    random = np.random.default_rng(0)
    changes = [{name: level} for name in names for level in levels]
    changes += [changes[a] | changes[b] for a, b in random.integers(0, len(changes), (5000, 2))]
    columns = to_columns([SOUND | change for change in [{}, *changes]])
    runs = to_runs(columns, np.arange(len(changes) + 1))
    is_marked = np.array([assess(dict(run)) != run | {"status": "ok"} for run in runs])
    is_assessed = worth_assessing(columns)
    assert is_marked.sum() > 1000 and is_assessed[is_marked].all()
    assert not is_assessed[0] and is_assessed[~is_marked].mean() < 0.05
