"""The Runs page's rows, filters and order, against a table that can be read at a glance."""

import pytest
from plotly.io.json import to_json_plotly

from jouletrace.callbacks.pages.runs import PAGE
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.views import exported, rendered, view_and_notices

TABLE = """run_id,system,itr_us,dvfs_ghz,load,achieved_rps,time_s,energy_j,p99_us,instructions,a:b
plain,Linux,10,2,1000,1000,10,100,90,1000,5
short,Linux,10,2,1000,1000,10,300,95,500,
auto,bsd,adaptive,2,1000,1000,20,400,,1000,7
slow,bsd,20,2,1000,800,10,2000,700,1000,
dead,100%,30,2,1000,1000,0,50,80,1000,
torn,Linux,10,2,1000,1000,10,lots,90,1000,
"""


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    filler = "".join(f"f{at},filler,5,2,1000,1000,10,9000,{at + 1},1000,\n" for at in range(120))
    (folder / "own.csv").write_text(TABLE + filler)
    import_paths(Store(folder / "store"), [folder / "own.csv"])
    return Catalog(Store(folder / "store"))


def listed(catalog, search):
    return [row["id"] for row in rendered(PAGE, catalog, search).facts["rows"]]


def words(catalog, search, slot, stage="first"):
    return to_json_plotly(rendered(PAGE, catalog, search, stage).parts[slot])


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("filter=energy_j:100..300", "plain short"),
        ("filter=energy_j:<100", "dead"),
        ("filter=energy_j:2,000", "slow"),
        ("filter=power_w:20", "auto"),
        ("filter=p99_us:none", "auto"),
        ("filter=p99_us:!<500", "auto slow"),
        ("filter=itr_us:adaptive", "auto"),
        ("filter=itr_us:Adaptive", "auto"),
        ("filter=energy_j:2K", "slow"),
        ("filter=p99_us:≥0.5 ms", "slow"),
        ("load=1K&filter=p99_us:None", "auto"),
        ("filter=system:lin&filter=energy_j:>100", "short"),
        ("filter=system:%25", "dead"),
        ("filter=a:b:>5", "auto"),
        ("status=suspect&status=failed", "dead short slow"),
        ("cut_short=true", "short"),
        ("has_trace=true", ""),
    ],
)
def test_filters(catalog, search, expected):
    assert sorted(listed(catalog, f"{search}&filter=run_id:!f")) == expected.split()


def test_a_number_typed_as_the_grid_shows_it_finds_its_run(tmp_path):
    energies_j = [4.46153, 4.4626, 0.099996, 0.09994, 1791.4, 1791.6, 123456.7]
    rows = [f"r{at},{at},{joules}" for at, joules in enumerate(energies_j)]
    (tmp_path / "a.csv").write_text("\n".join(["run_id,itr_us,energy_j", *rows, ""]))
    import_paths(Store(tmp_path / "store"), [tmp_path / "a.csv"])
    catalog = Catalog(Store(tmp_path / "store"))
    grid = rendered(PAGE, catalog, "").facts
    at = [column["name"] for column in grid["columns"]].index("energy_j")
    assert len(grid["rows"]) == len(energies_j)
    for row in grid["rows"]:
        assert listed(catalog, f"filter=energy_j:{row['cells'][at]}") == [row["id"]]
    assert listed(catalog, "filter=energy_j:4.46153") == ["r0"]
    assert (
        listed(catalog, "filter=energy_j:4.46") == listed(catalog, "filter=energy_j:=4.462") == []
    )


def test_what_needs_attention_comes_first_and_unmeasured_values_last(catalog):
    assert listed(catalog, "")[:3] == ["dead", "short", "slow"]
    few = "filter=run_id:!f"
    assert listed(catalog, f"{few}&sort=p99_us") == ["dead", "plain", "short", "slow", "auto"]
    assert listed(catalog, f"{few}&sort=-p99_us") == ["slow", "short", "plain", "dead", "auto"]
    assert listed(catalog, f"{few}&sort=-system&sort=-energy_j")[:2] == ["slow", "auto"]
    assert listed(catalog, "system=filler&sort=source")[:12] == [f"f{at}" for at in range(12)]


def test_pages_never_overlap_and_the_csv_is_all_of_them_in_order(catalog):
    pages = [listed(catalog, f"sort=-energy_j&rows=50&page={page}") for page in (1, 2, 3)]
    rows = exported(PAGE, catalog, "sort=-energy_j&rows=50&page=2")
    assert [run_id for page in pages for run_id in page] == rows.run_id.tolist()
    assert rows.run_id.nunique() == 125


@pytest.mark.parametrize(
    ("search", "advice"),
    [
        ("sort=energy", "the nearest is energy_j"),
        ("filter=energy_j:lots", "100..200"),
        ("filter=energy_j", "COLUMN:TEST"),
        ("page=9", "2"),
        ("run=gone", "no such run"),
        ("report=../format.json", "Ignored report"),
    ],
)
def test_a_bad_parameter_is_named_and_the_grid_still_opens(catalog, search, advice):
    view, (notice,) = view_and_notices(PAGE, catalog, search)
    assert len(view.facts["rows"]) == 100
    assert advice in notice


def test_a_run_shows_its_reasons_and_its_source_line(catalog):
    drawer = words(catalog, "run=slow", "drawer")
    assert "achieved 800 requests" in drawer
    assert "own.csv:5" in drawer
    assert "cut short" in words(catalog, "run=short", "drawer")
    assert "cut short" not in words(catalog, "run=plain", "drawer")


def test_a_run_that_may_be_cut_short_is_suspect_everywhere_with_its_reason(catalog):
    listed = exported(PAGE, catalog, "status=suspect").set_index("run_id")
    assert "cut short" in listed.notes["short"]
    assert catalog.runs().set_index("run_id").status["short"] == "suspect"
    assert "cut short" in words(catalog, "", "reasons")
    assert "cut short" not in words(catalog, "system=bsd", "reasons")


def test_an_imports_report_names_the_line_that_it_could_not_read(catalog):
    assert "Line 7: energy_j is 'lots'" in words(catalog, "report=1", "drawer")
