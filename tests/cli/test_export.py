import csv
import re
import sys
from xml.etree import ElementTree

import pytest

from jouletrace import open as open_store
from jouletrace.callbacks.pages import PAGES, view_of
from rigs.views import app_client
from tests.needs import need_chromium
from tests.outputs import csv_rows, png_width_and_dpi

HEAT_MAP = "https://lab.example/energy/explore?workload=memcached&plot=heatmap&load=100000"


@pytest.fixture
def export(jouletrace, demo_store, tmp_path):
    def run(link, name, *flags, store=demo_store):
        return jouletrace("export", link, "-o", tmp_path / name, "--store", store, *flags)

    return run


@pytest.fixture
def picture(export, tmp_path):
    need_chromium()

    def draw(name, *flags):
        outcome = export(HEAT_MAP, name, *flags)
        assert (outcome.exit_code, outcome.stderr) == (0, "")
        return (tmp_path / name).read_bytes()

    return draw


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("http://127.0.0.1:8050/?load=1", "pareto"),
        ("localhost:8050?load=1", "pareto"),
        ("https://lab.example/energy/?load=1#top", "pareto"),
        ("?load=1", "pareto"),
        (" /energy/explore/?load=1\n", "explore"),
        ("http://lab.example/export/runs.csv?load=1", "runs"),
    ],
)
def test_links_as_people_copy_them(link, name):
    page, query = view_of(link)
    assert (page.name, query.given) == (name, {"load": ["1"]})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_csv_is_the_servers_and_says_that_it_is_simulated(export, demo_store, tmp_path, page):
    assert export(f"/{page.path}?workload=memcached", "view.csv").exit_code == 0
    served = app_client(store=demo_store).get(f"/export/{page.name}.csv?workload=memcached")
    assert (tmp_path / "view.csv").read_bytes() == served.data
    assert {row["origin"] for row in csv_rows((tmp_path / "view.csv").read_bytes())} == {
        "simulated"
    }


def test_a_png_is_a_column_wide_at_600_dpi(picture):
    png = picture("new/folder/figure.png", "--size", "column")
    assert png_width_and_dpi(png) == (3.5 * 600, 600)


def test_an_svg_is_vectors_in_inches_with_its_label_and_legend(picture):
    svg = ElementTree.fromstring(picture("figure.svg"))
    assert svg.get("width") == "7in"
    assert not svg.findall(".//{*}image")
    assert {"Simulated data", "lowest in its panel", "Energy (J)"} <= set(svg.itertext())


def test_a_pdf_is_one_page_of_vectors_with_fonts_that_publishers_take(picture):
    pdf = picture("figure.pdf", "--size", "column")
    assert re.findall(rb"/MediaBox \[0 0 (\d+)", pdf) == [b"252"]
    assert b"/FontFile2" in pdf
    assert not re.search(rb"/Subtype /(Image|Type3)", pdf)


@pytest.mark.parametrize(
    ("link", "name", "flags", "words"),
    [
        ("/explor", "old.csv", [], "Did you mean explore?"),
        ("/", "old.jpg", [], "must end in"),
        ("/runs", "old.png", [], "no figure"),
        ("/", "old.png", ["--figure", "gaps"], "it has fronts"),
        ("/", "old.tex", ["--name", "linux_tuned"], "expected SYSTEM=TEXT"),
        ("/", "old.md", ["--name", "linux_tund=A", "--strict"], "the nearest is linux_tuned"),
        ("/?system=bsd", "old.csv", ["--strict"], "Ignored system=bsd"),
        ("/explore?sla_us=1&hide_violators=true", "old.csv", [], "Nothing meets"),
    ],
)
def test_a_failure_says_why_and_keeps_the_old_file(export, tmp_path, link, name, flags, words):
    (tmp_path / name).write_text("old")
    outcome = export(link, name, *flags)
    assert (outcome.exit_code, words in outcome.stderr) == (1, True), outcome.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("queries_in_process")
def test_every_page_has_a_table_for_a_paper(export, demo_store, tmp_path, page):
    query = "workload=memcached&where=load=50000"
    outcome = export(f"/{page.path}?{query}", "view.tex", "--name", "linux_tuned=Tuned")
    assert outcome.exit_code == 0, outcome.stderr
    client = app_client(store=demo_store)
    served = client.get(f"/export/{page.name}.tex?{query}&name=linux_tuned=Tuned")
    assert (tmp_path / "view.tex").read_text() == served.text
    assert r"\caption{Simulated data." in served.text
    assert r"linux\_tuned" not in served.text
    assert served.text.partition(r"\midrule")[0].count(" & ") < 13


def test_the_table_of_fronts_is_each_systems_best_by_page_command_and_library(
    export, jouletrace, demo_store, tmp_path
):
    link = "/?workload=memcached&load=100000&sla_us=300"
    assert export(link, "page.md", "--name", "linux_tuned=Ours").exit_code == 0
    front = open_store(demo_store).pareto(workload="memcached", load=100_000, sla_us=300)
    front.export(tmp_path / "library.md", name={"linux_tuned": "Ours"})
    table = (tmp_path / "page.md").read_text()
    assert table == (tmp_path / "library.md").read_text()
    assert "SLA: p99 ≤ 300 µs. Baseline: linux_default." in table
    best = front.rows[front.rows.least_energy].set_index("system")
    cells = [line.split("|")[1:-1] for line in table.splitlines() if line.startswith("|")]
    rows = {
        row[0].strip(): dict(zip(map(str.strip, cells[0]), row, strict=True)) for row in cells[2:]
    }
    assert set(rows) == {"Ours", *best.index} - {"linux_tuned"}
    energy_j = float(rows["Ours"]["Energy (J)"].partition("±")[0])
    assert energy_j == pytest.approx(best.energy_j["linux_tuned"], rel=2e-3)
    flags = "--workload", "memcached", "--load", 100_000, "--sla-us", 300, "--store", demo_store
    printed = jouletrace("pareto", *flags, "--format", "markdown").stdout
    assert printed.count("\n|") == len(front.rows) + 1
    assert r"\toprule" in jouletrace("pareto", *flags, "--format", "latex").stdout


def test_a_querys_table_keeps_its_columns_and_says_that_it_is_simulated(
    export, tmp_path, queries_in_process
):
    link = "/query?sql=SELECT DISTINCT workload, true AS within_sla FROM runs WHERE load = 64"
    assert export(link, "query.md").exit_code == 0
    words = (tmp_path / "query.md").read_text().replace("|", " ").split()
    assert words[:3] + words[-4:] == [
        "Workload",
        "Within",
        "SLA",
        "netpipe",
        "yes",
        "Simulated",
        "data.",
    ]


def test_the_library_lays_a_figure_out_as_the_route_does(demo_store):
    front = open_store(demo_store).pareto(workload="memcached")
    drawn = front.figure(size="column", name={"linux_tuned": "Ours"}, panel_labels=True)
    query = "workload=memcached&name=linux_tuned=Ours&panel_labels=true"
    served = (
        app_client(store=demo_store).get(f"/figure/pareto/fronts/column?{query}").json["figure"]
    )
    assert (drawn.layout.width, drawn.layout.height) == (420, served["layout"]["height"])
    assert [n.text for n in drawn.layout.annotations] == [
        n["text"] for n in served["layout"]["annotations"]
    ]
    assert "Ours" in {trace.name for trace in drawn.data}


def test_a_stale_parameter_is_a_warning(export, tmp_path):
    outcome = export("/?system=bsd", "view.csv")
    assert (outcome.exit_code, "warning: Ignored system=bsd" in outcome.stderr) == (0, True)
    assert csv_rows((tmp_path / "view.csv").read_bytes())


def test_what_a_figure_needs_is_named(export, monkeypatch, tmp_path):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    assert "apt install chromium" in export("/", "a.png").stderr
    monkeypatch.setitem(sys.modules, "kaleido", None)
    assert "`figures` extra" in export("/", "a.png").stderr


def test_formulas_are_neutralised_and_come_back_unchanged(jouletrace, export, tmp_path):
    texts = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "'quoted", 'a,"b"', "=A1\nB"]
    with (tmp_path / "own.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["workload", "system", "itr_us", "time_s", "energy_j", "remark", "=drift"])
        table.writerows(["=w", t, at, 1, 2 + at, t, -at - 1] for at, t in enumerate(texts))
    first, second = tmp_path / "first", tmp_path / "second"
    assert jouletrace("import", tmp_path / "own.csv", "--store", first).exit_code == 0
    for path in ("", "explore", "runs"):
        assert export(f"/{path}", "out.csv", store=first).exit_code == 0
        rows = csv_rows((tmp_path / "out.csv").read_bytes())
        cells = {cell for row in rows for pair in row.items() for cell in pair}
        assert "'=1+1" in cells
        assert not [cell for cell in cells if re.match(r"[=+@]|-(?!\d+$)", cell)]
    assert jouletrace("import", tmp_path / "out.csv", "--store", second, "--strict").exit_code == 0
    before, after = (
        [run | {"source": ""} for run in jouletrace("runs", "--store", s, "--format", "json").rows]
        for s in (first, second)
    )
    assert before == after
    assert {run["system"] for run in after} == {run["remark"] for run in after} == set(texts)
