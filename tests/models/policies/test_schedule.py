import tomllib

import numpy as np
import pytest

import jouletrace
from jouletrace.loaders.formats.plan_files import read_plan
from jouletrace.loaders.resources import DATA
from jouletrace.models.bounds import Bound
from jouletrace.models.plan.saved import PlanFile
from jouletrace.models.policies.schedule import Follower, Move, ScheduleRule, SlaWatch

STEPS = [(10, 100), (100, 200), (200, 300)]
PLAN = PlanFile(
    schedule=[{"from_load": a, "up_to_load": b, "setting": {"itr_us": 1e4 / b}} for a, b in STEPS]
)
RULE = ScheduleRule(hysteresis_pct=10, hold_epochs=3, backoff_epochs=4)


def followed(loads, follower=None):
    """The step after each epoch, by its highest load, or 0. A negative load broke the SLA."""
    follower, steps = follower or Follower(PLAN, RULE), []
    for load in loads:
        before, move = follower.step, follower.on_epoch(abs(load), load < 0)
        assert (move is None) == (follower.step == before)
        steps.append(follower.step.up_to_load if follower.step else 0)
    return steps


@pytest.mark.parametrize(
    ("loads", "steps"),
    [
        ([50, 100, 101, 290], [100, 100, 200, 300]),
        ([250, 50, 50, 50], [300, 300, 300, 100]),
        ([150, 95, 95, 95, 95, 90, 90, 90], [200] * 7 + [100]),
        ([150, 50, 50, 120, 50, 50], [200] * 6),
        ([50, 301, 250, 250, 250], [100, 0, 0, 0, 300]),
        ([50, 5, 50, 50, 50], [100, 0, 0, 0, 100]),
        ([290, 290, 290, 290], [0] * 4),
        ([50, -50, 50, 50, 50, 50], [100, 0, 0, 0, 0, 100]),
        ([50, -50, 50, -50, 50, 50, 50, 50], [100, *[0] * 6, 100]),
        ([50, -50, *[50] * 4, -50, *[50] * 8], [100, *[0] * 4, 100, *[0] * 8, 100]),
    ],
    ids=[
        *("faster at once", "slower after the hold", "slower only with room", "a blip restarts it"),
        *("above the plan", "below the plan", "no room at the top", "SLA", "still broken at stock"),
        "broken again",
    ],
)
def test_the_steps_follow_the_load(loads, steps):
    assert followed(loads) == steps


def test_a_load_that_hovers_at_a_steps_edge_moves_once_and_is_never_above_its_step():
    loads = np.random.default_rng(0).normal(100, 3, 1000).tolist()
    steps = followed([50, *loads])[1:]
    assert np.count_nonzero(np.diff(steps)) <= 1 and (np.array(steps) >= loads).all()


def test_after_a_reset_only_slower_steps_wait():
    follower = Follower(PLAN, RULE)
    assert follower.on_epoch(50) is Move.SLOWER
    follower.note_reset()
    assert followed([250, *[50] * 30], follower) == [300] * 30 + [100]


def test_the_watch_tells_a_broken_sla_from_the_slow_requests_that_it_allows():
    def alarms(slow_share, requests):
        watch, random = SlaWatch([Bound("p99_us", 500)], 30), np.random.default_rng(1)
        epochs = np.where(random.random((300, requests)) < slow_share, 900.0, 100.0)
        return np.mean(list(map(watch.is_broken, epochs)))

    assert alarms(0.005, 20) == alarms(0.005, 2000) == 0
    assert min(alarms(0.02, 2000), alarms(0.1, 20)) > 0.95
    watch = SlaWatch([Bound("p99_us", 500), Bound("power_w", 9)], 30)
    summaries = [[100], [900], [], [900]]
    assert [watch.is_broken(np.array(each)) for each in summaries] == [False, False, False, True]
    mean = SlaWatch([Bound("mean_us", 500)], 30)
    assert [mean.is_broken(np.array([100, top])) for top in (800, 1000)] == [False, True]


def test_the_demos_day_follows_the_demos_own_plan_and_saves_within_its_sla(demo_store, tmp_path):
    store = jouletrace.open(demo_store)
    (curve := tmp_path / "day.csv").write_text("load,hours\n50000,8\n100000,8\n150000,8\n")
    asked = {"campaign": "simulated-demo", "workload": "memcached", "system": "linux_tuned"}
    asked |= {"measured_only": True, "headroom_pct": 0, "sla_us": 350}
    store.plan(load_curve=curve, output=tmp_path / "plan.toml", **asked)
    used = PlanFile(**tomllib.loads((DATA / "day.toml").read_text())["plan"])
    made = read_plan(tmp_path / "plan.toml")
    for ours, theirs in zip(
        [used.static, *used.schedule], [made.static, *made.schedule], strict=True
    ):
        assert ours.up_to_load == theirs.up_to_load
        assert ours.setting.items() <= theirs.setting.items()
    runs = store.runs(campaign="simulated-day")
    assert set(store.runs(workload="memcached").campaign) == {"simulated-demo"}
    means = runs.groupby("system")[["energy_j", "p99_us", "requests"]].mean()
    assert means.energy_j["schedule"] < 0.95 * min(means.energy_j[["linux_tuned", "linux_default"]])
    assert means.p99_us.max() <= 350 and np.ptp(means.requests) < 20
    assert set(zip(runs.origin, runs.status, strict=True)) == {("simulated", "ok")}
    run_id = runs.run_id[runs.system == "schedule"].iloc[0]
    counts = store.timeline(run_id).rows.filter(like="plan_").sum()
    assert counts.to_dict() == {
        "plan_faster_count": 3,
        "plan_slower_count": 5,
        "plan_outside_count": 1,
    }
