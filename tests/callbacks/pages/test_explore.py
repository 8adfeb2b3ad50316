"""The Explore page's plots, from URL parameters to points, on a sweep small enough to check."""

from itertools import product
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

from jouletrace.callbacks.forms import Link
from jouletrace.callbacks.pages import page_at
from jouletrace.callbacks.pages.explore import PAGE, _preset_links
from jouletrace.callbacks.pages.explore_query import read_plot
from jouletrace.callbacks.query import Query, select_workload
from jouletrace.callbacks.render import print_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.explore import answers, picking
from jouletrace.models.explore.fields import knob_names, metric_names
from jouletrace.models.explore.plot import remarks, table
from rigs.views import exported, form_of, rendered, view_and_notices
from tests.needs import run_command
from tests.outputs import values


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Energy is 100 × GHz − ITR ÷ 10, ± 1 by repeat, and twice that for b. p99 is ITR + 50.

    a was not tried at 100 µs and 2 GHz, nor b at 10 µs and 1 GHz. `os` fixes neither knob.
    """
    rows = [
        (system, itr_us, ghz, (100 * ghz - itr_us / 10) * factor + noise, itr_us + 50)
        for (system, factor), itr_us, ghz, noise in product(
            (("a", 1), ("b", 2)), (10, 100, 500), (1, 2), (-1, 1)
        )
        if (system, itr_us, ghz) not in (("a", 100, 2), ("b", 10, 1))
    ]
    rows.append(("os", "adaptive", "governor", 400, 80))
    runs = pd.DataFrame(rows, columns=["system", "itr_us", "dvfs_ghz", "energy_j", "p99_us"])
    folder = tmp_path_factory.mktemp("sweep")
    runs.assign(load=1000, time_s=10, fan_rpm=runs.p99_us - 60).to_csv(
        folder / "a.csv", index=False
    )
    run_command("import", folder / "a.csv", "--store", folder / "store", "--strict")
    return Catalog(Store(folder / "store"))


@pytest.fixture(scope="module")
def paper(study_store):
    return Catalog(Store(study_store))


def plot_of(catalog, search):
    query = Query(Link.parse(search), catalog.settings)
    plot = read_plot(select_workload(catalog, query), query)
    assert not query.notices
    return plot


def cells(rows, column):
    return {(row["itr_us"], row["dvfs_ghz"]): row[column] for row in rows.to_dict("records")}


def test_a_dot_is_the_mean_of_a_settings_repeats_and_derived_metrics_plot(sweep):
    plot = plot_of(sweep, "system=a&x=itr_us&y=power_w")
    assert cells(table(plot), "power_w") == pytest.approx(
        {(10, 1): 9.9, (10, 2): 19.9, (100, 1): 9, (500, 1): 5, (500, 2): 15}
    )
    assert table(plot).power_w_sd.tolist() == pytest.approx([0.1 * 2**0.5] * 5)
    assert remarks(plot) == ["10 runs in 5 points", "2 over the SLA"]
    assert len(table(plot_of(sweep, "system=a&per=run"))) == 10


def test_points_with_no_place_on_an_axis_are_counted(sweep):
    assert "1 point left out for lack of interrupt delay" in remarks(plot_of(sweep, "x=itr_us"))
    plot = plot_of(sweep, "x=fan_rpm&log=x")
    assert "3 points left out for lack of positive fan_rpm" in remarks(plot)
    assert len(table(plot)) == 8


def test_the_sentence_follows_the_data(sweep):
    assert answers.scatter_answer(plot_of(sweep, "x=dvfs_ghz"))[1].startswith("Energy rises")
    assert answers.scatter_answer(plot_of(sweep, "x=itr_us&dvfs_ghz=1"))[1:] == [
        "Energy falls with interrupt delay",
        ": the rank correlation is −1.00.",
    ]


def test_a_third_axis_is_a_projection_that_the_camera_turns(sweep):
    def order(turn_deg, name):
        search = f"system=a&x=itr_us&y=energy_j&z=dvfs_ghz&tilt=0&turn={turn_deg}"
        (panel,) = plot_of(sweep, search).panels
        return np.corrcoef(panel.xs, panel.points[name])[0, 1]

    assert [order(0, "itr_us"), order(90, "dvfs_ghz"), order(180, "itr_us")] == pytest.approx(
        [1, 1, -1]
    )


def test_a_heat_map_marks_untested_cells_violators_and_the_best_within_the_sla(sweep):
    plot = plot_of(sweep, "plot=heatmap")
    assert "not on this grid: os" in remarks(plot)
    assert plot.tested[0].tolist() == [[True, True, True], [True, False, True]]
    rows = table(plot).query("system == 'a'")
    assert cells(rows[rows.is_best], "energy_j") == {(100, 1): 90}
    assert set(rows.itr_us[~rows.within_sla]) == {500}
    rows = table(plot_of(sweep, "plot=heatmap&system=a&sla_us=off&best=highest"))
    assert cells(rows[rows.is_best], "energy_j") == {(10, 2): 199}
    nothing = plot_of(sweep, "plot=heatmap&sla_us=20")
    assert not table(nothing).is_best.any()
    assert "nearest miss is a with ITR 10 µs" in "".join(answers.heat_answer(nothing))


def test_a_ratio_pairs_equal_settings_or_all_with_a_system_that_fixes_none(sweep):
    shared = [(10, 2), (100, 1), (500, 1), (500, 2)]
    rows = table(plot_of(sweep, "plot=heatmap&versus=b"))
    assert cells(rows, "ratio") == dict.fromkeys(shared, 0.5)
    rows = table(plot_of(sweep, "plot=heatmap&system=a&dvfs_ghz=1&versus=os"))
    assert cells(rows, "ratio") == {(10, 1): 99 / 400, (100, 1): 90 / 400, (500, 1): 50 / 400}
    with pytest.raises(UserError, match="other than b"):
        plot_of(sweep, "plot=heatmap&system=b&versus=b")


@pytest.mark.parametrize(
    ("search", "fastest", "slowest"),
    [
        ("sla_us=off", {(10, 1), (10, 2)}, {(500, 1), (500, 2)}),
        ("sla_us=off&x=itr_us", {(10, 2), (500, 2)}, {(10, 1), (100, 1), (500, 1)}),
        ("lines=passing", {(10, 1), (10, 2)}, {(100, 1)}),
    ],
)
def test_lines_run_through_the_fastest_and_slowest_of_the_other_knob(
    sweep, search, fastest, slowest
):
    rows = table(plot_of(sweep, f"plot=knob&system=a&{search}"))
    expected = dict.fromkeys(fastest, "fastest") | dict.fromkeys(slowest, "slowest")
    assert cells(rows, "line_kind") == expected
    assert rows.y_sd.tolist() == pytest.approx([2**0.5] * len(rows))


def test_the_slowest_line_is_dashed_and_the_sentence_gives_its_gap(sweep):
    search = "plot=knob&system=a&sla_us=off"
    traces = rendered(PAGE, sweep, search).figures["explore"]["data"]
    dashes = {tuple(values(t["y"])): t["line"]["dash"] for t in traces if "error_y" in t}
    assert dashes[99, 199] == "solid" != dashes[50, 150]
    assert "".join(answers.lines_answer(plot_of(sweep, search))) == (
        "At 1K requests/s, the slowest ITR lowers energy by 49 J (25%) at 2 GHz "
        "and by 49 J (49%) at 1 GHz, against the fastest."
    )


def test_against_load_each_system_has_its_least_energy_setting_within_the_sla(sweep):
    rows = table(plot_of(sweep, "plot=load")).set_index(["y_metric", "system"]).y
    assert rows.energy_j.to_dict() == {"a": 90, "b": 180, "os": 400}
    assert rows.p99_us.to_dict() == {"a": 150, "b": 150, "os": 80}


@pytest.mark.parametrize(
    ("search", "outline", "expected"),
    [
        ("", "1:0,0:200,120", {(10, 1), (100, 1)}),
        # An L, which leaves out the corner that its bounding box holds.
        ("", "1:0,0:600,0:600,120:50,120:50,220:0,220", {(10, 1), (10, 2), (100, 1), (500, 1)}),
        # On a linear axis this edge would pass below the point at 100 µs.
        ("&log=x", "1:1,0:1000,0:1000,160", {(100, 1), (500, 1)}),
    ],
)
def test_an_outline_picks_what_lies_inside_it_on_the_screen(sweep, search, outline, expected):
    plot = plot_of(sweep, f"system=a&x=itr_us{search}")
    points = picking.picked_points(plot, picking.parse_outline(outline), None)
    assert set(cells(points, "system")) == expected
    assert len(picking.listed_runs(plot, points)) == 2 * len(expected)


@pytest.mark.parametrize("text", ["1:0,0", "2:0,0:1,1", "1:0,0:nan,1", "x"])
def test_a_bad_outline_is_named_and_the_plot_still_opens(sweep, text):
    view, notices = view_and_notices(PAGE, sweep, f"select={text}")
    assert view.figures
    assert notices[0].startswith(f"Ignored select={text}")


@pytest.mark.parametrize(
    ("search", "x", "y"),
    [
        ("x=p99_us&y=fan_rpm&facet=system&hide_violators=true", "p99_us", "fan_rpm"),
        ("x=itr_us&per=run", "itr_us", "energy_j"),
        ("plot=knob&metric=p99_us&metric=power_w&system=a&system=b", "dvfs_ghz", "y"),
        ("plot=load", "load", "y"),
    ],
)
def test_the_csv_holds_exactly_the_plotted_points(sweep, search, x, y):
    traces = rendered(PAGE, sweep, search).figures["explore"]["data"]
    drawn = [
        point
        for trace in traces
        if "customdata" in trace
        for point in zip(values(trace["x"]), values(trace["y"]), strict=True)
    ]
    rows = exported(PAGE, sweep, search)
    assert drawn
    assert sorted(drawn) == sorted(zip(rows[x], rows[y], strict=True))


def test_the_csv_holds_exactly_the_coloured_cells(sweep):
    traces = rendered(PAGE, sweep, "plot=heatmap").figures["explore"]["data"]
    drawn = [z for trace in traces if "z" in trace for z in values(trace["z"]) if not np.isnan(z)]
    assert sorted(drawn) == sorted(exported(PAGE, sweep, "plot=heatmap").energy_j)


@pytest.mark.parametrize("role", ["x", "y", "z", "size", "colour", "facet"])
def test_any_field_takes_any_role(sweep, role):
    runs = sweep.runs()
    for name in ("system", "status", *knob_names(runs), *metric_names(runs)):
        form = form_of(
            PAGE, sweep, f"{role}={name}&log={role}" if role != "facet" else f"facet={name}"
        )
        assert print_figure(PAGE, sweep, form, None, "column")[0]["data"]
        assert not form.notices


def preset_searches(catalog):
    return {
        (preset.name, preset.workload): (preset.path, urlencode(link, doseq=True))
        for preset, link in _preset_links(catalog)
        if link
    }


def test_every_preset_opens_on_the_study_with_nothing_ignored(paper):
    searches = preset_searches(paper)
    assert {name[7] for name, _ in searches} == set("23456789")
    for path, search in searches.values():
        assert rendered(page_at(path), paper, search).figures


def test_presets_need_their_workload(sweep):
    assert preset_searches(sweep) == {}


def test_figure_6a_comes_near_the_savings_that_the_paper_reports(paper):
    rows = table(plot_of(paper, preset_searches(paper)["Figure 6a", "memcached"][1]))
    lines = rows.pivot_table("y", ["dvfs_ghz", "system", "load"], "line_kind").dropna()
    saved_j = (lines.fastest - lines.slowest).groupby("dvfs_ghz").mean()
    assert saved_j[2.9] == pytest.approx(342, rel=0.02)
    assert saved_j[1.3] == pytest.approx(52, rel=0.1)


def test_figure_9_shows_the_library_os_ahead_in_instructions_per_cycle(paper):
    rows = table(plot_of(paper, preset_searches(paper)["Figure 9", "memcached-silo"][1]))
    ipc = rows[rows.y_metric == "ipc"].groupby(["system", "load"]).y
    assert (ipc.min().ebbrt_tuned > ipc.max().linux_tuned).tolist() == [True] * 3
