"""The paper's figures, from its files: p99 within 500 µs, all power caps, best single run."""

import pandas as pd
import pytest

BEST_RUNS = "pareto --campaign paper --per run"
TUNED = "--system linux_tuned --system ebbrt_tuned"


def test_tuned_linux_cuts_memcacheds_p99(ask):
    front = ask(f"{BEST_RUNS} --workload memcached")
    p99_us = front[front.best_performance].set_index(["load", "system"]).p99_us
    assert (p99_us[200_000, "linux_default"], p99_us[200_000, "linux_tuned"]) == (103.3, 61.7)
    assert (p99_us[600_000, "linux_default"], p99_us[600_000, "linux_tuned"]) == (137.5, 102.6)


def test_the_library_os_and_polling_on_nodejs(ask):
    front = ask(f"{BEST_RUNS} --workload nodejs")
    edp_js = front[front.least_product].set_index("system").edp_js.round(1)
    assert edp_js[["linux_tuned", "ebbrt_tuned", "ebbrt_poll"]].tolist() == [1861.2, 986.1, 949.7]


def test_the_best_delay_grows_with_message_size(ask):
    front = ask(f"{BEST_RUNS} --workload netpipe --system linux_tuned")
    assert front[front.least_product].sort_values("load").itr_us.tolist() == [2, 10, 12, 28]


def test_what_delay_saves_at_the_fastest_frequency(ask):
    def mean_saving_j(runs):
        means = runs.groupby(["system", "load", "itr_us"]).energy_j.mean()
        savings_j = means.groupby(["system", "load"]).agg(lambda by: by.iloc[0] - by.iloc[-1])
        assert len(savings_j) == 6
        return round(savings_j.mean(), 1)

    loads = "--load 200000 --load 400000 --load 600000"
    runs = ask(f"{BEST_RUNS} --workload memcached --dvfs-ghz 2.9 --all {TUNED} {loads}")
    runs = runs[runs.within_sla]
    # The file holds this run twice. The reference counts both copies, and an import only one.
    twice = runs[runs.source == "paper/mcd_combined.csv:2123"]
    assert mean_saving_j(pd.concat([runs, twice])) == 343.0
    assert mean_saving_j(runs) == 343.5


def test_pollings_gains_on_netpipe(ask):
    front = ask(f"{BEST_RUNS} --workload netpipe")
    edp_js = front[front.least_product].set_index(["load", "system"]).edp_js
    assert edp_js[64, "linux_default"] == pytest.approx(0.9173, abs=5e-5)
    assert edp_js[64, "ebbrt_poll"] == pytest.approx(0.07743, abs=5e-6)
    # The paper gives 1.6 and 3 for these, which its published files do not bear out.
    gains = [edp_js[load, "ebbrt_tuned"] / edp_js[load, "ebbrt_poll"] for load in (64, 8192)]
    assert [round(gain, 1) for gain in gains] == [3.5, 1.7]


def test_the_best_run_and_the_best_mean_often_name_different_settings(ask):
    def winners(per):
        front = ask(f"pareto --campaign paper --per {per} {TUNED}")
        front = front.fillna({"load": 0, "itr_us": -1, "dvfs_ghz": -1})
        return {
            (best, point.workload, point.load, point.system): (
                (point.itr_us, point.dvfs_ghz, point.power_cap_w)
            )
            for best in ("best_performance", "least_energy", "least_product")
            for point in front[front[best]].itertuples()
        }

    by_run, by_mean = winners("run"), winners("setting")
    # The reference is 25. In three rankings the best runs tie, and the tie-break decides.
    assert (sum(by_run[key] != by_mean[key] for key in by_run), len(by_run)) == (24, 72)
