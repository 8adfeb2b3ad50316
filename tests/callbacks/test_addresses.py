"""The address that a page writes means the view on screen, now and after the store has grown."""

import re
from urllib.parse import parse_qs

import pandas as pd
import pytest

from jouletrace.callbacks.pages import PAGES
from rigs import generated_sweeps as generated
from rigs.views import app_client, asked_as_a_browser
from tests.needs import run_command

# Each kind of view whose defaults differ, beside every page's own first view.
VIEWS = [
    *(f"/{page.path}?where=load=50000" for page in PAGES),
    "/?workload=netpipe&load=8192",
    "/explore",
    "/tune?workload=netpipe&trials=3",
    "/tune?workload=netpipe&objective=latency&trials=3",
    *(f"/explore?load=50000&plot={plot}" for plot in ("heatmap", "knob", "parallel", "variance")),
]


@pytest.fixture(scope="module")
def client(demo_store):
    return app_client(store=str(demo_store))


@pytest.fixture
def lab(tmp_path):
    """Gives a function that imports runs as a campaign, and a client of their store."""

    def add(runs, campaign):
        runs.to_csv(table := tmp_path / f"{campaign}-{len(runs)}.csv", index=False)
        run_command("import", table, "--campaign", campaign, "--store", tmp_path / "store")

    return add, app_client(store=str(tmp_path / "store"))


def parameters(search):
    return parse_qs(search.removeprefix("?"))


@pytest.mark.parametrize("link", VIEWS)
def test_naming_the_defaults_changes_nothing(client, link):
    first = asked_as_a_browser(client, link)
    again = asked_as_a_browser(client, f"/{first.shown['path']}{first.shown['whole']}")
    assert again.notices == first.notices
    assert again.answer == first.answer
    assert again.shown["controls"] == first.shown["controls"]
    assert again.shown["whole"] == first.shown["whole"]


@pytest.mark.parametrize("path", ["", "explore", "model", "tune"])
def test_the_address_keeps_its_view_when_larger_campaigns_and_sweeps_arrive(lab, path):
    add, client = lab
    runs = generated.runs()
    add(runs, "small")
    first = asked_as_a_browser(client, f"/{path}")
    add(pd.concat([runs.assign(energy_j=runs.energy_j * 2), runs.assign(load=7000)]), "large")
    if path in ("model", "tune"):
        add(pd.concat([runs, runs.assign(itr_us=runs.itr_us + 1)]).assign(load=9000), "small")
    assert asked_as_a_browser(client, f"/{path}").answer != first.answer
    for kept in ("whole", "chosen"):
        assert asked_as_a_browser(client, f"/{path}{first.shown[kept]}").answer == first.answer


def test_only_what_the_page_is_about_outlasts_the_next_change(client):
    shown = asked_as_a_browser(client, "/explore?load=50000").shown
    assert parameters(shown["chosen"]).keys() == {"campaign", "workload", "load"}
    assert parameters(shown["whole"]).keys() >= {"campaign", "cost", "sla_us", "x", "y", "facet"}
    assert parameters(asked_as_a_browser(client, "/timeline").shown["chosen"]).keys() == {"run"}


def test_a_parameter_that_a_change_left_behind_goes_quietly(client):
    stale = "/?load=50000&point=gone&itr_us=3"
    opened = asked_as_a_browser(client, stale)
    assert "Ignored point=gone" in opened.notices and "Ignored itr_us=3" in opened.notices
    changed = asked_as_a_browser(client, f"{stale}&colour=red", before="?point=gone&itr_us=3")
    assert changed.notices.count("Ignored") == 1 and "Ignored colour=red" in changed.notices
    assert (
        " 3, so that was cleared" in changed.shown["lapsed"]
        and "gone" not in changed.shown["lapsed"]
    )
    assert not {"point", "itr_us"} & parameters(changed.shown["chosen"]).keys()
    assert not {"point", "itr_us", "colour"} & parameters(opened.shown["whole"]).keys()


def test_a_mistyped_sla_leaves_the_one_before_in_force(client):
    typed = asked_as_a_browser(client, "/?load=50000&sla_us=2oo", before="?load=50000&sla_us=120")
    assert "Ignored sla_us=2oo" in typed.notices
    assert parameters(typed.shown["whole"])["sla_us"] == ["120"]
    assert typed.shown["controls"]["sla_us"]["value"] == "120"


def test_the_version_changes_with_the_store_and_an_awaited_campaign_opens(lab):
    add, client = lab
    empty = asked_as_a_browser(client, "/?campaign=second").shown
    assert (empty["run_count"], empty["version"]) == (0, client.get("/version/pareto").text)
    add(generated.runs(), "first")
    waiting = asked_as_a_browser(client, f"/{empty['chosen']}").shown
    assert waiting["version"] == client.get("/version/pareto").text != empty["version"]
    assert parameters(waiting["whole"])["campaign"] == ["first"]
    add(generated.runs().head(9), "second")
    arrived = asked_as_a_browser(client, f"/{waiting['chosen']}")
    assert parameters(arrived.shown["whole"])["campaign"] == ["second"]
    assert "Ignored" not in arrived.notices


@pytest.mark.parametrize(
    "link", ["/?campaign=a&campaign=b", "/?sla_us=1&sla_us=2", "/explore?x=itr_us&x=dvfs_ghz"]
)
def test_a_second_value_of_a_parameter_that_takes_one_fails_a_strict_export(
    lab, jouletrace, tmp_path, link
):
    for campaign in "ab":
        lab[0](generated.runs().head(40), campaign)
    output = tmp_path / "out.csv"
    done = jouletrace("export", link, "-o", output, "--strict", "--store", tmp_path / "store")
    assert done.exit_code and "takes one value" in done.stderr and not output.exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_page_writes_an_exponent_or_a_bare_load(client, page):
    link = f"/{page.path}?workload=memcached&where=load=50000&sla_us=1e6"
    link += {"pareto": "&loop=closed", "model": "&at_itr_us=1e6"}.get(page.name, "")
    shown = asked_as_a_browser(client, link)
    assert shown.answer and not re.search(r"\de\+\d", shown.words)
    # Query names its filters by their columns, as its SQL does.
    assert "load 50000" not in shown.words or page.name == "query"
