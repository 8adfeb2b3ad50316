"""Reports and meters' logs from other labs. The figures were read off the files themselves."""

import numpy as np
import pandas as pd
import pytest

import jouletrace
from tests.loaders.formats.samples import pick

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def store(tmp_path):
    return jouletrace.open(tmp_path / "store")


@pytest.mark.parametrize("names", [None, "qps{load}_iter{repeat}"])
def test_each_cloudlab_run_has_its_own_energy_and_latency(outside, store, names):
    report = store.import_(outside / "cloudlab-c220g1", names=names)
    runs = store.runs()
    assert len(runs) == runs.energy_j.count() == runs.p99_us.count() == 24
    assert sum("Overhead" in problem.file for problem in report.problems) == 4
    assert runs.notes.str.contains("longer than the load's 30 s").all()
    by_name = runs.set_index(runs.source.str.rpartition("/")[2])
    assert pick(by_name.loc["linux_qps800000_iter1.out"], "energy_j p99_us") == (3308.83, 221.5)
    run = by_name.loc["linux_mcd_qps1000000_iter3.out"]
    assert pick(run, "energy_j p99_us instructions cores") == (3261.89, 1139.1, 840654195583, 32)
    assert (run.time_s, run.power_w) == pytest.approx((45.1, 72.3), abs=0.05)


def test_reports_good_and_bad(outside, store):
    report = store.import_(outside / "reports")
    assert any("lacks a whole Totals row" in problem.cause for problem in report.problems)
    runs = store.runs().fillna({"p99_us": 0})
    assert {
        run.source.rpartition("/")[2]: (run.p99_us, run.status) for run in runs.itertuples()
    } == {
        "Memtier_Memcached_Results_1.txt": (7423, "ok"),
        "RedisResults_4.txt": (4575, "ok"),
        "wrkErrorExample1.txt": (0, "failed"),
        "wrkStandardExample1.txt": (49_740_000, "ok"),
        "wrkStandardExample3.txt": (11_160, "failed"),
    }


def summary_watts(path):
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    column = next(row for row in rows if "PkgWatt" in row).index("PkgWatt")
    return [float(row[column]) for row in rows if row[1:2] == ["-"]]


def test_one_servers_meters_agree(outside, store, tmp_path):
    meters = outside / "meters"
    store.import_(meters / "genoa0-turbostat.txt")
    [whole] = store.runs().itertuples()
    assert whole.power_w == pytest.approx(
        np.mean(summary_watts(meters / "genoa0-turbostat.txt")), rel=1e-3
    )
    itself = store.attach(meters / "genoa0-turbostat.txt", "pkg")
    assert itself.pkg_energy_j.tolist() == pytest.approx([whole.energy_j])

    start_s = 1737461950
    (tmp_path / "runs.csv").write_text(
        f"system,started_unix_s,time_s,p99_us\nlinux,{start_s},90,100\n"
    )
    store.import_(tmp_path / "runs.csv")
    for name, file in (("wall", "acpower"), ("bmc", "ipmi-inband")):
        store.attach(meters / f"genoa0-{file}.txt", name, system="linux")
    [run] = store.runs(system="linux").itertuples()
    analyser = pd.read_csv(meters / "genoa0-acpower.txt", skipfooter=1, engine="python")
    watts = np.interp(np.linspace(start_s, start_s + 90, 9001), analyser["T"], analyser.P)
    assert run.wall_power_w == pytest.approx(watts.mean(), rel=1e-4)
    assert run.bmc_power_w == pytest.approx(run.wall_power_w, rel=0.1)


def test_two_power_supplies_are_summed(outside, store, tmp_path):
    # From the second reading, 16 W + 4 W, to the third, 12 W + 4 W.
    start_s, end_s = 1737461854.586829, 1737461859.5707934
    table = f"system,started_unix_s,time_s,p99_us\nlinux,{start_s},{end_s - start_s + 0.5},100\n"
    (tmp_path / "runs.csv").write_text(table)
    store.import_(tmp_path / "runs.csv")
    [run] = store.attach(outside / "meters" / "bdwup0-ipmi-inband.txt", "bmc").itertuples()
    assert run.bmc_energy_j == pytest.approx(18 * (end_s - start_s) + 16 * 0.5)
