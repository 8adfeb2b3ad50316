"""A plan's steps on stand-in machines, with packet counts given by the test."""

import pytest

from jouletrace.collector.governing.schedule import Scheduler, Steps
from jouletrace.collector.governing.spec import ScheduleSpec
from jouletrace.collector.knobs import port
from jouletrace.collector.knobs.control import take_control
from jouletrace.models.errors import UserError
from jouletrace.models.plan.saved import PlanFile
from rigs.machines import NET, Kernel, contents, current_setting, put, server
from rigs.nics import add_nic

STOCK = {"itr_mode": "adaptive", "dvfs_mode": "governor"}


def plan_of(*settings, **more):
    steps = [
        {"from_load": 1000 * n, "up_to_load": 1000 * (n + 1), "setting": setting}
        for n, setting in enumerate(settings)
    ]
    return PlanFile(schedule=steps, **more)


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = server(tmp_path, "intel_pstate", kind=Kernel)
    add_nic(monkeypatch, host, "ixgbe")
    return host


def test_each_step_reaches_the_knobs_and_a_reset_is_noticed(host, monkeypatch):
    plan = plan_of({"itr_us": 300, "dvfs_ghz": 1.3}, {"itr_us": 4, "dvfs_ghz": 2.0}, stock=STOCK)
    spec, said, log = ScheduleSpec(packets_per_request=2, hold_s=1), [], []
    steps, clock = Steps(plan, host, "test0", said.append), {"ns": 0, "packets": 0}
    monkeypatch.setattr("time.monotonic_ns", lambda: clock["ns"])

    def wait_for_link(has_link, limit_s):
        if not has_link():
            changes = int(host.read_optional(f"{NET}/carrier_changes") or 0) + 2
            put(host, {f"{NET}/carrier": 1, f"{NET}/carrier_changes": changes})
        return True

    monkeypatch.setattr(port, "wait_until", wait_for_link)
    before = contents(host), current_setting(host)
    with take_control(host, steps.knobs, said.append) as control:

        def after(packets):
            clock["ns"] += 10**9
            clock["packets"] += packets
            scheduler.end_epoch(clock["ns"])
            setting = current_setting(host)
            return setting.get("itr_us", setting["itr_mode"]), setting.get("dvfs_ghz")

        scheduler = Scheduler(
            plan, spec, steps, control.set, lambda: clock["packets"], None, log.append, said.append
        )
        scheduler.start()
        assert [after(1600), after(-1000), after(2400)] == [(300, 1.3), (300, 1.3), (4, 2.0)]
        assert scheduler.resets == 1 and "took the link down" in said[-1]
        assert [after(100), after(4100)] == [(4, 2.0), ("adaptive", None)]
    assert [(each.kind, each.value) for each in log] == [
        ("plan_slower", 800),
        ("plan_faster", 1200),
        ("plan_outside", 2050),
    ]
    host.path(f"{NET}/carrier_changes").unlink()
    assert (contents(host), current_setting(host)) == before


@pytest.mark.parametrize(
    ("delays", "is_refused"), [((300, 10), False), ((300, 8), True), ((4,), True)]
)
def test_a_plan_that_would_reset_ixgbe_is_refused(host, delays, is_refused):
    steps = Steps(plan_of(*({"itr_us": us} for us in delays)), host, "test0", print)
    if is_refused:
        with pytest.raises(UserError, match=r"takes the link of test0 down.*--allow-resets"):
            steps.require_no_resets()
    else:
        steps.require_no_resets()
        assert [knob.name for knob in steps.knobs] == ["itr_us"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ([{"itr_us": 50}, {"itr_us": 50, "dvfs_ghz": 9}], "Cannot set dvfs_ghz to 9"),
        ([{"itr_us": 50, "knob_threads": n} for n in (2, 4)], "a knob that jouletrace cannot set"),
    ],
)
def test_a_step_that_cannot_be_set_is_refused_before_any_change(host, settings, words):
    with pytest.raises(UserError, match=words):
        Steps(plan_of(*settings), host, "test0", print)
