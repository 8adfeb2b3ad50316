"""The study's logs, against values computed independently of its authors' code and of ours."""

import shutil

import pytest

import jouletrace as library
from jouletrace.loaders.importing.study_download import study_files

CUT_AND_WHOLE = [
    ("netpipe-governor", "0_64_5000_1_0xFFFF_135"),
    ("netpipe-governor", "0_8192_5000_1_0xFFFF_135"),
    ("netpipe-rapl135", "0_8192_5000_8_0x1900_135"),
]


@pytest.mark.parametrize(
    ("filters", "span_s", "energy_j", "counts"),
    [
        ("governor --load 64", 0.213134, 4.4623, (10_193, 648_830, 650_008, 110_117_247)),
        ("governor --load 8192", 1.283838, 22.8689, (10_030, 43_226_862, 43_261_418, 190_125_628)),
        ("rapl135 --itr-us 8", 0.281665, 7.5151, (25_365, 43_250_210, 43_278_116, 220_811_781)),
        ("rapl135 --itr-us 6", 0.218192, 4.7220, (25_739, 42_112_760, 41_507_900, 54_447_651)),
    ],
)
def test_netpipe_traces(ask, filters, span_s, energy_j, counts):
    [run] = ask(f"runs --campaign netpipe-{filters}").itertuples()
    assert (round(run.trace_span_s, 6), round(run.energy_j, 4)) == (span_s, energy_j)
    assert (run.interrupts, run.rx_bytes, run.tx_bytes, run.instructions) == counts
    assert (run.status, run.cores, run.energy_packages) == ("ok", 1, 1)
    # NetPIPE read the same counter by itself, just outside the trace's first and last readings.
    assert run.energy_j == pytest.approx(run.bench_energy_j, rel=0.005)
    drawn = ask(f"timeline {run.run_id}")
    assert (drawn.interrupts.sum(), drawn.rx_bytes.sum(), drawn.tx_bytes.sum()) == counts[:3]


def test_sixteen_cores_with_a_wrap(ask):
    [run] = ask("runs --campaign flink-16core").itertuples()
    assert (round(run.package0_energy_j, 2), round(run.package1_energy_j, 2)) == (2558.48, 2432.29)
    assert run.energy_j == pytest.approx(2558.48 + 2432.29, abs=0.01)
    assert (run.interrupts, run.rx_bytes, run.tx_bytes) == (2788, 92_206_508, 5_214_163)
    assert (run.instructions, run.cores, run.c7_entries) == (34_118_697_631, 16, None)


def copy_of(study, folder, target, *names):
    target.mkdir()
    for name in names:
        shutil.copy(study / folder / name, target)
    return target


@pytest.mark.parametrize(("folder", "setting"), CUT_AND_WHOLE)
def test_a_dump_cut_to_its_window_is_the_authors_cut(
    study, tmp_path, imported, ask, folder, setting
):
    def events_and_run(target, trace):
        _, runs = imported(copy_of(study, folder, tmp_path / target, trace, f"np.server.{setting}"))
        events = ask(f"timeline {runs.run_id[0]} --raw", tmp_path / "stores" / target)
        totals = runs.drop(columns=["run_id", "campaign", "source"])
        return events.drop(columns="run_id", errors="ignore"), totals

    ours = events_and_run("whole", f"dmesg_devicelog.{setting}")
    theirs = events_and_run("cut", f"linux.dmesg.{setting}.csv")
    assert len(ours[0]) > 10_000
    assert ours[0].equals(theirs[0])
    assert ours[1].equals(theirs[1])


def test_without_its_window_a_dump_counts_the_idle_time_too(study, tmp_path, imported):
    folder, setting = CUT_AND_WHOLE[2]
    _, runs = imported(copy_of(study, folder, tmp_path / "whole", f"dmesg_devicelog.{setting}"))
    assert round(runs.energy_j.item(), 2) == 126.15


def test_results_without_traces(imported):
    [counts], runs = imported("benchmark-outputs")
    assert counts["not_understood"] == 0
    fields = ["workload", "system", "itr_us", "dvfs_ghz", "p99_us", "requests", "time_s"]
    assert runs[fields].round(1).values.tolist() == [
        ["memcached", "linux_tuned", 100, 1.3, 185, 3_996_697, 20],
        ["memcached-silo", "linux_tuned", 100, 1.7, 357.9, 978_405, 20],
        ["nodejs", "ebbrt_tuned", 4, 2.5, 71, 497_541, 30.1],
        ["nodejs", "linux_tuned", 4, 2.9, 86, 392_161, 30.1],
    ]
    assert runs[["energy_j", "tx_bytes"]].isna().all(axis=None)


def test_the_download_manifest_pins_exactly_these_files(study):
    pinned = {study / file.campaign / file.name: file for file in study_files()}
    assert set(pinned) == {path for path in study.glob("*/*") if path.parent.name != "earlier"}
    for path, file in pinned.items():
        assert file.matches(path.read_bytes()), path
        assert file.size_bytes == path.stat().st_size


@pytest.mark.parametrize(
    ("from_s", "to_s", "energy_j"), [(72.5, 74, 54.03), (72.29403, 72.29412, 0.003229)]
)
def test_a_window_shorter_than_the_samples_gets_its_share(study_store, from_s, to_s, energy_j):
    store = library.open(study_store)
    (run_id,) = store.runs(campaign="flink-16core").run_id
    result = store.timeline(run_id, from_s=from_s, to_s=to_s)
    assert result.rows.shared_energy_j.sum() == pytest.approx(energy_j, rel=1e-3)
    assert result.rows.shared_power_w.mean() == pytest.approx(36, abs=0.2)
    assert "shared out from samples of 2.048 s" in result.remarks[-1]
