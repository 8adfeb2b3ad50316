"""Tune and Model work with whichever knobs were swept, with or without an energy."""

import pandas as pd
import pytest

import jouletrace
from jouletrace.callbacks.pages import page_at
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.views import exported, rendered

DELAYS_US = (20, 50, 100, 400)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Power laws, so that the truth between the settings is known."""
    folder = tmp_path_factory.mktemp("knobs")
    delay = [
        {"itr_us": us, "p99_us": 2 * us, "cpu_busy_s": 20 / us**0.5, "dvfs_mode": "governor"}
        for us in DELAYS_US
    ]
    own = [
        {"knob_threads": n, "knob_batch": batch, "p99_us": 100, "energy_j": 50 + (n - batch) ** 2}
        for n in (1, 2, 4, 8)
        for batch in (3, 4)
    ]
    opened = jouletrace.open(folder / "store")
    pinned = [{"itr_us": us, "dvfs_ghz": 2, "p99_us": us, "energy_j": 900 - us} for us in DELAYS_US]
    for name, rows in {"delay": delay, "own": own, "pinned": pinned}.items():
        table = pd.DataFrame(rows).assign(workload="kv", system="tuned", load=1000, time_s=10)
        table.to_csv(folder / f"{name}.csv", index=False)
        opened.import_(folder / f"{name}.csv", campaign=name)
    return folder / "store"


def test_the_delay_alone_with_no_energy(store):
    opened = jouletrace.open(store)
    assert "ITR 100 µs" in opened.tune(campaign="delay").answer
    result = opened.fit(campaign="delay")
    assert "CPU busy time within p99 ≤ 500 µs was measured at ITR 100 µs" in result.answer
    rows = result.rows
    assert rows.cpu_busy_s.to_numpy() == pytest.approx(20 / rows.itr_us.to_numpy() ** 0.5)
    assert rows.itr_us[rows.is_measured].tolist() == list(DELAYS_US)
    assert "energy_j" not in rows and (rows.itr_us.min(), rows.itr_us.max()) == (20, 400)
    best = opened.fit(campaign="delay", best=True).rows
    assert best.is_measured.tolist() == [True, False] and 240 <= best.itr_us.iloc[1] <= 250

    page, catalog = page_at("model"), Catalog(Store(store))
    search = result.link.partition("?")[2]
    assert exported(page, catalog, search).equals(rows)
    for at, words in (
        (64, "CPU busy time 2.500 core·s, p99 128.0 µs"),
        (900, "outside the measured"),
    ):
        view = rendered(page, catalog, f"{search}&at_itr_us={at}")
        assert words in str(view.parts["sliders"]) and list(view.figures) == ["curves"]
    assert not any(
        rendered(page, catalog, search, stage).parts for stage in ("late", "last", "checks")
    )


def test_of_two_own_knobs_the_curve_goes_through_the_best_setting(store, jouletrace):
    headline = str(rendered(page_at("model"), Catalog(Store(store)), "campaign=own").parts)
    assert "along threads, at batch 4" in headline and "threads 4" in headline
    rows = jouletrace(
        "fit", "--store", store, "--campaign", "own", "--best", "--format", "json"
    ).rows
    assert {(row["knob_batch"], row["energy_j"]) for row in rows} == {(3, 51), (4, 50)}


def test_delays_at_one_frequency_are_drawn_beside_what_a_fit_would_need(store):
    view = rendered(page_at("model"), Catalog(Store(store)), "campaign=pinned")
    assert list(view.figures) == ["curves"] and "Measure next" in str(view.parts["headline"])
