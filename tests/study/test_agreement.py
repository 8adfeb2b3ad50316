"""On every sweep of the study, the pages name one best setting, with the same cautions."""

import pytest

from jouletrace.api.explore import ExploreQuestion, explore
from jouletrace.api.pareto import fronts
from jouletrace.api.questions import ParetoQuestion
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.pareto.answers import answer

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
    for system in on_fronts(catalog, asked)[0].points.system.unique():
        pareto, panels = on_fronts(catalog, asked | {"system": system})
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
