"""Users' text stays text, in names and in every URL parameter."""

import csv
import io
from contextlib import suppress
from urllib.parse import urlencode

import pytest
from plotly.io.json import to_json_plotly

from jouletrace.callbacks.pages import PAGES
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.explore.menus import PLOTS
from rigs.views import app_client, view_and_notices
from tests.hostile import NAME, write_table
from tests.needs import run_command


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    store = folder / "it's [a] st*re"
    run_command("import", write_table(folder), "--strict", "--store", store)
    return store


def is_inert(cell):
    with suppress(ValueError):
        return float(cell) is not None
    return not cell.startswith(tuple("=+-@\t\r"))


def assert_inert(csv_text):
    cells = [cell for row in csv.reader(io.StringIO(csv_text)) for cell in row]
    assert "'" + NAME in cells and all(map(is_inert, cells))


@pytest.mark.parametrize(
    "verb", ["runs", "pareto", "fit --model timeline", "tune --replay --trials 2"]
)
def test_names_reach_the_terminal_and_csv_as_text(jouletrace, store, verb):
    arguments = *verb.split(), "--store", store, "--system", NAME, "--workload", NAME
    assert {row["system"] for row in jouletrace(*arguments, "--format", "json").rows} == {NAME}
    shown = jouletrace(*arguments)
    assert "\x1b" not in shown.stdout + shown.stderr
    assert_inert(jouletrace(*arguments, "--format", "csv").stdout)


def test_rows_are_utf_8_in_an_ascii_locale(store, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "ë" in run_command("sql", "SELECT chr(235)", "--store", store, "--format", "csv")


def test_an_export_imports_again_unchanged(jouletrace, store, tmp_path):
    def runs(folder):
        rows = jouletrace("runs", "--store", folder, "--format", "json").rows
        return {row["run_id"]: row | {"source": None} for row in rows}

    exported = jouletrace("runs", "--store", store, "--format", "csv").stdout
    (tmp_path / "again.csv").write_text(exported, newline="")
    jouletrace("import", tmp_path / "again.csv", "--store", tmp_path / "store")
    assert runs(tmp_path / "store") == runs(store)


# Their rows hold no system's name.
@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.name not in ("timeline", "compare")], ids=lambda p: p.name
)
def test_downloads_have_fixed_names_and_no_formulas(store, queries_in_process, page):
    search = urlencode({"system": NAME, NAME: NAME})
    answer = app_client(store=store).get(f"/export/{page.name}.csv?{search}")
    assert answer.status_code == 200, answer.text
    assert answer.headers["Content-Disposition"].endswith(f'"jouletrace-{page.name}.csv"')
    assert all(value.isprintable() for _, value in answer.headers)
    assert_inert(answer.text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.parametrize(
    "value", [NAME + "\0", "-1", "nan", "1e400", "9" * 5000, "²"], ids=range(6)
)
@pytest.mark.usefixtures("queries_in_process")
def test_any_value_of_any_parameter_gives_a_view_or_advice(demo_store, monkeypatch, page, value):
    monkeypatch.setenv("JOULETRACE_MAX_URL_CHARS", "1000000")
    catalog = Catalog(Store(demo_store))
    # All at once, since each bad value falls back to its default and the rest are still read.
    bad, variants = dict.fromkeys(page.parameters, value), [{}]
    if page.name == "explore":
        variants = [{"plot": kind} for kind in PLOTS]
    if page.name == "query":
        variants = [{}, {"sql": "SELECT system, count(*) FROM runs GROUP BY ALL"}]
    if page.name == "timeline":
        with pytest.raises(UserError, match="Choose a run"):
            view_and_notices(page, catalog, urlencode(bad))
        # It reads the rest only once it has a run.
        variants = [{"run": catalog.frame("WHERE has_trace LIMIT 1").run_id[0]}]
    for variant in variants:
        view, notices = view_and_notices(page, catalog, urlencode(bad | variant))
        figures = to_json_plotly(view.figures)
        assert "<img" not in figures.replace("\\u003c", "<")
        assert notices
