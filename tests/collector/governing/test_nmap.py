"""NMAP's engine and the frequency floors, on a stand-in tree with a scripted monitor."""

import pytest

from jouletrace.collector.governing.nmap import Engine
from jouletrace.collector.governing.spec import NmapSpec
from jouletrace.collector.knobs import floors as floors_module
from jouletrace.collector.knobs.floors import Floors
from jouletrace.collector.knobs.knob import KnobError
from jouletrace.collector.tracing.modes import Modes, Notice
from rigs.machines import POLICY, Kernel, contents, put, server

LOW, TOP, MS = 1200000, 2901000, 1_000_000


def floors_khz(host):
    return [int(host.read(f"{POLICY}{cpu}/scaling_min_freq")) for cpu in (0, 1)]


class Monitor:
    def __init__(self):
        self.waiting, self.armed, self.totals = [], [], {}

    def notices(self):
        waiting, self.waiting = self.waiting, []
        return waiting

    def modes(self, cpu):
        return Modes(*self.totals[cpu])

    def arm(self, cpu):
        self.armed.append(cpu)


def test_a_core_is_held_from_its_notice_until_a_period_falls_under_the_ratio(tmp_path):
    host, monitor, log = server(tmp_path, kind=Kernel), Monitor(), []
    engine = Engine(NmapSpec(ni_packets=10, cu_ratio=2), monitor, Floors(host), log.append)
    # The million packets from before the burst are no part of its first period.
    monitor.waiting = [Notice(0, 1, Modes(10**6, 0)), Notice(0, 7, Modes(0, 0))]
    for now_ms, packets, floors in [
        (0, (0, 0), [LOW, TOP]),
        (9, (64, 11), [LOW, TOP]),
        (10, (64, 128), [LOW, TOP]),
        (19, (164, 128), [LOW, TOP]),
        (20, (164, 278), [LOW, LOW]),
    ]:
        assert monitor.armed == []
        monitor.totals[1] = 10**6 + packets[0], packets[1]
        engine.step(now_ms * MS)
        assert floors_khz(host) == floors
    assert monitor.armed == [1]
    assert [each[1:4] for each in log] == [(1, "nmap_intensive", None), (1, "nmap_fallback", 1.5)]


def test_a_shared_policy_stays_up_until_its_last_core_is_released(tmp_path):
    host = server(tmp_path, kind=Kernel)
    put(host, {f"{POLICY}0/affected_cpus": "0 2", f"{POLICY}0/scaling_max_freq": 2400000})
    before, floors = contents(host), Floors(host)
    for cpu in (0, 2, 1):
        floors.hold(cpu)
    floors.release(0)
    assert floors_khz(host) == [2400000, TOP]
    host.lag = 3
    floors.release_all()
    assert (floors_khz(host), contents(host)) == ([LOW, LOW], before)


def test_a_floor_that_the_kernel_ignores_is_found_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(floors_module, "_LIMIT_S", 0)
    host = server(tmp_path, kind=Kernel)
    host.ignored.add(f"{POLICY}1/scaling_min_freq")
    with pytest.raises(KnobError, match="policy1/scaling_min_freq, but it reads 1200000"):
        Floors(host).prove()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--governor", "performance"], "a governor that follows the load"),
        (["--governor", "fast"], "no governor 'fast'"),
        (["--period-ms", "0"], "--period-ms: expected greater than or equal to 1"),
        (["--cu-ratio", "nan"], "--cu-ratio: expected a finite number"),
        (["--duration-s", "-1"], "--duration-s must be above 0"),
        (["--interface", "absent0"], "no interface 'absent0'"),
        (["--decisions", "/absent/folder.csv"], "Cannot write /absent/folder.csv"),
    ],
)
def test_a_bad_flag_is_named_and_nothing_stays_changed(tmp_path, jouletrace, flags, cause):
    before = contents(host := server(tmp_path))
    good = "--interface", "lo", "--ni-packets", 1, "--cu-ratio", 1, "--host-root", tmp_path
    outcome = jouletrace("govern", "nmap", *good, *flags)
    assert (outcome.exit_code, cause in outcome.stderr) == (1, True), outcome.stderr
    assert contents(host) == before
