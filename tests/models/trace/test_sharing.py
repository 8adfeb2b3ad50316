"""A window's energy and counters are its share of the samples that overlap it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jouletrace
from jouletrace.api.timeline import Lanes
from jouletrace.callbacks.pages import timeline
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.timelines import open_timeline
from jouletrace.models.trace.curves import running_energy
from rigs.views import exported
from tests.loaders.store.traces import Rows, add_traced, make_rows

S = 10**9
ROWS = make_rows(with_holes=True)
# Some stretches were never sampled, as after a counter's reset.
ROWS = Rows(ROWS.events, *(t[t.index % 7 != 3] for t in (ROWS.counters, ROWS.energy)))
END_NS = int(ROWS.events.t_ns.max())


def slow_rows():
    """Package 0 draws 10 W from 0 to 8 s. Package 1 draws 20 W from 1 to 7 s. Samples take 2 s."""
    events = pd.DataFrame({"t_ns": np.arange(81) * S // 10, "cpu": np.arange(81) % 2})
    energy = pd.DataFrame({"t_ns": np.arange(2, 9) * S, "package": np.arange(7) % 2})
    energy = energy.assign(interval_ns=2 * S, energy_j=20.0 + 20 * energy.package)
    return Rows(events, pd.DataFrame(), energy)


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    add_traced(store, "fast", ROWS, tsc_khz=1e6)
    add_traced(store, "slow", slow_rows())
    return Catalog(store)


def share(samples, name, from_ns, to_ns):
    """By brute force: each sample, times the part of its interval that is in the window."""
    starts_ns = np.maximum(samples.t_ns - samples.interval_ns, from_ns)
    overlaps_ns = np.minimum(samples.t_ns, to_ns) - starts_ns
    return (samples[name] * overlaps_ns / samples.interval_ns)[overlaps_ns > 0].sum(min_count=1)


def same(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)


ON_SAMPLES = [t for t in (*ROWS.energy.t_ns, *ROWS.counters.t_ns) if t <= END_NS]
TIMES = st.integers(0, END_NS) | st.sampled_from(ON_SAMPLES)


@settings(max_examples=15)
@given(
    st.lists(TIMES, min_size=3, max_size=3, unique=True).map(sorted), st.sampled_from([(), (1,)])
)
def test_each_window_has_its_share_and_neighbours_add_up(catalog, times_ns, cpus):
    counters = ROWS.counters[ROWS.counters.cpu.isin(cpus)] if cpus else ROWS.counters
    start, middle, end = times_ns
    joules = []
    for limits in ((start, middle), (middle, end), (start, end)):
        shown = Lanes.of(catalog, open_timeline(catalog, ["fast"], *limits, cpus, 20))
        found = pd.Series(shown.totals[0], dtype=float)
        assert found.energy_j == same(share(ROWS.energy, "energy_j", *limits))
        assert found.instructions == same(share(counters, "instructions", *limits))
        busy = share(counters, "ref_cycles", *limits) / share(counters, "interval_ns", *limits)
        assert found.busy_fraction == same(busy)
        ends_j = [curve.values[-1] for curve in running_energy(shown.lanes[0].window)]
        assert (ends_j or [np.nan]) == [same(found.energy_j)]
        joules.append(np.nan_to_num(found.energy_j))
    assert joules[0] + joules[1] == same(joules[2])


@pytest.mark.parametrize(("from_ns", "to_ns"), [(0, END_NS), (END_NS // 2, END_NS // 2 + 300_000)])
def test_each_bucket_has_its_share_beside_the_stored_samples(catalog, from_ns, to_ns):
    rows = open_timeline(catalog, ["fast"], from_ns, to_ns, buckets=40).bucket_table()
    assert rows.start_s.nunique() > 1 and rows.shared_energy_j.sum() > 0
    for (start_s, end_s), own in rows.groupby(["start_s", "end_s"]):
        limits = round(start_s * S), round(end_s * S)
        assert own.shared_energy_j.sum(min_count=1) == same(share(ROWS.energy, "energy_j", *limits))
        ending = ROWS.energy[ROWS.energy.t_ns.between(*limits, "left")]
        assert own.energy_j.sum() == ending.energy_j.sum()
        core = ROWS.counters[ROWS.counters.cpu == 1]
        assert own.shared_instructions.iloc[1] == same(share(core, "instructions", *limits))


@pytest.mark.parametrize(
    ("window", "ending", "caution"),
    [
        ({"from_s": 1.5, "to_s": 6}, "with 135 J at 30 W.", None),
        (
            {"from_s": 3.1, "to_s": 3.9},
            "with about 24 J at 30 W.",
            "from samples of 2 s",
        ),
        ({"from_s": 3.9999, "to_s": 4.0001}, "about 0.0060 J at 30 W.", "longer than this window"),
        ({"from_s": 1, "to_s": 7, "cpu": 1}, "with 180 J at 30 W for the whole machine.", None),
        ({"to_s": 0.5}, "with about 5 J at 10 W.", "leave out package 1"),
        ({"to_s": 8}, "with 200 J at 30 W.", "of the 6.667 s that were sampled"),
    ],
)
def test_the_answer_says_what_the_samples_cannot_tell(catalog, window, ending, caution):
    result = jouletrace.open(catalog.store.root).timeline("slow", **window)
    assert result.answer.replace("30.00", "30").replace("24.0", "24").endswith(ending)
    said = " ".join(result.remarks[3:])
    assert caution in said if caution else not said


def test_the_csv_adds_shares_after_the_columns_that_it_had(catalog):
    rows = exported(timeline.PAGE, catalog, "run=slow&from_s=3.1&to_s=3.9")
    assert list(rows)[-4:] == ["run_id", "origin", "shared_energy_j", "shared_power_w"]
    assert rows.energy_j.isna().all() and rows.shared_energy_j.sum() == same(24)
    assert rows.shared_power_w.dropna().tolist() == same([30] * (len(rows) // 2))
