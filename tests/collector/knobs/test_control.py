"""The journal and the lock, with real processes and signals on a stand-in tree."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from jouletrace.collector.knobs import knobs_of
from jouletrace.collector.knobs.control import take_control
from jouletrace.collector.knobs.journal import StateFolder
from jouletrace.collector.stopping import Stopped
from jouletrace.loaders.resources import ROOT
from rigs.machines import NET, ZONE, contents, put, server

SETTING = {"itr_us": 200.0, "dvfs_ghz": 1.8, "power_cap_w": 75.0, "sleep_limit_us": 2.0}
HOLDER = f"""
import pathlib, sys
from jouletrace.collector.host import Host
from jouletrace.collector.knobs import knobs_of
from jouletrace.collector.knobs.control import take_control
host = Host(pathlib.Path(sys.argv[1]))
with take_control(host, list(knobs_of(host, "test0").values()), print) as control:
    control.set({SETTING})
    print("set", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("JOULETRACE_HOST_ROOT", str(tmp_path))
    return server(tmp_path)


@contextmanager
def holder(host):
    command = [sys.executable, "-c", HOLDER, host.root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        assert process.stdout.readline() == b"set\n"
        yield process


def control_of(host, say=print):
    return take_control(host, list(knobs_of(host, "test0").values()), say)


def leave_as_if_killed(host):
    with control_of(host) as control:
        control.set(SETTING)
        control.keep()
    folder = StateFolder(host)
    folder.before_tuning.path.rename(folder.journal.path)


def test_a_second_sweep_is_refused_and_restore_mends_a_killed_one(host, jouletrace):
    before = contents(host)
    with holder(host) as process:
        changed = contents(host)
        refusal = jouletrace("restore")
        assert (refusal.exit_code, contents(host)) == (1, changed)
        assert (
            f"Another sweep, tuner or policy is running (process {process.pid})" in refusal.stderr
        )
        process.kill()
    assert contents(host) == changed != before
    assert jouletrace("restore").exit_code == 0
    assert contents(host) == before
    assert "Nothing to restore" in jouletrace("restore").stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_and_a_second_does_not_cut_that_short(host, monkeypatch, number):
    before, restore = contents(host), type(StateFolder(host).journal).restore

    def interrupted(journal):
        signal.raise_signal(signal.SIGINT)
        return restore(journal)

    earlier = signal.signal(number, signal.SIG_DFL)
    try:
        with pytest.raises(Stopped) as stop, control_of(host) as control:
            control.set(SETTING)
            control.keep()
            monkeypatch.setattr("jouletrace.collector.knobs.journal.Journal.restore", interrupted)
            signal.raise_signal(number)
    finally:
        signal.signal(number, earlier)
    assert (stop.value.exit_status, contents(host)) == (128 + number, before)


def test_the_journal_comes_before_any_change_and_an_error_restores(host):
    before, journal = contents(host), StateFolder(host).journal
    with pytest.raises(ZeroDivisionError), control_of(host) as control:
        assert [entry.knob for entry in journal.entries()] == list(SETTING)
        control.set(SETTING)
        raise ZeroDivisionError
    assert contents(host) == before
    assert not journal.path.exists()


def test_the_next_sweep_does_not_take_a_killed_ones_setting_for_the_original(host):
    before, said = contents(host), []
    leave_as_if_killed(host)
    with control_of(host, said.append) as control:
        control.set({"itr_us": 50.0})
    assert contents(host) == before
    assert "killed sweep" in said[-1]


def test_a_kept_setting_outlives_sweeps_and_tunings_until_restore(host, jouletrace):
    before = contents(host)
    for setting in (SETTING, {"itr_us": 50.0}):
        with control_of(host) as control:
            control.set(setting)
            control.keep()
    kept = contents(host)
    with control_of(host) as control:
        control.set({"dvfs_ghz": 1.2})
    assert contents(host) == kept != before
    jouletrace("restore")
    assert contents(host) == before


def test_another_interface_of_the_same_name_is_not_touched(host, jouletrace):
    leave_as_if_killed(host)
    put(host, {f"{NET}/address": "02:00:00:00:00:02"})
    outcome = jouletrace("restore")
    assert outcome.exit_code == 1
    assert "not in this network namespace" in outcome.stderr
    assert host.read(f"{NET}/gro_flush_timeout") == "200000"
    assert host.read(f"{ZONE}:0/constraint_0_power_limit_uw") == "135000000"
    assert [entry.knob for entry in StateFolder(host).journal.entries()] == ["itr_us"]
    assert jouletrace("restore", "--forget").exit_code == 0
    assert not StateFolder(host).journal.path.exists()


def test_a_journal_from_before_a_restart_is_void(host, jouletrace):
    leave_as_if_killed(host)
    put(host, {"/proc/sys/kernel/random/boot_id": "second-boot"})
    now = contents(host)
    assert "Nothing to restore" in jouletrace("restore").stderr
    assert contents(host) == now


def test_a_damaged_journal_is_named(host, jouletrace):
    put(host, {"/run/jouletrace/journal.json": "[{"})
    assert "journal.json is damaged" in jouletrace("restore").stderr
    assert jouletrace("restore", "--forget").exit_code == 0
