"""Replays from the library and on the page, over a sweep of four knobs."""

from urllib.parse import urlsplit

import pytest

import jouletrace
from jouletrace.callbacks.pages.tune import PAGE
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.views import exported, form_of, rendered

KNOBS = ["itr_us", "dvfs_ghz", "knob_threads", "knob_cstate"]


@pytest.fixture
def catalog(lab_folder):
    return Catalog(Store(lab_folder))


@pytest.mark.parametrize(
    "goal",
    [
        {},
        {"cost": "wall_power_w", "sla": "p99.9_us<=600"},
        {"cost": "energy_j+dram_energy_j", "where": {"cstate": "C1"}, "sla_us": 200},
    ],
)
def test_a_replay_ends_at_the_best_of_fronts_and_its_link_repeats_it(lab, catalog, goal):
    result, front = lab.tune(**goal), lab.pareto(**goal).rows
    [best] = front[front.least_energy].to_dict("records")
    last = result.rows.iloc[-1]
    for name in KNOBS:
        assert last.get(f"best_{name}", last[name]) == best[name]
    assert exported(PAGE, catalog, urlsplit(result.link).query).equals(result.rows)


def test_sentences_name_only_the_knobs_that_vary(lab):
    result = lab.tune(itr_us=100, where={"threads": 2})
    assert "best of 4 settings: 1.2 GHz, cstate C6 (1,156 J)." in result.answer
    assert "searched DVFS and cstate" in result.remarks


def test_beyond_two_knobs_a_cell_shows_its_best_setting_and_each_knob_gets_a_panel(lab, catalog):
    figures = rendered(PAGE, catalog, "trials=3").figures
    assert "each cell at its best cstate and threads" in str(figures["trials"]["layout"]["xaxis"])
    cells = figures["trials"]["data"][1]["hovertext"]
    assert "ITR 100 µs, 1.2 GHz, cstate C6, threads 2" in cells[0][1]
    # With C6, the longest delay breaks the SLA.
    assert "ITR 400 µs, 2 GHz, cstate C1, threads 2" in cells[1][2]
    assert figures["knobs"]["layout"]["yaxis3"]["ticktext"] == ["C1", "C6"]
    assert "knobs" not in rendered(PAGE, catalog, "trials=3&itr_us=10&dvfs_ghz=2").figures


def test_released_parameters_show_in_the_menus_that_replace_them(catalog):
    link = "variant=fixed,cstate:C1,threads:8&objective=latency&power_cap_w=none&rows=settings"
    readings = form_of(PAGE, catalog, link).readings
    assert readings["where"].shown == ["itr_mode=fixed", "knob_cstate=C1", "knob_threads=8"]
    assert readings["cost"].shown == ["p99_us"]
    rows = exported(PAGE, catalog, link)
    assert (len(rows), {*rows.knob_cstate}, {*rows.objective}) == (6, {"C1"}, {"latency"})
    assert form_of(PAGE, catalog, "objective=edp&cost=power_w").notices == [
        "Ignored objective=edp: the link names a cost too."
    ]


def test_a_setting_bounds_the_trials(catalog):
    form = form_of(PAGE, catalog, "trials=101")
    assert form["trials"] == 12 and "--max-tuner-trials" in form.notices[0]
    lifted = jouletrace.open(catalog.store.root, max_tuner_trials=101)
    assert len(lifted.tune(trials=101, where={"threads": 2}, itr_us=100).rows) == 4
