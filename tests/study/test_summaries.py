"""The study's run summaries: every row accounted for, and every known trap avoided."""

import pandas as pd
import pytest

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.workloads import Workload
from tests.needs import command_rows


@pytest.fixture(scope="module")
def files(study_store):
    """The paper's runs by file, indexed by line."""
    runs = pd.DataFrame(command_rows("runs", "--campaign", "paper", "--store", study_store))
    where = runs.source.str.extract(r"paper/(?P<file>\w+)\.csv:(?P<line>\d+)")
    runs.index = where.line.astype(int)
    return {name: group.sort_index() for name, group in runs.groupby(where.file.to_numpy())}


def lines(runs, status):
    return runs.index[runs.status == status].tolist()


def test_every_row_is_a_run_but_one_duplicate_and_one_broken_line(files):
    assert {name: (len(runs), *set(runs.workload)) for name, runs in files.items()} == {
        "mcd_combined": (3267 - 1, "memcached"),
        "mcdsilo_combined": (1932 - 1, "memcached-silo"),
        "netpipe_combined": (14_022, "netpipe"),
        "netpipe_poll": (79, "netpipe"),
        "node_combined": (2629, "nodejs"),
    }
    systems = {system for runs in files.values() for system in runs.system}
    assert systems == {"linux_default", "linux_tuned", "ebbrt_tuned", "ebbrt_poll"}


def test_memcached(files):
    runs = files["mcd_combined"]
    is_cut_short = runs.notes.str.contains("cut short", na=False)
    assert (lines(runs, "failed"), lines(runs[~is_cut_short], "suspect")) == ([1150], [741])
    assert set(runs.status[is_cut_short]) == {"suspect"}
    assert (runs.load[741], round(runs.achieved_rps[741], -3)) == (200_000, 294_000)
    assert (2123 in runs.index, 2851 in runs.index) == (True, False)
    polling = runs[runs.system == "ebbrt_poll"]
    assert len(polling) and polling[["interrupts", "itr_us"]].isna().all(axis=None)
    assert polling.polls.notna().all()


def test_the_failed_run_wins_nothing(ask, files):
    runs = files["mcd_combined"]
    assert runs.energy_j.idxmin() == 1150
    front = ask("pareto --campaign paper --workload memcached --per run")
    assert front.energy_j.min() == runs.energy_j[runs.p99_us <= 500].min() > runs.energy_j[1150]


def test_silo(imported, ask, files):
    (_, problem), _ = imported("paper/mcdsilo_combined.csv")
    assert (problem["line"], "two spaces" in problem["cause"]) == (1243, True)
    runs = files["mcdsilo_combined"]
    assert lines(runs, "failed") == [348]
    points = ask("pareto --campaign paper --workload memcached-silo --per run --all")
    cut_short = points[points.cut_short & (points.system == "ebbrt_tuned")]
    assert len(cut_short) == 52
    assert points.run_id[points.energy_j.idxmin()] == runs.run_id[2]
    assert runs.run_id[2] in set(cut_short.run_id)


def test_netpipe(files):
    runs = files["netpipe_combined"]
    assert runs[["cycles", "ref_cycles", "tx_bytes"]].isna().all(axis=1).sum() == 9791
    later = runs.index[runs[["throughput_mibps", "rx_bytes"]].isna().all(axis=1)]
    assert later.tolist() == list(range(6154, 6866))
    linux = runs[runs.system.str.startswith("linux")]
    entries = linux.filter(like="_entries")
    assert entries.size and entries.isna().all(axis=None)
    key = ["system", "load", "itr_us", "dvfs_ghz", "power_cap_w", "repeat"]
    assert runs.duplicated(key).sum() == 1065
    assert set(runs.requests) == {5000}


def test_netpipe_polling(files):
    runs = files["netpipe_poll"]
    assert set(zip(runs.system, runs.itr_mode, runs.power_cap_w, strict=True)) == {
        ("ebbrt_poll", "poll", 135)
    }


def test_node(files):
    runs = files["node_combined"]
    corrupt = runs[runs.ref_cycles.isna()]
    assert (len(corrupt), set(corrupt.system), set(corrupt.status)) == (
        302,
        {"linux_tuned"},
        {"ok"},
    )
    assert corrupt[["time_s", "energy_j"]].notna().all(axis=None)
    assert runs.busy_fraction.max() < 1.5


def test_raw_ticks_of_an_earlier_campaign(imported):
    [counts], runs = imported("earlier/jul20data_governor.csv")
    assert (counts["added"], set(runs.system)) == (40, {"linux_default"})
    assert round(runs.energy_j[runs.source.str.endswith(":2")].item(), 2) == 4.57
    assert runs.power_w.between(15, 30).all()
    assert runs.instructions.isna().all()


def test_fixed_time_runs_are_scaled_by_their_requests(imported, ask, tmp_path):
    [counts], runs = imported("earlier/nodejs_8_4.csv")
    # Of the 74 rows with time 0, 20 are there twice.
    assert (counts["failed"], counts["already_present"]) == (74 - 20, 20)
    front = ask("pareto --per run --sla-us off", tmp_path / "stores" / "nodejs_8_4.csv")
    measured = runs.set_index("run_id").loc[front.run_id]
    assert front.requests.nunique() == 1
    assert (front.energy_j / front.requests).tolist() == pytest.approx(
        (measured.energy_j / measured.requests).tolist()
    )


def test_an_earlier_dialect_agrees_with_the_papers_copy_of_its_runs(imported, files):
    _, runs = imported("earlier/netpipe_itr.csv")
    key = ["system", "load", "itr_us", "dvfs_ghz", "power_cap_w", "repeat", "instructions"]
    both = runs.merge(files["netpipe_combined"], on=key)
    assert len(runs) == 720
    assert len(both) > 600
    assert both.energy_j_x.tolist() == pytest.approx(both.energy_j_y.tolist(), abs=0.01)
    assert both.time_s_x.tolist() == pytest.approx(both.time_s_y.tolist(), abs=0.001)


def test_no_repeats_of_the_study_are_called_unlike(study_store):
    workloads = Catalog(Store(study_store)).runs().groupby(["campaign", "workload"])
    assert len(workloads) >= 4 and not any(Workload.of(runs).unlike for _, runs in workloads)
