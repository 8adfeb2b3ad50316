"""jouletrace tune SWEEP.toml."""

import json
import math
import re

import pytest

from jouletrace.collector.sweeps.spec import Tuning
from jouletrace.collector.sweeps.tuning import wait_for_reason
from rigs.machines import contents, current_setting

GRID = 'itr_us = [0, 50, 100, 200, 400, "default"]\ndvfs_ghz = [1.2, 1.8, 2.4, 2.9]'


def best_of(rows):
    (best,) = {(row["itr_us"], row["dvfs_ghz"]) for row in rows if row["is_best"]}
    return best


def fronts_best(lab, *flags):
    outcome = lab.jouletrace("pareto", "--store", lab.folder / "store", "--format", "json", *flags)
    cautions = "".join(re.findall(r"\. (\(.*\))$", outcome.stderr, re.MULTILINE))
    return [((r["itr_us"], r["dvfs_ghz"]), cautions) for r in outcome.rows if r["least_energy"]]


def test_the_best_within_the_sla_is_found_stored_and_not_applied(lab):
    before = contents(lab.host)
    lab.write(f"{GRID}\n[tune]\nsla_us = 900\ntrials = 3")
    outcome = lab.run("tune", "--sla-us", 350, "--trials", 8)
    # p99 is the delay + 240 / GHz, so 200 µs at 1.2 GHz is cheaper but too slow.
    assert best_of(outcome.rows) == (100, 1.2)
    assert [row["trial"] for row in outcome.rows] == list(range(1, 9))
    assert all(row["meets_sla"] == (row["p99_us"] <= 350) for row in outcome.rows)
    assert set(lab.stored().run_id) == {row["run_id"] for row in outcome.rows}
    assert "Best of 8 trials: linux_tuned load=1000 itr_us=100 dvfs_ghz=1.2" in outcome.stderr
    assert contents(lab.host) == before
    [(on_fronts, cautions)] = fronts_best(lab, "--sla-us", 350)
    assert on_fronts == (100, 1.2)
    assert cautions in outcome.stderr


def test_without_energy_it_goes_by_busy_time_and_apply_lasts_until_restore(lab):
    before, lab.has_energy = contents(lab.host), False
    lab.write("itr_us = [0, 200]\ndvfs_ghz = 1.8")
    outcome = lab.run("tune", "--trials", 3, "--apply")
    assert "no energy was measured, so CPU busy time stands in" in outcome.stderr
    assert lab.stored().energy_j.isna().all()
    now = current_setting(lab.host)
    assert (now["itr_us"], now["dvfs_ghz"]) == best_of(outcome.rows) == (200, 1.8)
    lab.jouletrace("restore")
    assert contents(lab.host) == before


@pytest.mark.parametrize(
    ("twist", "said"),
    [
        ("p99=900", "The nearest is"),
        ("exit 1", "None of 2 trials"),
        ("rate=500", "keeps up with the load"),
    ],
)
def test_nothing_is_applied_if_nothing_will_do(lab, twist, said):
    before = contents(lab.host)
    lab.write(GRID)
    lab.twist(twist)
    outcome = lab.run("tune", "--trials", 2, "--apply")
    assert (outcome.exit_code, len(json.loads(outcome.stdout))) == (1, 2)
    assert said in outcome.stderr
    assert contents(lab.host) == before


@pytest.mark.parametrize(
    ("twist", "is_applied", "status", "said"),
    [
        ("", True, 0, "the winner's wall is −20.0% (95%:"),
        # The search's trial was lucky.
        ("[ $calls -gt 2 ] && wall=$((100 + calls % 2 * 8))", False, 0, "which may be noise"),
        ("[ $delay_ns = 0 ] && wall=60", False, 0, "so stock is better"),
        ("[ $delay_ns = 0 ] && wall=60 p99=900", True, 0, "stock has p99 900 µs"),
        ("[ $calls -gt 2 ] && p99=900", False, 1, "Measured again, the winner has p99 900 µs"),
        ("[ $delay_ns = 0 ] && exit 1", False, 1, "since a run failed"),
    ],
)
def test_a_winner_is_applied_only_if_it_beats_stock_again(lab, twist, is_applied, status, said):
    before = contents(lab.host)
    lab.write("itr_us = [100, 200]", "baseline = false", "loads = 1000\nwarmup_runs = 0")
    lab.twist(
        f"calls=$(wc -l < calls) wall=$((100 - delay_ns / 10000))\n{twist}\n"
        'more=", \\"wall_w\\": $wall"'
    )
    outcome = lab.run("tune", "--trials", 2, "--cost", "wall_w", "--apply")
    assert outcome.exit_code == status and said in outcome.stderr
    assert (contents(lab.host) != before) == is_applied
    if is_applied:
        assert current_setting(lab.host)["itr_us"] == 200
        repeats = lab.stored().groupby(["system", "itr_us"]).repeat.agg(sorted)
        assert repeats["linux_default", 0] == [0, 1, 2]
        assert repeats["linux_tuned", 200] == [0, 1, 2, 3]


def test_a_small_space_is_tried_whole_before_any_setting_is_measured_again(lab):
    lab.write("itr_us = [10, 50, 400]", workload="", command=["./client", "9"])
    rows = lab.run("tune", "--trials", 4, "--objective", "latency").rows
    assert sorted(row["itr_us"] for row in rows[:3]) == [10, 50, 400]
    assert [row["repeat"] for row in rows] == [0, 0, 0, 1]


@pytest.mark.parametrize("has_energy", [True, False])
def test_a_closed_loop_is_judged_for_equal_work_and_has_no_default_sla(lab, has_energy):
    lab.has_energy = has_energy
    lab.write(
        'itr_us = [600, 900]\n[tune]\nloop = "closed"', workload="", command=["./client", "9"]
    )
    # The longer delay costs a little less, and gets half as much done.
    lab.twist('more=", \\"requests\\": $((delay_ns > 700000 ? 1000 : 2000))"')
    outcome = lab.run("tune", "--trials", 2)
    assert {row["itr_us"]: row["is_best"] for row in outcome.rows} == {600: True, 900: False}
    assert f"least {'energy' if has_energy else 'CPU busy time'} × time." in outcome.stderr


def test_any_cost_and_bound_are_met_over_knobs_of_any_kind(lab):
    knobs = 'itr_us = [0, 200]\noptions = { queue = ["fifo", "fair"] }'
    table = '[tune]\nobjective = "latency"\nsla = ["achieved_rps>=990", "p99_us<=900"]'
    lab.write(f"{knobs}\n{table}", command=["./client", "{load}", "{queue}"])
    lab.twist(
        '[ "$2" = fair ] && wall=100 || wall=200\n'
        '[ "$2" = fair ] && [ "$delay_ns" != 0 ] && rate=980\n'
        'more=", \\"wall_w\\": $((wall - delay_ns / 10000))"'
    )
    outcome = lab.run("tune", "--trials", 4, "--cost", "wall_w")
    assert [(r["itr_us"], r["knob_queue"]) for r in outcome.rows if r["is_best"]] == [(0, "fair")]
    assert "wall 100 W" in outcome.stderr


def test_a_bound_that_cannot_be_tested_stops_the_search_before_anything_is_applied(lab):
    before = contents(lab.host)
    lab.write(GRID)
    outcome = lab.run("tune", "--sla", "p99.9_us<=800", "--apply")
    assert outcome.exit_code == 1
    assert "reports no p99.9" in outcome.stderr
    assert (len(lab.stored()), contents(lab.host)) == (1, before)


def test_a_watch_tunes_again_when_the_load_shifts(lab, monkeypatch):
    rates, in_force = iter([1000, 1100, 5000, 5000, 5000]), []

    def rate(interface, window_s):
        in_force.append(current_setting(lab.host)["itr_us"])
        return next(rates)

    monkeypatch.setattr("jouletrace.collector.sweeps.tuning.packet_rate", rate)
    lab.write("itr_us = [100, 200]")
    lab.twist('[ "$(wc -l < calls)" -gt 9 ] && p99=$((p99 + 250))')
    outcome = lab.run("tune", "--trials", 2, "--watch", "--rounds", 2, "--apply")
    bests = {row["campaign"]: row["itr_us"] for row in outcome.rows if row["is_best"]}
    assert list(bests.values()) == [200, 100]
    assert "from 1,000 to 5,000 packets/s" in outcome.stderr
    assert in_force == [0, 200, 200, 200, 200]
    assert current_setting(lab.host)["itr_us"] == 100
    assert lab.stored().campaign.nunique() == 2


@pytest.mark.parametrize(
    ("tuned_at", "rates", "shift_pct", "reason"),
    [
        (1000, [1000, 9000, 1000, 9000], 25, "35 s have passed"),
        (1000, [1000, 700, 600], 25, "to 600 packets/s"),
        (2, [40, 60, 50, 40], 25, "35 s have passed"),
        (0, [9000] * 4, math.inf, "35 s have passed"),
    ],
    ids=["bursts", "a fall", "a quiet link", "period only"],
)
def test_reasons_to_tune_again(tuned_at, rates, shift_pct, reason):
    windows_s = []

    def rate(window_s):
        windows_s.append(window_s)
        return rates[len(windows_s) - 1]

    assert reason in wait_for_reason(Tuning(every_s=35, load_shift_pct=shift_pct), tuned_at, rate)
    assert windows_s == [10, 10, 10, 5][: len(rates)]


@pytest.mark.parametrize(
    ("systems", "arguments", "message"),
    [
        (GRID, ("--apply",), "Choose one load"),
        (GRID, ("--replay",), "or --replay"),
        (GRID, ("--rounds", 2), "need --watch"),
        (GRID, ("--watch", "--every-s", "soon"), "--every-s 'soon'"),
        (GRID, ("--itr-us", 50), "is for --replay"),
        (GRID, ("--system", "other"), "no system 'other'"),
        ("itr_us = 10", (), "two or more values"),
        (GRID, ("--where", "queue=fair"), "--where is for --replay"),
        (f'{GRID}\n[tune]\nsla = "p99"', (), "expected METRIC<=N"),
        (f'{GRID}\n[tune]\ncost = "power_w"\nobjective = "edp"', (), "not both"),
        (f"{GRID}\n[systems.other]\n{GRID}", (), "with --system"),
    ],
)
def test_bad_requests_run_nothing(lab, systems, arguments, message):
    lab.write(systems, workload="loads = [1000, 2000]")
    outcome = lab.run("tune", *arguments)
    assert (outcome.exit_code, outcome.stdout, lab.calls) == (1, "", [])
    assert message in outcome.stderr
