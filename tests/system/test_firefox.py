"""What the main browser tests do in Chromium, done in Firefox."""

import csv
import io
from xml.etree import ElementTree

import pytest
from marionette_driver.keys import Keys

from jouletrace.callbacks.pages import PAGES
from rigs.firefox import FIREFOX, firefox
from rigs.servers import COMMAND, free_port, running, serving
from rigs.views import app_client, asked_as_a_browser
from tests.needs import need, run_command
from tests.outputs import png_width_and_dpi

pytestmark = pytest.mark.system

SLA = "[data-control=sla_us] input"


@pytest.fixture(scope="module")
def browser_window(tmp_path_factory):
    need(FIREFOX, "Firefox: apt install firefox-esr")
    with firefox(tmp_path_factory.mktemp("firefox")) as window:
        yield window


@pytest.fixture
def window(browser_window):
    before = browser_window.faults()
    yield browser_window
    assert [fault for fault in browser_window.faults() if fault not in before] == []


@pytest.fixture(scope="module")
def address(demo_store):
    with serving(demo_store, workers=2) as served:
        yield served


def test_a_scripts_error_would_be_noticed(browser_window, address):
    browser_window.open(f"{address}/runs").evaluate("setTimeout(jouletrace.change)")
    assert "address.js" in browser_window.until(browser_window.faults)[0]


def test_every_tab_gives_its_answer_and_draws_it(window, address, demo_store):
    client = app_client(store=str(demo_store))
    window.open(f"{address}/runs?workload=memcached&load=50000&where=load=50000")
    for page in PAGES:
        window.click(f".bar nav a[data-path='{page.path}']")
        expected = asked_as_a_browser(client, window.driver.get_url().removeprefix(address))
        assert window.text().split() == expected.answer.split()
        assert window.find(".figure .main-svg, .ag-row, main table")
        assert window.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.name


def test_menus_zooms_and_history(window, address):
    first = window.open(f"{address}/?load=100000").text()
    window.click("[data-control=workload] .dash-dropdown")
    second = (
        window.click(".dash-dropdown-content [role=option]", "nodejs").press(Keys.ESCAPE).text()
    )
    assert window.parameters["workload"] == ["nodejs"] and second != first
    window.drag(".figure .nsewdrag", (-150, -60), (100, 80))
    limits = "document.querySelector('.figure .js-plotly-plot')._fullLayout.xaxis.range"
    assert window.evaluate(limits) == list(map(float, window.parameters["zoom"][0].split(":")[2:]))
    for expected in (second, first):
        window.evaluate("history.back()")
        assert window.settle().text() == expected and "zoom" not in window.parameters


def test_what_was_just_typed_is_in_the_link_and_every_export(window, address):
    window.open(f"{address}/?load=100000").fill(SLA, "120us")
    rows = csv.DictReader(io.StringIO(window.download("[data-action=csv]").decode()))
    judged = {(float(row["p99_us"]) <= 120, row["within_sla"]) for row in rows}
    assert judged == {(True, "true"), (False, "false")}
    window.fill(SLA, "130")
    svg = ElementTree.fromstring(window.download("[data-format=svg]"))
    assert svg.get("width") == "7in" and "130 µs" in "".join(svg.itertext())
    assert png_width_and_dpi(window.download("[data-format=png]")) == (7 * 600, 600)
    window.fill(SLA, "140")
    window.click("[data-action=copy]")
    assert window.evaluate("navigator.clipboard.readText()") == window.driver.get_url()
    assert window.parameters["sla_us"] == ["140"]


def test_the_timeline_follows_drags_keys_and_typing(window, address):
    def width_s():
        return float(window.parameters["to_s"][0]) - float(window.parameters["from_s"][0])

    window.open(f"{address}/timeline").drag(".tracks canvas", (-100, -150), (100, -150))
    dragged_s = width_s()
    assert window.press("w") and width_s() == pytest.approx(dragged_s / 2, rel=0.01)
    window.fill("[data-control=from_s] input", f"0.001{Keys.TAB}")
    for key in f"0.003{Keys.ENTER}":
        window.press(key)
    assert width_s() == pytest.approx(0.002)


def test_explore_selects_and_runs_sorts_and_filters(window, address):
    window.open(f"{address}/explore?workload=memcached&x=itr_us&y=dvfs_ghz")
    window.drag(".figure .nsewdrag", (-300, -150), (300, 150))
    assert "runs selected" in window.text(".drawer h3")
    assert not window.press(Keys.ESCAPE).all(".drawer")
    window.open(f"{address}/runs").click(".ag-header-cell[col-id=energy_j] .ag-header-cell-text")
    window.fill("#runs-grid input[data-column=load]", f"50K{Keys.ENTER}")
    window.settle()

    def column(name):
        return [cell.text for cell in window.all(f".ag-row .ag-cell[col-id={name}]")]

    assert window.until(lambda: set(column("load")) == {"50,000"})
    energies_j = [float(text.replace(",", "")) for text in column("energy_j")]
    assert energies_j == sorted(energies_j) and window.parameters["sort"] == ["energy_j"]


def test_a_page_outlives_its_server_and_shows_new_runs(window, tmp_path):
    port, store, table = free_port(), tmp_path / "store", tmp_path / "runs.csv"
    command = [COMMAND, "serve", "--store", store, "--port", port, "--workers", 1]
    table.write_text("itr_us,load,time_s,energy_j,p99_us\n10,1000,1,50,100\n90,1000,1,40,300\n")
    with running(command, port) as address:
        assert "no runs yet" in window.open(address).text()
        run_command("import", table, "--store", store)
        window.find(".headline", "40 J")
    window.fill(SLA, f"200{Keys.ENTER}")
    window.find("body.stale #connection", "not answering")
    with running(command, port):
        window.find(".headline", "50 J")
        assert not window.settle().all("#connection")
