"""On every sweep of the study, the pages name one best setting, with the same cautions."""

from urllib.parse import urlsplit

import pytest

import jouletrace as library
from jouletrace.api.explore import ExploreQuestion, explore
from jouletrace.api.pareto import fronts
from jouletrace.api.questions import ParetoQuestion, TuneQuestion
from jouletrace.api.tune import replays
from jouletrace.callbacks.pages import tune
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.pareto.answers import answer
from rigs.views import exported

WORKLOADS = ("memcached", "memcached-silo", "netpipe", "nodejs")


@pytest.fixture(scope="module")
def catalog(study_store):
    return Catalog(Store(study_store))


def on_fronts(catalog, asked):
    [(pareto, panels)] = fronts(catalog, ParetoQuestion.parse(asked)).found
    return pareto, panels


@pytest.mark.parametrize("goal", [{}, {"cost": "power_w", "sla_us": 200}], ids=str)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_explore_marks_the_settings_that_win_on_fronts(catalog, workload, goal):
    asked = {"campaign": "paper", "workload": workload, **goal}
    pareto, panels = on_fronts(catalog, asked)
    winners = pareto.points[pareto.points.least_energy]

    def points(plot):
        return explore(catalog, ExploreQuestion.parse(asked | {"plot": plot})).plot.points

    cells, lines = points("heatmap"), points("parallel")
    # A system that leaves a knob to the OS has no heat map.
    swept = winners[winners.system.isin(cells.system)]
    assert set(cells.setting[cells.is_best]) == set(swept.setting) != set()
    overall = [point for panel in panels for point in (panel.winner, *panel.ties)]
    assert set(lines.setting[lines.is_best]) == {p["setting"] for p in overall if p["can_win"]}
    if pareto.points.load.notna().any():
        assert set(points("load").query("can_win").setting) == set(winners.setting)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_explore_names_each_sweeps_best_with_the_cautions_of_fronts(catalog, workload):
    asked = {"campaign": "paper", "workload": workload}
    systems = on_fronts(catalog, asked)[0].points.system.unique()
    assert len(systems)
    for system in systems:
        pareto, panels = on_fronts(catalog, asked | {"system": system})
        assert panels
        for panel in panels:
            sweep = asked | {"system": system, "load": panel.load, "plot": "parallel"}
            pieces, remarks = explore(catalog, ExploreQuestion.parse(sweep)).headline()
            # At one load, fewer knobs may vary.
            named = pieces[1].replace(" with ", ", ").split(", ")
            assert all(words in answer(pareto, panel)[1] for words in named)
            assert pareto.goal.cost_text(panel.winner[pareto.goal.cost]) in pieces[2]
            cautions = "; ".join([*pareto.goal.cautions, *panel.winner_cautions])
            assert [r for r in remarks if "Caution" in r] == (
                [f"Caution: {cautions}"] if cautions else []
            )


@pytest.mark.parametrize(
    "goal", [{"cost": "energy_j"}, {"cost": "power_w", "sla_us": 200}], ids=str
)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_tune_is_after_each_sweeps_best_with_the_cautions_of_fronts(catalog, workload, goal):
    asked = {"campaign": "paper", "workload": workload, **goal}
    found = replays(catalog, TuneQuestion.parse(asked)).landscapes
    assert found
    for system in {landscape.system for landscape in found}:
        panels = {panel.load: panel for panel in on_fronts(catalog, asked | {"system": system})[1]}
        for landscape in (each for each in found if each.system == system):
            panel = panels[landscape.load]
            assert landscape.ranking.best["setting"] == panel.winner["setting"], landscape.title
            assert tuple(landscape.ranking.cautions) == panel.winner_cautions


@pytest.mark.parametrize(
    ("asked", "best"),
    [
        # The median of ITR 100 meets the SLA, but one of its three repeats took 1,044 µs.
        (
            {"workload": "memcached", "load": 400_000, "power_cap_w": 135, "sla_us": 200},
            "ITR 50 µs",
        ),
        ({"workload": "memcached-silo", "load": 50_000}, "1.5 GHz, 55 W cap (1,033 J)"),
    ],
)
def test_tune_names_the_best_of_fronts_and_links_to_the_same_trials(
    study_store, catalog, asked, best
):
    result = library.open(study_store).tune(campaign="paper", system="ebbrt_tuned", **asked)
    assert best in result.answer.partition("best of")[2]
    assert exported(tune.PAGE, catalog, urlsplit(result.link).query).equals(result.rows)
    assert "True best" in [trace.name for trace in result.figure().data]


def test_tune_keeps_its_default_for_a_closed_loop_and_names_what_fronts_shows(study_store, catalog):
    store = library.open(study_store)
    asked = {"campaign": "paper", "workload": "nodejs", "system": "linux_tuned"}
    result = store.tune(trials=2, **asked)
    assert set(result.rows.cost_metric) == {"edp_js"}
    (remark,) = (remark for remark in result.remarks if "default cost for a closed loop" in remark)
    setting = "ITR 2 µs, 2.9 GHz, 135 W cap"
    assert f"which Fronts shows, is at {setting}" in remark
    assert setting in store.pareto(**asked).answer
    assert exported(tune.PAGE, catalog, urlsplit(result.link).query).equals(result.rows)
