"""The front page, on small tables whose right answers can be read off them."""

from itertools import product
from urllib.parse import urlsplit

import pandas as pd
import pytest

import jouletrace as library
from jouletrace.callbacks.pages.pareto import PAGE
from jouletrace.callbacks.render import print_figure
from jouletrace.callbacks.reports import Item, build_report
from jouletrace.layouts.figures import with_arrays
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from rigs.views import exported, form_of, rendered

COLUMNS = ["workload", "load", "system", "itr_us", "dvfs_ghz", "p99_us", "energy_j"]
KV = [
    ("os_default", "adaptive", "governor", 120, 2000),
    ("os_tuned", 10, 2.9, 80, 1900),
    ("os_tuned", 100, 2.9, 200, 1950),
    ("os_tuned", 300, 1.2, 400, 1600),
    # The repeats differ by 4 J, so this one ties with the last.
    ("os_tuned", 350, 1.2, 450, 1601),
    ("os_tuned", 400, 1.2, 900, 1500),
    ("research", 10, 2.9, 60, 1800),
    ("research", 300, 1.2, 380, 1400),
    ("idle", 10, 2.9, 70, 1999),
]
POLICIES = [("a", 150, 900), ("b", 150, 900), ("c", 150, 900), ("old_default", 90, 1000)]


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    rows = [
        ("kv", load, *about, energy_j * load / 200_000 + noise_j)
        for (*about, energy_j), load, noise_j in product(KV, (200_000, 400_000), (-2, 2))
    ]
    rows += [("policies", 1000, name, 10, 2, *results) for name, *results in POLICIES]
    rows += [("many", 1000, f"s{at:02}", 10, 2, 100 + at, 900 + at) for at in range(12)]
    rows += [("gaps", 1000, "a", 10, 2, 100, 900), ("gaps", 1000, "a", 20, 2, None, 500)]
    rows += [("loadless", None, *about) for about in KV]
    rows += [("unhurried", 1000, *about, None, energy_j) for *about, _, energy_j in KV]
    rows += [("timeless", 1000, "a", 10, 2, 100, None)]
    folder = tmp_path_factory.mktemp("fronts")
    pd.DataFrame(rows, columns=COLUMNS).assign(time_s=20).to_csv(folder / "a.csv", index=False)
    library.open(folder / "store").import_(folder / "a.csv", campaign="lab")
    return Catalog(Store(folder / "store"))


def page(catalog, search="", stage="first"):
    search = search if "workload=" in search else f"workload=kv&{search}"
    return rendered(PAGE, catalog, search, stage)


def words(node):
    if isinstance(node, list | tuple):
        return "".join(map(words, node))
    return node if isinstance(node, str) else words(getattr(node, "children", "") or "")


def find(node, tag):
    if isinstance(node, list | tuple):
        return [found for child in node for found in find(child, tag)]
    own = [node] if type(node).__name__ == tag else []
    return own + find(node.children, tag) if hasattr(node, "children") else own


def cards(view):
    found = find(view.parts["headline"], "Li")
    return {words(find(card, "Span")[0]): words(card) for card in found}


def places(figure, *roles):
    traces = [trace for trace in with_arrays(figure)["data"] if trace.get("meta") in roles]
    traces = [trace for trace in traces if not trace["showlegend"]]
    return sorted(place for trace in traces for place in zip(trace["x"], trace["y"], strict=True))


def labels(figure):
    return [note["text"] for note in figure["layout"]["annotations"]]


def test_it_leads_with_each_systems_saving_but_not_one_within_the_noise(catalog):
    view = page(catalog)
    assert words(view.parts["headline"][0]) == (
        "At 200K requests/s, research uses 30.0% less energy than os_default, and os_tuned "
        "20.0% less, within p99 ≤ 500 µs."
    )
    found = cards(view)
    assert list(found) == ["research", "os_tuned", "idle", "os_default"]
    assert "20.0% less energy Why?ITR 300 µs, 1.2 GHz1,600 J at p99 400 µs" in found["os_tuned"]
    assert "95% interval: 19." in found["os_tuned"] and "Within the noise" in found["idle"]
    assert "Best" in found["research"] and "Baseline2,000 J" in found["os_default"]
    answer = library.open(catalog.store.root).pareto(workload="kv").answer
    assert answer in words(view.parts["key"])


def test_the_plot_marks_the_front_the_winner_the_baseline_and_the_sla(catalog):
    figure = page(catalog, "system=os_tuned&system=os_default").figures["fronts"]
    assert places(figure, "front") == [(80, 1900), (120, 2000), (400, 1600)]
    assert places(figure, "cloud") == [(200, 1950), (450, 1601), (900, 1500)]
    assert places(figure, "best") == places(figure, "winner") == [(400, 1600)]
    assert places(figure, "baseline") == [(120, 2000)]
    sla, baseline = figure["layout"]["shapes"]
    assert (sla["x0"], baseline["y0"]) == (500, 2000)
    sla, best, baseline = labels(figure)
    assert sla == "<b>SLA</b>: p99 ≤ 500 µs" and "best, 20.0% less" in best
    assert "os_default" in baseline and baseline.endswith("baseline")
    assert 500 < figure["layout"]["xaxis"]["range"][1] < 600


def test_an_sla_far_beyond_the_points_is_named_and_does_not_stretch_the_axis(catalog):
    figure = page(catalog, "sla_us=50000").figures["fronts"]
    assert labels(figure)[0].endswith("50,000 µs →")
    assert figure["layout"]["xaxis"]["range"][1] < 1000


def test_labels_keep_to_their_points_on_log_axes(catalog):
    sla, best, *_ = page(catalog, "log=true").figures["fronts"]["layout"]["annotations"]
    assert [10 ** sla["x"], 10 ** best["x"], 10 ** best["y"]] == pytest.approx([500, 380, 1400])


def test_a_setting_within_the_noise_is_a_tie_and_no_caution(catalog):
    view = page(catalog, "system=os_tuned")
    assert places(view.figures["fronts"], "tie") == [(450, 1601)]
    assert "Ties with 1 other" in cards(view)["os_tuned"]
    assert "Caution" not in words(view.parts["headline"])
    ties = page(catalog, "system=os_tuned", "late").parts["best"][-2]
    assert [words(cell) for cell in find(ties, "Td")][1::4] == ["ITR 350 µs, 1.2 GHz", "0.06% more"]
    remarks = library.open(catalog.store.root).pareto(workload="kv", system="os_tuned").remarks
    assert remarks[0] == "os_tuned’s best setting ties with ITR 350 µs, within the noise"


def test_systems_that_tie_are_all_named_and_share_one_label(catalog):
    view = page(catalog, "workload=policies")
    assert "a, b and c use 10.0% less energy than old_default," in words(view.parts["headline"])
    assert ["Tied for best" in card for card in cards(view).values()] == [True] * 3 + [False]
    assert labels(view.figures["fronts"])[1].count("tied for best") == 3


def test_many_systems_leave_the_rest_to_the_table(catalog):
    view = page(catalog, "workload=many")
    assert list(cards(view)) == [f"s{at:02}" for at in range(9)]
    assert "3 more systems in the table below" in words(view.parts["headline"])
    assert len(find(page(catalog, "workload=many", "late").parts["best"][-3], "Tr")) == 1 + 12


def test_a_small_panel_opens_its_load_and_filters_nothing(catalog):
    first = page(catalog)
    low, high = find(first.parts["loads"], "A")
    assert words(high) == "400K requests/sresearch, 30% less"
    assert hasattr(low, "aria-current") and not hasattr(high, "aria-current")
    search = urlsplit(high.href).query
    view = page(catalog, search)
    assert words(view.parts["headline"]).startswith("At 400K requests/s")
    assert places(view.figures["fronts"], "winner") == [(380, 2800)]
    assert exported(PAGE, catalog, search).equals(exported(PAGE, catalog, "workload=kv"))
    assert "At 200K" in words(page(catalog, "focus=400000&load=200000").parts["headline"])


@pytest.mark.parametrize("search", ["workload=kv", "workload=kv&focus=400000"])
def test_saved_figures_and_reports_keep_every_load(catalog, search):
    figure, _ = print_figure(PAGE, catalog, form_of(PAGE, catalog, search), None, "page")
    assert places(figure, "winner") == [(380, 1400), (380, 2800)]
    assert len(places(figure, "front", "cloud")) == 2 * len(KV)
    report, _ = build_report(catalog, [Item(f"/?{search}")], "Report", 1)
    drawn = report.partition('type="application/json">')[2].partition("</script>")[0]
    assert "200K requests" in drawn and "400K requests" in drawn


def test_an_old_link_to_a_point_or_a_zoom_means_the_same_load(catalog):
    rows = exported(PAGE, catalog, "workload=kv&load=400000&system=idle")
    view = page(catalog, f"point={rows.example_run_id[0]}&zoom=fronts:x2:50:90&zoom=fronts:x:1:2")
    figure = view.figures["fronts"]
    assert places(figure, "screen") == [(70, 3998)]
    assert figure["layout"]["xaxis2"]["range"] == [50, 90] and "xaxis" not in figure["layout"]
    assert "focus=400000" in find(view.parts["drawer"], "A")[0].href


def test_the_baseline_keeps_its_filters_when_its_system_is_not_shown(catalog):
    search = "baseline=os_tuned&dvfs_ghz=2.9"
    for shown in ("", "&system=research"):
        view = page(catalog, search + shown)
        found = cards(view)
        assert "5.3% less" in found["research"] and "1,900 J" in found["os_tuned"]
        assert view.figures["fronts"]["layout"]["shapes"][1]["y0"] == 1900
        assert any(label.endswith("baseline") for label in labels(view.figures["fronts"]))


def test_a_baseline_that_misses_the_sla_is_marked_wherever_it_shows(catalog):
    view, said = page(catalog, "sla_us=100"), "baseline misses the SLA"
    found = cards(view)
    assert said in words(view.parts["headline"][0]) and "Misses the SLA" in found.pop("os_default")
    assert found and all(said in card for card in found.values())
    assert any(label.endswith("misses the SLA") for label in labels(view.figures["fronts"]))
    assert words(view.parts["loads"]).count(said) == 2
    rows = map(words, find(page(catalog, "sla_us=100", "late").parts["best"], "Tr"))
    assert {said in row for row in rows if "% less" in row} == {True}


def test_with_nothing_inside_the_sla_the_nearest_miss_is_shown(catalog):
    view = page(catalog, "sla_us=10")
    assert "The nearest miss is research with ITR 10 µs" in words(view.parts["headline"][0])
    assert "nearest miss" in labels(view.figures["fronts"])[1]
    assert places(view.figures["fronts"], "front", "best", "winner") == []


@pytest.mark.parametrize("loop", ["open", "closed"])
def test_a_run_with_no_p99_cannot_win_and_is_counted(catalog, loop):
    said = words(page(catalog, f"workload=gaps&loop={loop}").parts["headline"])
    assert "At 1K requests/s" in said and "900 J" in said and "500 J" not in said
    assert ("1 left out for lack of" if loop == "open" else "1 not tested against the SLA") in said


def test_no_two_keys_look_alike(catalog):
    figure, _ = print_figure(PAGE, catalog, form_of(PAGE, catalog, "workload=kv"), None, "page")
    keys = {trace["name"]: trace.get("marker") for trace in figure["data"] if trace.get("name")}
    (fastest,), (over,) = ([keys[k] for k in keys if end in k] for end in ("2.9 GHz", "over the"))
    assert fastest.get("symbol", "circle") != over["symbol"]
    assert "×over the SLA" in words(page(catalog).parts["key"])


def test_tables_use_words_where_there_were_symbols(catalog):
    least, _, others = page(catalog, stage="late").parts["best"][-3:]
    assert "20.0% less" in words(least)
    fastest = next(row for row in map(words, find(others, "Tr")) if "research" in row)
    assert "least p99 and least energy × p99" in fastest and "50.0% less p99" in fastest
    assert not set("+○") & set(words([least, others]))


def test_the_details_say_how_far_each_best_setting_holds(catalog):
    said = words(page(catalog, stage="late").parts["best"][0])
    assert "os_tuned holds the SLA up to 400K requests/s" in said
    assert page(catalog, "workload=policies", "late").parts["best"][0] is None


@pytest.mark.parametrize("workload", ["loadless", "unhurried"])
@pytest.mark.parametrize("search", ["per=run&log=true", "system=os_tuned&log=true"])
def test_runs_with_no_load_or_no_latency_still_get_their_savings(catalog, workload, search):
    search = f"workload={workload}&{search}"
    # With no latency, nothing tests the SLA, and the slowest setting wins.
    saving = "20.0% less" if workload == "loadless" else "25.0% less"
    view = page(catalog, search)
    assert saving in cards(view)["os_tuned"] and "No repeats" in cards(view)["os_tuned"]
    assert any(saving in label for label in labels(view.figures["fronts"]))
    assert any(label.endswith("baseline") for label in labels(view.figures["fronts"]))
    assert saving in words(page(catalog, search, "late").parts["best"])


def test_an_empty_view_blames_a_filter_only_if_one_is_set(catalog):
    with pytest.raises(UserError, match="Clear a filter"):
        page(catalog, "system=research&itr_us=400")
    with pytest.raises(UserError, match=r"has energy.*another cost or workload, such as lab / kv"):
        page(catalog, "workload=timeless")
