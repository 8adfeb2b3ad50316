"""Measures of a trace are in the catalog, where a whole sweep's can be read without the traces."""

import shutil

import numpy as np
import pandas as pd
import pytest

from jouletrace.loaders.store.catalog import Catalog
from tests.loaders.formats.samples import MS, START, STEP_J, as_text, log_rows
from tests.loaders.store.traces import make_rows, write

NAME = "linux.mcd.dmesg.0_{core}_10_0x1d00_135_200000"


def test_an_imported_log_has_its_measures_without_its_trace(lab):
    # 100 gaps of 1 ms, of which the last two take 5 ms; a burst doubles the power for 10 ms.
    rows = log_rows(101, energy=lambda n: 5000 + 1024 * (n + np.clip(n - 30, 0, 10)))
    for number, row in enumerate(rows):
        row[2], row[7] = 10 * number, 7_000_000 + number * MS // 4
        row[-1] = START + MS * (number + 4 * max(number - 98, 0))
    lab.add({NAME.format(core=0): as_text(rows)})
    shutil.rmtree(lab.store.root / "runs")
    [run] = Catalog(lab.store).runs().itertuples()
    assert (run.gap_p50_us, run.gap_p90_us, run.gap_p99_us) == pytest.approx((1e3, 1e3, 5e3))
    assert (run.batch_p50_bytes, run.batch_p90_bytes, run.batch_p99_bytes) == (500, 900, 990)
    assert run.peak_power_w == pytest.approx(2 * STEP_J * 1e3)
    assert run.busy_fraction == pytest.approx(25 / 108)


def test_gaps_are_between_interrupts_of_one_core(lab):
    logs = {core: log_rows(start=START + core * MS // 2) for core in (0, 1)}
    lab.add({NAME.format(core=core): as_text(rows) for core, rows in logs.items()})
    assert lab.run["gap_p50_us"] == 1000


def test_what_a_trace_is_too_short_to_show_is_null(lab):
    lab.add({NAME.format(core=0): as_text(log_rows(5))})
    assert lab.run["peak_power_w"] is None and lab.run["energy_j"] == 4 * STEP_J


@pytest.mark.parametrize("batch_rows", [37, 5000])
def test_measures_of_a_trace_in_many_blocks_equal_those_of_its_rows(lab, batch_rows):
    rows = make_rows(with_holes=True)
    run = write(lab.store, rows, batch_rows=batch_rows)
    gaps_ns, batches = rows.with_gaps.gap_ns.dropna(), rows.events.rx_bytes.dropna()
    for rank in (50, 90, 99):
        assert run[f"gap_p{rank}_us"] == np.percentile(gaps_ns, rank, method="inverted_cdf") / 1e3
        assert run[f"batch_p{rank}_bytes"] == np.percentile(batches, rank, method="inverted_cdf")
    assert (run["rx_bytes"], run["cycles"]) == (batches.sum(), rows.counters.cycles.sum())
    assert "c6_entries" not in run
    peaks_w = [peak_w(own) for _, own in rows.energy.groupby("package")]
    assert run["peak_power_w"] == pytest.approx(max(peaks_w))


def peak_w(samples):
    """Over each shortest stretch of samples that lasts 10 ms."""
    watts = []
    for end in range(1, len(samples) + 1):
        back = samples[["interval_ns", "energy_j"]][:end][::-1].cumsum()
        watts += (back.energy_j / back.interval_ns * 1e9)[back.interval_ns >= 10**7][:1].tolist()
    return pd.Series(watts).max()
