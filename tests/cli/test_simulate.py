import tomllib

import pytest

from jouletrace.loaders.importing.simulating import built_in_path
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from tests.loaders.store.traces import add_runs, summary_run

FEW = ("--workload", "steady", "--system", "carb", "--system", "ondemand")


@pytest.fixture
def simulate(jouletrace, tmp_path):
    def run(*arguments):
        return jouletrace("simulate", *arguments, "--store", tmp_path / "store", "--format", "json")

    return run


def edited(tmp_path, old, new, name="policies"):
    """A copy of a recipe, and the line that was changed."""
    text = built_in_path(name).read_text("utf-8")
    (path := tmp_path / "mine.toml").write_text(text.replace(old, new, 1), "utf-8")
    return path, text[: text.index(old)].count("\n") + 1


def test_runs_are_stored_once_labelled_and_sound(simulate, jouletrace, tmp_path):
    rows = simulate(*FEW).rows
    assert sorted(row["system"] for row in rows) == ["carb", "carb", "ondemand", "ondemand"]
    labels = {(row["campaign"], row["origin"], row["status"], row["has_trace"]) for row in rows}
    assert labels == {("simulated-policies", "simulated", "ok", True)}
    again = simulate(*FEW)
    assert again.rows == rows
    assert "Simulated 0 runs into simulated-policies; 4 already there" in again.stderr
    assert jouletrace("store", "verify", "--store", tmp_path / "store").exit_code == 0


def test_an_edited_copy_changes_the_runs_and_is_never_averaged_with_the_old(simulate, tmp_path):
    printed = simulate("--print-recipe").stdout
    assert tomllib.loads(printed)["cores"] == 6
    (path := tmp_path / "mine.toml").write_text(printed, "utf-8")
    before = simulate(path, *FEW).rows
    edited(tmp_path, "package_w = 14", "package_w = 24")
    refused = simulate(path, *FEW)
    assert refused.exit_code == 1
    assert "simulated-mine has 4 runs from other constants. Pass --replace" in refused.stderr
    after = simulate(path, *FEW, "--replace").rows
    assert len(Catalog(Store(tmp_path / "store"))) == 4
    watts = [sorted(row["power_w"] for row in rows) for rows in (before, after)]
    assert watts[1] == pytest.approx([old + 10 for old in watts[0]], abs=0.01)


def test_a_recipe_of_static_sweeps_works_too(simulate):
    rows = simulate("demo", "--workload", "nodejs", "--system", "linux_default").rows
    assert [(row["campaign"], row["requests"]) for row in rows] == [("simulated-demo", 400)] * 2


def test_simulated_runs_stay_out_of_a_real_campaign(simulate, tmp_path):
    add_runs(
        Store(tmp_path / "store"), summary_run("real") | {"campaign": "lab", "origin": "recorded"}
    )
    outcome = simulate(*FEW, "--campaign", "lab", "--replace")
    assert "lab holds real measurements" in outcome.stderr
    assert len(Catalog(Store(tmp_path / "store"))) == 1


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("policies", "exit_us = 27", "exit_ms = 27", "unknown key. Did you mean exit_us?"),
        ("policies", "ms = 7, rate", "ms = -7, rate", "workloads.bursty.shape.ms: expected"),
        ("policies", '["busy_poll", "perf', '["bussy", "perf', "'metronome', not 'bussy'"),
        ("policies", "queues = 2", "queues = 3", "their threads need 9 cores, of 6"),
        ("policies", "min_cores = 2", "min_cores = 7", "the machine has only 6 cores"),
        ("policies", '= "bursty"', '= "burst"', "expected one of bursty, steady, varying"),
        ("policies", "[2.0, 2.6]", "[2.0, 4.0]", "the machine has 1.2–3.2 GHz, not 4.0"),
        ("policies", "[12_000]", "[90_000_000]", "lifts the limit of 5,000,000"),
        ("policies", "[12_000]", "[1]", "the window would hold no request"),
        ("policies", "cores = 6", "cores = = 6", "not valid TOML"),
        ("demo", "window_ms = 40", "windows_ms = 40", "unknown key. Did you mean window_ms?"),
        ("demo", "round_trips = 400", "round_trips = 0", "workloads.nodejs.round_trips: expected"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(simulate, tmp_path, name, old, new, cause):
    path, line = edited(tmp_path, old, new, name)
    outcome = simulate(path)
    assert outcome.exit_code == 1
    assert any(
        f"mine.toml:{line}: " in each and cause in each for each in outcome.stderr.split("\n")
    )
    assert not (tmp_path / "store").exists()


def test_the_limit_on_requests_is_a_setting(simulate, monkeypatch):
    monkeypatch.setenv("JOULETRACE_MAX_SIMULATED_REQUESTS", "100")
    outcome = simulate("policies")
    assert outcome.exit_code == 1
    assert "--max-simulated-requests" in outcome.stderr and "limit of 100." in outcome.stderr


def test_unknown_names_are_refused(simulate, tmp_path):
    assert "No run has the system 'nmpa'. Did you mean nmap?" in simulate("--system", "nmpa").stderr
    assert "Cannot read" in simulate(tmp_path / "absent.toml").stderr
    assert "no built-in recipe 'mine'" in simulate("mine", "--print-recipe").stderr


@pytest.mark.parametrize("system", ["ondemand", "performance"])
def test_a_server_that_would_never_catch_up_is_given_up(simulate, tmp_path, system):
    path, _ = edited(tmp_path, "instructions = 12_000", "instructions = 1_000_000_000")
    outcome = simulate(path, "--workload", "steady", "--system", system)
    assert f"steady at 12,000 requests/s leaves {system} with over 10 s" in outcome.stderr
