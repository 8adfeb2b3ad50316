"""Frequency, power cap and sleep limit, against stand-in sysfs trees."""

import errno

import pytest

from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.knobs import frequency, knobs_of, read_setting, to_hold
from jouletrace.collector.knobs.control import restore_knobs, take_control
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import KnobError
from jouletrace.collector.knobs.power_cap import PowerCap
from jouletrace.collector.knobs.sleep import SleepLimit
from jouletrace.collector.knobs.uncore import Uncore
from rigs.machines import DRIVERS, POLICY, ZONE, Kernel, contents, put, server

NO_TURBO = f"{CPU_FOLDER}/intel_pstate/no_turbo"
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


@pytest.fixture
def xeon(tmp_path):
    host = server(tmp_path, "intel_pstate", Kernel)
    put(host, {NO_TURBO: 0} | {f"{POLICY}{cpu}/base_frequency": 2000000 for cpu in (0, 1)})
    return host


def maxima_khz(host):
    return [int(host.read(f"{POLICY}{cpu}/scaling_max_freq")) for cpu in (0, 1)]


@pytest.mark.parametrize("lag", [0, 2])
def test_restoring_with_turbo_off_leaves_no_cap_but_the_users_own(xeon, lag):
    xeon.write(f"{POLICY}1/scaling_max_freq", 1800000)
    xeon.write(NO_TURBO, 1)
    found, xeon.lag = Frequency(xeon).snapshot(), lag
    Frequency(xeon).apply(1.8, found)
    # By another process, as after a kill.
    Frequency(xeon).restore(found)
    assert Frequency(xeon).snapshot() == found
    xeon.write(NO_TURBO, 0)
    assert maxima_khz(xeon) == [2901000, 1800000]


@pytest.mark.parametrize("no_turbo", [0, 1])
def test_turbo_takes_effect_under_the_governor_however_it_was_found(xeon, no_turbo):
    xeon.write(NO_TURBO, no_turbo)
    before, names = contents(xeon), ["turbo", "dvfs_ghz"]
    knobs = knobs_of(xeon, "test0", names=names)
    knobs["dvfs_ghz"].check(2.9, {"turbo": ["on"]})
    with pytest.raises(KnobError, match=r"most is 2 GHz|outside"):
        knobs["dvfs_ghz"].check(2.9, {"turbo": ["on", "off"]})
    with take_control(xeon, to_hold(knobs, names), print) as control:
        for turbo, ghz, top_khz in [
            *(("on", "governor", 2901000), ("off", "governor", 2000000), ("on", 2.9, 2900000)),
            *(("off", 1.5, 1500000), ("on", "governor", 2901000), ("off", 2.0, 2000000)),
        ]:
            control.set({"turbo": turbo, "dvfs_ghz": ghz})
            assert (read_setting(knobs, names)["knob_turbo"], maxima_khz(xeon)[0]) == (
                turbo,
                top_khz,
            )
    assert contents(xeon) == before
    xeon.write(NO_TURBO, 0)
    assert maxima_khz(xeon) == [2901000] * 2


def test_settings_kept_one_after_another_are_undone_with_no_cap_left(xeon):
    knobs = knobs_of(xeon, "test0", names=["turbo"])
    for setting in ({"turbo": "off"}, {"turbo": "off", "dvfs_ghz": 1.5}):
        with take_control(xeon, to_hold(knobs, setting), print) as control:
            control.set(setting)
            control.keep()
    restore_knobs(xeon, print)
    assert maxima_khz(xeon) == [2901000] * 2


def test_a_preference_lasts_for_its_trial_whichever_governor_follows(xeon):
    before, names = contents(xeon), ["epp", "dvfs_ghz"]
    knobs = knobs_of(xeon, "test0", names=names)
    with take_control(xeon, to_hold(knobs, names), print) as control:
        for setting, preference in [
            *(({"epp": "power"}, "power"), ({"dvfs_ghz": "performance"}, "performance")),
            *(({"dvfs_ghz": "powersave"}, "balance_power"), ({"epp": 60.0}, 60)),
            *(({"dvfs_ghz": 1.5}, "balance_power"), ({"epp": 128.0}, "balance_performance")),
        ]:
            control.set(setting)
            assert read_setting(knobs, names)["knob_epp"] == preference
    assert contents(xeon) == before


def test_uncore_domains_that_differed_from_their_package_differ_again(host):
    folder = f"{CPU_FOLDER}/intel_uncore_frequency"
    limits = {"package_00_die_00": (8, 25), "uncore00": (8, 22), "uncore01": (10, 25)}
    for name, ratios in limits.items():
        for end, ratio in zip(("min", "max"), ratios, strict=True):
            put(
                host,
                {f"{folder}/{name}/{p}{end}_freq_khz": ratio * 10**5 for p in ("", "initial_")},
            )
    before, knob = contents(host), Uncore(host)
    found = knob.snapshot()
    knob.apply(1.64, found)
    # Until the domains follow, as the driver makes them, there is no one frequency.
    assert knob.current() == {}
    put(host, dict.fromkeys(found, 1600000))
    assert knob.current() == {"knob_uncore_ghz": 1.6}
    knob.restore(found)
    assert contents(host) == before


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
