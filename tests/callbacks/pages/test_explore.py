"""The Explore page's plots, from URL parameters to points, on a sweep small enough to check."""

from functools import cache
from itertools import product
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

import jouletrace
from jouletrace.api.explore import ExploreQuestion, explore, preset_links
from jouletrace.callbacks.pages import page_at
from jouletrace.callbacks.pages.explore import PAGE
from jouletrace.callbacks.render import print_figure
from jouletrace.layouts.stacking import stacked
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.explore import picking
from jouletrace.models.explore.menus import PLOTS
from jouletrace.models.explore.plot import remarks, table
from rigs.views import exported, form_of, rendered, view_and_notices
from tests.outputs import values


def stored(folder, runs):
    runs.to_csv(folder / "a.csv", index=False)
    jouletrace.open(folder / "store").import_(folder / "a.csv")
    return Catalog(Store(folder / "store"))


def grid(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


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
    runs = runs.assign(load=1000, time_s=10, fan_rpm=runs.p99_us - 60)
    return stored(tmp_path_factory.mktemp("sweep"), runs)


@pytest.fixture(scope="module")
def knobs(tmp_path_factory):
    """Four knobs. Only 2 threads under the 55 W cap are cheap, and 8 threads there are dearest.

    So the best is lost in any mean over threads, and at the highest cap. 1 GHz sheds load.
    """
    runs = grid(
        itr_us=(10, 100, 600),
        dvfs_ghz=(1, 2, 3),
        power_cap_w=(55, 135),
        knob_threads=(1, 2, 3, 4, 5, 6, 8),
        knob_sleep=("C1", "C6"),
    )
    extra_j = runs.knob_threads.map({2: -50, 8: 400}).fillna(5).where(runs.power_cap_w == 55, 0)
    energy_j = 100 * runs.dvfs_ghz - runs.itr_us / 10 + extra_j - 2 * (runs.knob_sleep == "C6")
    runs = runs.assign(
        system="a",
        load=1000,
        time_s=10,
        energy_j=100 + energy_j,
        dram_energy_j=np.where(runs.knob_sleep == "C6", 30, 10),
        p99_us=runs.itr_us + 50,
        achieved_rps=np.where(runs.dvfs_ghz == 1, 500, 1000),
        ops_per_s=runs.dvfs_ghz * 100 + runs.knob_threads - runs.itr_us / 100,
    )
    return stored(tmp_path_factory.mktemp("knobs"), runs)


@pytest.fixture(scope="module")
def paper(study_store):
    return Catalog(Store(study_store))


@cache
def explored(catalog, search):
    form = form_of(PAGE, catalog, search)
    assert (form.notices, form.problem) == ([], None)
    return explore(catalog, ExploreQuestion.of(form.values))


def plot_of(catalog, search):
    return explored(catalog, search).plot


def said(catalog, search):
    """The answer, and the remarks under it."""
    pieces, under = explored(catalog, search).headline()
    return " · ".join(["".join(pieces), *under])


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
    assert said(sweep, "x=dvfs_ghz").startswith("Energy rises with CPU frequency at fixed system")
    assert said(sweep, "x=itr_us&dvfs_ghz=1&system=a").startswith(
        "Energy falls with interrupt delay. · The rank correlation is −1.00 · "
    )


def test_a_claim_about_a_knob_holds_the_others_fixed(tmp_path):
    """Long delays and C6 both save energy, but were tried mostly at the dear frequencies."""
    runs = grid(dvfs_ghz=(1, 2, 3), step=(0, 1, 2), knob_sleep=("C1", "C6"))
    runs = runs[(runs.knob_sleep == "C1") | (runs.dvfs_ghz == 3)]
    itr_us = 20 * runs.dvfs_ghz + 10 * runs.pop("step")
    energy_j = 500 * runs.dvfs_ghz - itr_us - 5 * (runs.knob_sleep == "C6")
    assert itr_us.corr(energy_j, "spearman") > 0.6
    catalog = stored(tmp_path, runs.assign(itr_us=itr_us, energy_j=energy_j, time_s=10))
    falls = "Energy falls with interrupt delay at fixed CPU frequency and sleep. · "
    for search in ("x=itr_us", "x=energy_j&y=itr_us"):
        assert said(catalog, search).startswith(f"{falls}The rank correlation is −1.00")
    assert said(catalog, "x=knob_sleep").startswith("Energy is lowest for sleep C6 in 3 of 3")
    assert said(catalog, "x=itr_us&y=dvfs_ghz").startswith("CPU frequency against interrupt delay.")
    one_each = "x=itr_us&itr_us=30&itr_us=50&itr_us=70"
    assert "too few points share their CPU frequency and sleep" in said(catalog, one_each)


def test_lines_that_average_different_settings_are_not_compared(tmp_path):
    runs = grid(itr_us=(10, 100), dvfs_ghz=(1, 2), knob_queues=range(8))
    runs = runs.assign(energy_j=500 + 100 * runs.knob_queues - runs.itr_us, time_s=10, p99_us=90)
    catalog = stored(tmp_path, runs[(runs.itr_us == 10) | (runs.knob_queues > 3)])
    assert said(catalog, "plot=knob").startswith("The mean energy on these lines runs from")
    assert "the lines differ in queues too" in said(catalog, "plot=knob&lines=passing")
    assert "slowest ITR lowers energy by 90 J" in said(catalog, "plot=knob&where=queues=5")


BEST = "a with ITR 100 µs, 2 GHz, 55 W cap, sleep C6, threads 2"
SETTING = ["itr_us", "dvfs_ghz", "power_cap_w", "knob_sleep", "knob_threads"]


@pytest.mark.parametrize("plot", ["heatmap&facet=none", "parallel", "knob&lines=best", "load"])
def test_the_best_is_a_setting_at_any_cap_that_served_its_load(knobs, plot):
    words = said(knobs, f"plot={plot}")
    assert f"{BEST} uses the least energy within p99 ≤ 500 µs: 238 J" in words
    assert "Caution: one run only" in words
    rows = explored(knobs, f"plot={plot}").rows()
    if "is_best" in rows:
        best = rows[rows.is_best]
    else:
        best = rows[rows.can_win & (rows.y_metric == "energy_j")].nsmallest(1, "y")
    assert best[SETTING].to_numpy().tolist() == [[100, 2, 55, "C6", 2]]


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("cost=energy_j+dram_energy_j", [100, 2, 55, "C1", 2]),
        ("sla=ops_per_s>=300&sla_us=500", [100, 3, 55, "C6", 2]),
        ("sla_us=off&where=threads=8", [600, 2, 135, "C6", 8]),
        ("knob=threads:8&knob=sleep:C1", [100, 2, 135, "C1", 8]),
    ],
)
def test_the_goal_and_the_filters_move_the_best(knobs, goal, expected):
    for plot in ("heatmap&facet=none", "parallel"):
        rows = exported(PAGE, knobs, f"plot={plot}&{goal}")
        assert rows[rows.is_best][SETTING].to_numpy().tolist() == [expected]


def test_an_old_filter_on_a_knob_is_rewritten_by_the_next_change(knobs):
    parameters = form_of(PAGE, knobs, "knob=threads:8").parameters
    assert (list(parameters["knob"]), parameters["where"]) == ([], ["knob_threads=8"])


def test_a_mean_over_a_knob_is_not_called_the_best(knobs):
    words = said(knobs, "plot=knob&lines=mean")
    assert "the mean energy on these lines runs from" in words
    assert "averaged over interrupt delay and threads" in words
    assert not explored(knobs, "plot=knob&lines=mean").rows().can_win.any()


def test_each_metric_knows_which_way_is_better(knobs):
    search = "plot=heatmap&facet=none&colour=ops_per_s&where=sleep=C1&power_cap_w=135"
    assert (
        "highest ops_per_s within p99 ≤ 500 µs is that of a with ITR 10 µs, 3 GHz, threads 8"
        in (said(knobs, search))
    )
    for asked, expected in (("", 307.9), ("&best=lowest", 200), ("&cost=ops_per_s", 200)):
        rows = exported(PAGE, knobs, search + asked)
        assert rows.ops_per_s[rows.is_best].tolist() == [expected]


def test_a_column_can_become_a_knob(tmp_path):
    runs = grid(itr_us=(10, 100), dvfs_ghz=(2,), cstate=("C1", "C6"))
    runs = runs.assign(energy_j=[900, 500, 800, 700], time_s=10)
    with pytest.warns(UserWarning, match="differ in cstate"):
        catalog = stored(tmp_path, runs)
    assert "differ in cstate" in said(catalog, "plot=variance")
    assert "ITR 10 µs, cstate C6 uses the least" in said(catalog, "plot=parallel&knob=cstate")
    assert "ITR 10 µs uses the least energy: 700 J" in said(catalog, "plot=parallel")


@pytest.mark.parametrize(
    ("measured", "words"),
    [
        ("power_w", "uses the least power"),
        ("wall_power_w", "uses the least wall power"),
        ("p99_us", "has the least p99 latency"),
    ],
)
def test_runs_with_one_measurement_get_every_plot(tmp_path, measured, words):
    runs = grid(load=(1000,), itr_us=(10, 100), knob_governor=("fast", "slow"))
    catalog = stored(tmp_path, runs.assign(**{measured: [90, 60, 80, 45]}))
    for plot in PLOTS:
        assert rendered(PAGE, catalog, f"plot={plot}").figures["explore"]["data"]
    assert f"ITR 100 µs, governor slow {words}" in said(catalog, "plot=heatmap")


def test_runs_with_only_a_throughput_are_ranked_by_the_highest(tmp_path):
    runs = grid(itr_us=(10, 100), dvfs_ghz=(1, 2)).assign(achieved_rps=[60, 90, 45, 80])
    catalog = stored(tmp_path, runs)
    for plot in ("heatmap", "parallel", "knob&lines=best"):
        assert "with ITR 10 µs, 2 GHz: 90 requests/s." in said(catalog, f"plot={plot}")
        assert "least" not in said(catalog, f"plot={plot}")
    rows = table(plot_of(catalog, "plot=parallel"))
    assert rows.achieved_rps[rows.is_best].tolist() == [90]
    assert table(plot_of(catalog, "plot=knob&lines=best")).y.tolist() == [60, 90]


def test_parallel_coordinates_label_each_varying_knob_and_then_the_goal(knobs):
    search = "plot=parallel&power_cap_w=55"
    figure = print_figure(PAGE, knobs, form_of(PAGE, knobs, search), None, "page")[0]
    names = [title.split("<br>")[0][3:-4] for title in figure["layout"]["xaxis"]["ticktext"]]
    assert names == ["ITR", "DVFS", "sleep", "threads", "p99 latency", "Energy"]
    labels = [note for note in figure["layout"]["annotations"] if "bgcolor" in note]
    assert {note["text"] for note in labels if note["x"] == 2} == {"C1", "C6"}
    stressed = [note["text"] for note in labels if note["font"]["color"] == "#fff"]
    assert stressed == ["100", "2", "C6", "2", "150", "238"]
    assert {trace["type"] for trace in figure["data"]} == {"scatter"}
    rows = exported(PAGE, knobs, search)
    lines = [t for t in figure["data"] if t["mode"] == "lines" and isinstance(t["x"], dict)]
    faded, *_, best = (np.isnan(values(trace["x"])).sum() for trace in lines)
    assert (len(rows), faded, best) == (126, (~rows.can_win).sum(), 1)
    assert set(rows.dvfs_ghz[rows.can_win]) == {2, 3}


def test_a_box_on_one_parallel_axis_picks_the_lines_through_it(sweep):
    (panel,) = (plot := plot_of(sweep, "plot=parallel")).panels
    assert [label for _, label in panel.edges[0].ticks()] == ["10", "100", "500", "adaptive"]
    points = picking.picked_points(plot, picking.parse_outline("1:-0.1,0:0.1,0.5"), None)
    assert sorted(points.system) == ["a", "a", "b", "b", "os"]


def test_the_variance_is_split_within_each_system(sweep):
    rows = exported(PAGE, sweep, "plot=variance&variance_of=p99_us")
    shares = rows.pivot(index="part", columns="system", values="share_pct").round(6)
    expected = {"dvfs_ghz": 0, "interactions": 0, "itr_us": 100, "repeat noise": 0}
    assert shares.to_dict() == {"a": expected, "b": expected}
    assert said(sweep, "plot=variance").startswith(
        "At 1K requests/s on a, CPU frequency explains 85% of the variance in energy, and "
        "interrupt delay 15%. The rest is interactions (under 1%) and repeat noise (under 1%)."
    )
    with pytest.raises(UserError, match="no variance to explain"):
        plot_of(sweep, "plot=variance&variance_of=time_s")


def test_users_names_and_values_stay_text_in_every_figure(tmp_path):
    name = "<i>x</i> %{y} $a$"
    runs = grid(system=(name,), load=(1,), itr_us=(4, 8), **{f"knob_{name}": (name, "b")})
    catalog = stored(tmp_path, runs.assign(time_s=1, energy_j=[1, 2, 3, 5], **{name: [7, 9, 8, 6]}))
    for plot in PLOTS:
        search = urlencode({"plot": plot, "cost": name, "x": f"knob_{name}"})
        drawn = str(rendered(PAGE, catalog, search).figures)
        assert "&lt;i&gt;x&lt;/i&gt; %&#123;y} &#36;a&#36;" in drawn
        assert "<i>" not in drawn and "%{" not in drawn


def test_a_knob_that_names_governors_gets_no_panels(tmp_path):
    fixed = grid(itr_us=(10, 100), dvfs_ghz=(1, 2), knob_policy=("userspace",))
    governors = grid(itr_us=("adaptive",), dvfs_ghz=("governor",), knob_policy=("ondemand", "eco"))
    runs = pd.concat([fixed, governors]).assign(power_w=[50, 60, 45, 55, 70, 40])
    catalog = stored(tmp_path, runs)
    assert [len(plot_of(catalog, f"plot={plot}").panels) for plot in ("heatmap", "knob")] == [1, 1]
    rows = table(plot_of(catalog, "plot=heatmap"))
    assert rows.knob_policy[rows.is_best].tolist() == ["eco"]


def test_one_outlier_does_not_flatten_the_colours(tmp_path):
    runs = grid(itr_us=range(1, 6), dvfs_ghz=(1, 2, 3)).assign(time_s=10)
    catalog = stored(tmp_path, runs.assign(energy_j=[*range(101, 115), 2000]))
    cells = rendered(PAGE, catalog, "plot=heatmap").figures["explore"]["data"][0]
    assert (cells["zmax"], cells["colorbar"]["title"]["text"]) == (114, "Energy (J), clipped")
    dots = rendered(PAGE, catalog, "colour=energy_j").figures["explore"]
    assert dots["layout"]["coloraxis"]["cmax"] == 114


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
    assert not table(plot_of(sweep, "plot=heatmap&sla_us=20")).is_best.any()
    for colour in ("energy_j", "fan_rpm"):
        words = said(sweep, f"plot=heatmap&sla_us=20&colour={colour}")
        assert "The nearest miss is a with ITR 10 µs" in words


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
    assert said(sweep, search).startswith(
        "At 1K requests/s, the slowest ITR lowers energy by 49 J (25%) at 2 GHz "
        "and by 49 J (49%) at 1 GHz, against the fastest."
    )


def test_a_gap_of_nothing_is_called_no_change(sweep):
    assert "the slowest ITR does not change time at 2 GHz and at 1 GHz," in said(
        sweep, "plot=knob&system=a&sla_us=off&metric=time_s"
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


@pytest.mark.parametrize("roles", [("x", "y", "size", "colour", "facet"), ("z",)])
def test_any_field_takes_any_role(sweep, roles):
    """The fields move round the roles, so that one view tries several."""
    names = list(form_of(PAGE, sweep, "").readings["x"].options)
    assert {"system", "status", "load", "itr_us", "fan_rpm", "power_w"} < set(names)
    logs = "".join(f"&log={role}" for role in roles if role != "facet")
    for at in range(len(names)):
        form = form_of(
            PAGE, sweep, urlencode(dict(zip(roles, np.roll(names, at), strict=False))) + logs
        )
        assert print_figure(PAGE, sweep, form, None, "column")[0]["data"]
        assert not form.notices


def preset_searches(catalog):
    return {
        (preset.name, preset.workload): (preset.path, urlencode(link, doseq=True))
        for preset, link in preset_links(catalog)
        if link
    }


def test_every_preset_opens_on_the_study_with_nothing_ignored(paper):
    searches = preset_searches(paper)
    assert {name[7] for name, _ in searches} == set("23456789")
    for path, search in searches.values():
        assert rendered(page_at(path), paper, search).figures


def test_a_preset_keeps_its_name_and_caveat_on_fronts_until_its_runs_change(paper):
    search = preset_searches(paper)["Figure 8", "memcached-silo"][1] + "&cost=energy_j&sla_us=500"
    view = rendered(page_at(""), paper, search)
    assert "Figure 8" in str(view.parts["headline"][-1]) and "no 300K load" in str(view.parts)
    assert "Figure 8" not in str(rendered(page_at(""), paper, f"{search}&load=50000").parts)


def test_a_preset_takes_the_campaign_that_has_its_counters(tmp_path):
    runs = grid(itr_us=(10, 50, 100), dvfs_ghz=(1, 2))
    runs = runs.assign(workload="nodejs", time_s=runs.itr_us, energy_j=100)
    stored(tmp_path, runs.assign(campaign="larger"))
    counted = runs.head(4).assign(campaign="counted", instructions=1e9, interrupts=1e4)
    counted.to_csv(tmp_path / "b.csv", index=False)
    jouletrace.open(tmp_path / "store").import_(tmp_path / "b.csv")
    searches = preset_searches(Catalog(Store(tmp_path / "store")))
    assert "campaign=counted" in searches["Figure 4", "nodejs"][1]


def test_the_screen_shows_one_load_and_an_export_follows_the_focus_that_a_link_names(tmp_path):
    runs = grid(load=(1000, 2000), itr_us=(10, 50, 100), dvfs_ghz=(1, 2))
    catalog = stored(tmp_path, runs.assign(time_s=10, p99_us=90, energy_j=runs.load + runs.itr_us))

    def loads(search):
        """How many panels are on screen, and the loads in the CSV."""
        layout = rendered(PAGE, catalog, search).figures["explore"]["layout"]
        return sum(key.startswith("xaxis") for key in layout), {
            *exported(PAGE, catalog, search).load
        }

    for plot in ("scatter", "heatmap", "knob", "parallel"):
        assert loads(f"plot={plot}") == (1, {1000, 2000})
        assert loads(f"plot={plot}&focus=2000") == (1, {2000})
    for search in ("focus=all", "load=1000&load=2000", "select=2:0,0:9,9"):
        assert loads(search) == (2, {1000, 2000})
    assert loads("plot=load&metric=energy_j&focus=2000") == (1, {1000, 2000})
    assert said(catalog, "load=2000&x=itr_us").startswith("At 2K requests/s, energy rises")


def test_on_a_phone_the_legend_leaves_a_lone_panel_the_whole_width(sweep):
    figure = rendered(PAGE, sweep, "x=itr_us").figures["explore"]
    assert stacked(figure)["layout"]["legend"]["orientation"] == "h"
    assert figure["layout"]["legend"].get("orientation") != "h"


def test_an_empty_view_names_its_cause(sweep):
    with pytest.raises(
        UserError, match="chosen system, interrupt delay and CPU frequency together"
    ):
        explored(sweep, "system=a&itr_us=100&dvfs_ghz=2")


def test_presets_need_their_workload(sweep):
    assert preset_searches(sweep) == {}


def test_figure_2_says_what_the_delay_does_at_one_frequency(paper):
    assert said(paper, preset_searches(paper)["Figure 2", "memcached"][1]).startswith(
        "At 200K requests/s, energy falls with interrupt delay at fixed system, CPU frequency and "
        "power cap. · The rank correlation is −1.00"
    )


def test_the_best_throughput_is_the_highest(paper):
    rows = exported(PAGE, paper, "workload=netpipe&load=64&plot=heatmap&colour=throughput_mibps")
    highest = rows.groupby("system").throughput_mibps.max()
    assert rows.throughput_mibps[rows.is_best].tolist() == highest.tolist()


def test_a_filter_on_the_cap_spares_a_divisor_that_has_one_cap(paper):
    search = "workload=memcached&load=200000&plot=heatmap&power_cap_w=55&versus=linux_default"
    assert "linux_default has no run at the chosen power cap" in said(paper, search)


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


def test_the_limit_on_panels_is_a_setting(knobs):
    def panels(most):
        catalog = Catalog(Store(knobs.store.root, Settings(max_panels=most)))
        return explore(catalog, ExploreQuestion(facet="knob_threads")).plot.panels

    assert len(panels(7)) == 7
    with pytest.raises(UserError, match=r"has 7 panels.*--max-panels.*limit of 6"):
        panels(6)
