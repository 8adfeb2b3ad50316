"""The processor's knobs and `doctor`, on sysfs trees recorded from five real machines."""

import pytest

from jouletrace.collector.doctor import examine
from jouletrace.collector.interface import Interface
from jouletrace.collector.knobs import all_knobs, read_setting, to_hold
from jouletrace.collector.knobs.control import take_control
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import KnobError
from jouletrace.collector.knobs.verdicts import note_unmeasured_frequency
from jouletrace.collector.machine import cautions
from jouletrace.collector.tracing.perf import PerfEvent, hardware_counters
from rigs.machines import recorded

HWP = {"dvfs_ghz": 1.5, "epp": "power", "uncore_ghz": 1.2}
# A setting of every knob that the machine has besides those that all have, and its steps in GHz.
MACHINES = {
    "adl0": (HWP, (0.4, 1.5, 12)),
    "spr1": (HWP, (0.8, 2.2, 15)),
    "ivbep1": ({"dvfs_ghz": 1.5}, (1.2, 3.5, 24)),
    "genoa0": ({"dvfs_ghz": 2.3}, (1.5, 3.25, 3)),
    "turin0": ({"dvfs_ghz": "powersave", "epp": "power"}, (1.3, 4.4, 32)),
}
COMMON = {"turbo": "off", "idle_governor": "menu", "sleep_limit_us": 0.0}


@pytest.fixture(scope="module")
def machine(outside, tmp_path_factory):
    made = {}

    def tree(name):
        if name not in made:
            made[name] = recorded(tmp_path_factory.mktemp(name), outside / "machines" / name)
        return made[name]

    return tree


def knobs_on(host):
    return {knob.name: knob for knob in all_knobs(host, "test0")}


@pytest.mark.parametrize("name", MACHINES)
def test_every_knob_of_a_machine_is_set_read_back_and_restored(machine, name):
    host, setting = machine(name), MACHINES[name][0] | COMMON
    knobs = knobs_on(host)
    steps_ghz = knobs["dvfs_ghz"].steps_ghz()
    assert (steps_ghz[0], steps_ghz[-1], len(steps_ghz)) == MACHINES[name][1]
    for knob, level in setting.items():
        knobs[knob].check(level, {each: [value] for each, value in setting.items()})
    with take_control(host, held := to_hold(knobs, setting), print) as control:
        control.set(setting)
        run = read_setting(knobs, setting)
    run.setdefault("dvfs_ghz", run.get("governor"))
    assert {knob: run[knobs[knob].column] for knob in setting} == setting
    assert [knob.snapshot() for knob in held] == [entry.found for entry in control.entries]


@pytest.mark.parametrize("name", MACHINES)
def test_doctor_and_a_runs_notes_fit_the_machine(machine, monkeypatch, name):
    monkeypatch.setattr("jouletrace.collector.doctor.measuring_findings", lambda *_: [])
    host, is_amd = machine(name), name in ("genoa0", "turin0")
    found = {(each.topic, each.name): each for each in examine(host, None)}
    offered = {knob for (topic, knob), each in found.items() if topic == "set" and each.is_fine}
    expected = {*MACHINES[name][0], *COMMON, "itr_us of test0"}
    assert offered == expected - ({"dvfs_ghz"} if name == "turin0" else set())
    assert not found["disturb", "turbo"].is_fine
    assert is_amd != any("intel" in each.fix for each in found.values())
    assert hardware_counters(host)["llc_miss"] == (None if is_amd else PerfEvent(0, 3))
    facts = {"cpufreq_driver": Frequency(host).driver, "ports": {"test0": None}}
    notes = cautions(host, Interface("test0", 2, 0), facts)
    assert ("no frequency track" in "".join(notes)) == (name in ("adl0", "spr1", "turin0"))


def test_genoas_three_steps_are_explained_and_its_boosting_step_is_marked(machine):
    host = machine("genoa0")
    frequency = Frequency(host)
    with pytest.raises(KnobError, match=r"1.3 GHz is outside .*steps of 1.5, 2.3 and 3.25"):
        frequency.check(1.3)
    grid = {"dvfs_ghz": [1.5, 2.1, 2.5, 2.9]}
    assert frequency.warnings(grid) == [
        "2.1 and 2.5 GHz will run at the step of 2.3 GHz",
        "2.9 GHz will run at the step of 3.25 GHz",
        'turbo takes the top step of 3.25 GHz higher, unless you add turbo = "off"',
    ]
    assert len(frequency.warnings(grid | {"turbo": ["off"]})) == 2
    runs = [{"dvfs_ghz": 3.25}, {"dvfs_ghz": 2.3}, {"dvfs_ghz": 3.25, "achieved_ghz": 3.25}]
    for run in runs:
        note_unmeasured_frequency(run, host)
    assert [run.get("status") for run in runs] == ["suspect", None, None]


def test_turins_performance_governor_allows_no_preference(machine):
    with pytest.raises(KnobError, match='dvfs_ghz = "powersave"'):
        knobs_on(machine("turin0"))["epp"].check("power")
