"""The library gives what the pages and commands give."""

import inspect
import io
import re
import subprocess
import sys
from urllib.parse import urlsplit

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import jouletrace as library
from jouletrace.api.library import Store
from jouletrace.callbacks.pages import view_of
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store import store as stores
from jouletrace.loaders.store.catalog import Catalog
from rigs.views import exported, rendered


def page_of(link, folder):
    return view_of(link)[0], Catalog(stores.Store(folder)), urlsplit(link).query


def words(component):
    if isinstance(component, list):
        return "".join(map(words, component))
    return component if isinstance(component, str) else words(component.children)


def same_rows(csv_text, rows):
    printed = pd.read_csv(io.StringIO(csv_text))
    pd.testing.assert_frame_equal(
        printed, pd.read_csv(io.StringIO(rows.to_csv(index=False))), check_dtype=False
    )


def test_the_library_the_command_and_the_page_agree(lab, lab_folder, jouletrace):
    result = lab.pareto(cost="wall_power_w", sla="p99.9_us<=600", where="cstate=C6", all=True)
    flags = "--cost", "wall_power_w", "--sla", "p99.9_us<=600", "--where", "cstate=C6", "--all"
    printed = jouletrace("pareto", *flags, "--store", lab_folder, "--format", "csv")
    same_rows(printed.stdout, result.rows)
    assert result.answer in printed.stderr
    page = page_of(result.link, lab_folder)
    same_rows(printed.stdout, exported(*page))
    assert words(rendered(*page).parts["headline"][0]) == result.answer


def test_a_link_pins_what_the_store_decided(store_of, runs, tmp_path):
    result = store_of(runs).pareto()
    larger = pd.concat([runs, runs.assign(repeat=runs.repeat + 2)]).assign(workload="a")
    store_of(pd.concat([larger, runs.head(1).assign(system="default", load=7)]))
    headline = rendered(*page_of(result.link, tmp_path / "store")).parts["headline"]
    assert "workload=kv" in result.link and "cost=energy_j" in result.link
    assert words(headline[0]).startswith("At 7 requests/s")
    assert (
        library.open(tmp_path / "store", port=9, prefix="/e")
        .pareto()
        .link.startswith("http://127.0.0.1:9/e/?campaign=lab&workload=a")
    )


def test_runs_and_sql_have_derived_metrics_and_take_filters(lab):
    runs = lab.runs(itr_us=[10, 100], where="threads=8")
    assert len(runs) == 16 and runs.power_w.equals(runs.energy_j / 20)
    summed = lab.sql("SELECT count(*) AS runs, max(power_w) AS most FROM runs", itr_us=10)
    assert summed.to_dict("records") == [{"runs": 16, "most": 76.925}]
    assert list(lab.sql("SELECT t_ns FROM events")) == ["t_ns"]


def test_a_timeline_has_the_same_shape(demo_store, jouletrace):
    store = library.open(demo_store)
    run_id = store.sql("SELECT min(run_id) AS id FROM runs WHERE has_trace").id[0]
    result = store.timeline(run_id, from_s=0.01, to_s=0.02)
    flags = "--from-s", "0.01", "--to-s", "0.02", "--format", "csv"
    same_rows(jouletrace("timeline", run_id, *flags, "--store", demo_store).stdout, result.rows)
    assert words(rendered(*page_of(result.link, demo_store)).parts["headline"][0]) == result.answer
    assert result.figure().layout.title.text == "Simulated data"
    assert "simulated" in repr(result) and "simulated" in result._repr_html_()


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"sla_uss": 5}, "the nearest is sla_us"),
        ({"sla_us": "soon"}, "sla_us 'soon': expected a number"),
        ({"sla": "p99_us<500"}, "expected METRIC<=N"),
        ({"sla_us": [1, 2]}, "takes one value"),
        ({"where": "thread=4"}, "no such column"),
        ({"where": "threads>=4"}, "expected COLUMN=VALUE"),
        ({"knob": "kernel"}, "no such column"),
        ({"cost": "joules"}, "The cost can be"),
        ({"cost": "energy_j+time_s"}, "would add J to s"),
        ({"baseline": "bsd"}, "the systems are tuned"),
        ({"size": "energy_j"}, "is not a knob"),
        ({"workload": "web"}, "No run passes"),
    ],
)
def test_a_bad_question_is_a_user_error_that_names_it(lab, asked, said):
    with pytest.raises(library.UserError, match=re.escape(said)):
        lab.pareto(**asked)


def test_an_absent_store_and_a_fruitless_import_are_user_errors(tmp_path):
    store = library.open(tmp_path / "absent")
    with pytest.raises(library.UserError, match="There is no store"):
        store.runs()
    with pytest.raises(library.UserError, match=r"nothing\.csv"):
        store.import_(tmp_path / "nothing.csv")


def test_users_text_stays_text_in_a_notebook(store_of, runs):
    shown = store_of(runs.assign(system="<img src=x>")).pareto()._repr_html_()
    assert "<img" not in shown and "&lt;img src=x&gt;" in shown


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, jouletrace; print({'pandas', 'numpy', 'duckdb', 'dash'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_reference_names_every_method():
    manual = (ROOT / "docs/library.md").read_text()
    public = [name for name, _ in inspect.getmembers(Store) if not name.startswith("_")]
    assert [name for name in public if f"`store.{name}(" not in manual] == []


def test_the_example_notebook_runs_beside_a_users_own_models(tmp_path):
    (tmp_path / "models.py").write_text("raise ImportError('the user’s own')")
    notebook = nbformat.read(ROOT / "docs/example.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert any("least wall power within p99.9" in each.get("text/html", "") for each in shown)
    assert any("application/vnd.plotly.v1+json" in each for each in shown)
