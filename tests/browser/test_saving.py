"""Saved figures as a browser draws them, and the buttons that save them."""

import csv
import itertools
import re
from xml.etree import ElementTree

import pytest

from jouletrace.callbacks.pages import PAGES, view_of
from jouletrace.layouts.printing import PX_PER_INCH, TALLEST_IN, WIDTHS_IN
from rigs.printed import Proofreader
from rigs.views import app_client
from tests.needs import run_command
from tests.outputs import png_width_and_dpi

SLA = "SLA: p99 ≤ 500 µs"
GRID_4_BY_4 = (
    "/explore?workload=netpipe&plot=knob&x=itr_us"
    "&metric=instructions&metric=energy_j&metric=time_s&metric=interrupts"
)
# Where a page's default view would be slow to answer.
_NARROWED = {"model": "&where=load=50000"}


@pytest.fixture(scope="module")
def proofreader(browser):
    return Proofreader(browser)


@pytest.fixture(scope="module")
def demo_client(demo_store):
    return app_client(store=demo_store)


@pytest.fixture(scope="module")
def own_client(tmp_path_factory):
    """Four loads and two knobs of the user's own, all with long names."""
    folder = tmp_path_factory.mktemp("own")
    systems = "linux_6.12_stock_default", "WIDE_KERNEL_BYPASS_WITH_A_LONG_NAME"
    levels = (
        systems,
        (25e3, 50e3, 1e5, 2e5),
        (2, 16),
        ("multi_queue_adaptive", "single"),
        (1.2, 2.4),
    )
    with (folder / "own.csv").open("w", newline="") as file:
        table = csv.writer(file)
        knobs = ["knob_worker_threads_per_socket", "knob_receive_queue_policy", "dvfs_ghz"]
        table.writerow(["system", "load", *knobs, "time_s", "p99_us", "energy_j"])
        for at, row in enumerate(itertools.product(*levels)):
            table.writerow([*row, 20, 90 + at * 37 % 450, 123_456 + at * 7919 % 5000])
    run_command("import", folder / "own.csv", "--store", folder / "store")
    return app_client(store=folder / "store")


def printed(client, link, size):
    """Every figure that a view has, by name, as the buttons get it."""
    page, _ = view_of(link)
    names = re.findall(r"'graph': '(\w+)'", repr(page.body()))
    answers = {
        n: client.get(f"/figure/{page.name}/{n}/{size}?{link.partition('?')[2]}") for n in names
    }
    for name, answer in answers.items():
        if answer.status_code == 200:
            assert answer.json["notices"] == []
            yield name, answer.json["figure"]
        else:
            assert "no figure" in answer.text


def proofs(proofreader, client, link):
    """Check all of a view's figures at every width, and give what was read in each."""
    found = {}
    for size in WIDTHS_IN:
        for name, figure in printed(client, link, size):
            found[name, size] = proofreader.read(figure)
            assert found[name, size]["faults"] == [], (name, size)
            assert figure["layout"]["height"] <= TALLEST_IN * PX_PER_INCH, (name, size)
    assert found
    return found


@pytest.mark.parametrize(
    "link",
    [
        *(
            f"/{page.path}?workload=memcached{_NARROWED.get(page.name, '')}"
            for page in PAGES
            if page.name != "runs"
        ),
        "/?campaign=simulated-policies&sla_us=1000&log=true",
        "/explore?workload=memcached&plot=heatmap",
        "/explore?workload=memcached&plot=parallel&load=50000",
        "/explore?workload=memcached&plot=variance",
        "/explore?workload=memcached&z=itr_us&colour=p99_us&load=50000",
        "/query?sql=SELECT+workload,system,count(*)+AS+runs+FROM+runs+GROUP+BY+ALL",
        "/compare?run=73aebc90bb73ffbd",
        GRID_4_BY_4,
    ],
)
@pytest.mark.usefixtures("queries_in_process")
def test_saved_figures_are_whole_labelled_vectors_at_both_widths(proofreader, demo_client, link):
    for proof in proofs(proofreader, demo_client, link).values():
        assert "Simulated data" in proof["texts"]
        if "memcached" in link and not link.startswith(("/timeline", "/compare", "/query")):
            assert SLA in " ".join(proof["texts"])


@pytest.mark.parametrize(
    "link",
    [
        "/?panel_labels=true&shared_axes=true",
        "/explore?plot=heatmap&x=knob_receive_queue_policy&y=load",
        "/tune",
    ],
)
def test_long_names_and_own_knobs_wrap(proofreader, own_client, link):
    proofs(proofreader, own_client, link)


def test_a_grid_of_four_by_four_keeps_its_shape_in_a_column(demo_client):
    [(_, figure)] = printed(demo_client, GRID_4_BY_4, "column")
    rows = {tuple(axis["domain"]) for name, axis in figure["layout"].items() if "yaxis" in name}
    assert len(rows) == 4
    assert figure["layout"]["height"] / PX_PER_INCH < 6


def test_one_panel_names_its_sla_and_baseline_and_keeps_its_legend_small(proofreader, demo_client):
    names = "name=linux_default=Stock <Linux>&name=linux_tuned=Tuned"
    for proof in proofs(proofreader, demo_client, f"/?load=100000&{names}").values():
        words = " ".join(proof["texts"])
        assert SLA in words
        assert "Baseline: Stock <Linux>" in words
        assert "Tuned" in proof["texts"]
        assert "linux_" not in words
        assert 0 < proof["legend_share"] < 0.2


def test_the_sla_line_is_drawn_over_the_grid(proofreader, demo_client):
    for _, figure in printed(demo_client, "/?workload=memcached&sla_us=200", "column"):
        proofreader.read(figure)
    is_on_top = proofreader.page.evaluate(
        """() => [...document.querySelectorAll('.shapelayer path')].map(line =>
          [...document.querySelectorAll('.gridlayer')].every(
            grid => grid.compareDocumentPosition(line) & Node.DOCUMENT_POSITION_FOLLOWING))"""
    )
    assert is_on_top
    assert all(is_on_top)


def test_the_proofreader_sees_overprinted_and_cut_text(proofreader):
    notes = [{"text": words, "x": x} for words, x in (("one", 0.5), ("two", 0.5), ("W" * 40, 0))]
    place = {"xref": "paper", "yref": "paper", "showarrow": False, "xanchor": "center", "y": 0.5}
    notes = [place | note | {"y": 0.5 + (at == 2) / 4} for at, note in enumerate(notes)]
    layout = {"width": 400, "height": 400, "annotations": notes}
    faults = proofreader.read({"data": [], "layout": layout})["faults"]
    assert {"overprinted: one and two", f"cut off: {'W' * 40}"} <= set(faults)


def test_the_export_menu_shapes_what_the_buttons_save(demo):
    page = demo.open("/?load=100000").page
    page.click("[popovertarget=export-menu]")
    page.select_option("#print-size", "column")
    assert png_width_and_dpi(demo.download("[data-kind=png]")) == (3.5 * 600, 600)
    page.select_option("#print-size", "page")
    page.check("[name=panel_labels]")
    page.get_by_placeholder("linux_default").fill("Stock & Linux")
    assert rb"Stock \& Linux" in demo.download("[data-ending=tex]")
    assert b"| Stock \\& Linux " in demo.download("[data-ending=md]")
    page.keyboard.press("Escape")
    svg = ElementTree.fromstring(demo.download("[data-format=svg]"))
    assert svg.get("width") == "7in"
    assert {"Simulated data", "Stock & Linux", "(a)", "Energy (J)"} <= set(svg.itertext())


def test_a_csv_that_cannot_be_made_says_why(demo):
    demo.open("/explore?workload=memcached&sla_us=1&hide_violators=true")
    demo.page.click("[data-action=csv]")
    demo.page.wait_for_function("document.querySelector('#toast').textContent")
    assert "no data to save" in demo.text("#toast")
