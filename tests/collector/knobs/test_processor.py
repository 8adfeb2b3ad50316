"""Frequency, power cap and sleep limit, against stand-in sysfs trees."""

import errno

import pytest

from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.knobs import frequency
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import KnobError
from jouletrace.collector.knobs.power_cap import PowerCap
from jouletrace.collector.knobs.sleep_limit import SleepLimit
from rigs.machines import DRIVERS, POLICY, ZONE, Kernel, contents, put, server

LIMIT = f"{ZONE}:1/constraint_0_power_limit_uw"


@pytest.fixture
def host(tmp_path):
    return server(tmp_path, kind=Kernel)


@pytest.mark.parametrize("driver", DRIVERS)
def test_every_driver_mode_is_pinned_up_and_down_and_restored(tmp_path, driver):
    host = server(tmp_path, driver, Kernel)
    before, knob = contents(host), Frequency(host)
    found = knob.snapshot()
    for ghz in (2.4, 1.2, 2.9):
        knob.apply(ghz, found)
        assert knob.current() == {"dvfs_mode": "fixed", "dvfs_ghz": ghz}
        assert host.read(f"{POLICY}1/scaling_min_freq") == str(round(ghz * 1e6))
    is_active = driver in ("intel_pstate", "amd-pstate-epp")
    assert host.read(f"{POLICY}0/scaling_governor") == ("powersave" if is_active else "userspace")
    assert knob.takes_only_hints == (driver == "amd-pstate-epp")
    knob.apply("performance", found)
    assert knob.current() == {"dvfs_mode": "governor", "governor": "performance"}
    knob.restore(found)
    assert contents(host) == before


def test_the_nearest_step_is_taken_once_the_kernel_has_caught_up(host):
    knob = Frequency(host)
    found, host.lag = knob.snapshot(), 3
    knob.apply(2.0, found)
    assert knob.current()["dvfs_ghz"] == 1.8


def test_a_clamped_frequency_is_an_error(monkeypatch, host):
    monkeypatch.setattr(frequency, "_LIMITS_LIMIT_S", 0)
    knob, host.ceiling_khz = Frequency(host), 2400000
    with pytest.raises(KnobError, match="2900000–2900000 kHz, but they read 2400000–2400000"):
        knob.apply(2.9, knob.snapshot())


def test_a_machine_found_pinned_has_a_dynamic_baseline_and_ends_pinned(host):
    knob = Frequency(host)
    knob.apply(1.8, knob.snapshot())
    found = knob.snapshot()
    knob.apply("governor", found)
    assert knob.current() == {"dvfs_mode": "governor", "governor": "schedutil"}
    assert host.read(f"{POLICY}0/scaling_max_freq") == "2901000"
    knob.restore(found)
    assert knob.snapshot() == found


def test_offline_cpus_are_left_alone_and_mixed_ones_have_no_setting(host):
    put(host, {f"{POLICY}2/affected_cpus": "", f"{POLICY}1/scaling_max_freq": 1200000})
    assert list(Frequency(host).snapshot()) == [f"{POLICY}0", f"{POLICY}1"]
    assert Frequency(host).current() == {}


def test_one_refusing_cpu_does_not_keep_the_others_pinned(monkeypatch, host):
    monkeypatch.setattr(frequency, "_LIMITS_LIMIT_S", 0)
    knob = Frequency(host)
    found = knob.snapshot()
    knob.apply(1.8, found)
    host.refusals[f"{POLICY}0/scaling_max_freq"] = errno.EBUSY
    with pytest.raises(KnobError, match="policy0/scaling_max_freq: Device or resource busy"):
        knob.restore(found)
    assert knob.snapshot()[f"{POLICY}1"] == found[f"{POLICY}1"]


@pytest.mark.parametrize(("level", "cause"), [(3.5, "outside .* 1.2–2.901"), ("fast", "ondemand")])
def test_impossible_frequencies(host, level, cause):
    with pytest.raises(KnobError, match=cause):
        Frequency(host).check(level)


def test_a_cap_is_rounded_switched_on_and_set_only_for_packages(host):
    put(host, {f"{ZONE}:1/enabled": 0})
    before, knob = contents(host), PowerCap(host)
    found = knob.snapshot()
    assert knob.current() == {}
    knob.apply(75.3, found)
    assert knob.current() == {"power_cap_w": 75.25}
    changed = [name for name, text in contents(host).items() if text != before[name]]
    assert len(changed) == 3
    knob.restore(found)
    assert contents(host) == before


def test_a_cap_too_large_for_the_register_is_caught(host):
    knob = PowerCap(host)
    with pytest.raises(KnobError, match="but it reads 4000000"):
        knob.apply(4100, knob.snapshot())


def test_a_locked_cap_says_so_and_the_other_package_is_restored(monkeypatch, host):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    before, knob = contents(host), PowerCap(host)
    found, host.refusals[LIMIT] = knob.snapshot(), errno.EACCES
    with pytest.raises(KnobError, match="firmware has locked"):
        knob.apply(75, found)
    knob.restore(found)
    assert contents(host) == before


def test_amd_has_no_cap(tmp_path):
    with pytest.raises(KnobError, match="no RAPL power limit"):
        PowerCap(server(tmp_path, "amd-pstate")).check(75)


def test_a_sleep_limit_closes_deep_states_and_opens_none(host):
    put(host, {f"{CPU_FOLDER}/cpu{cpu}/cpuidle/state3/disable": 1 for cpu in (0, 1)})
    before, knob = contents(host), SleepLimit(host)
    found = knob.snapshot()
    for limit_us, deepest_us in ((5, 2), (0, 0), (500, 10), (2, 2)):
        knob.apply(limit_us, found)
        assert knob.current() == {"knob_sleep_limit_us": deepest_us}
    knob.restore(found)
    assert contents(host) == before
