"""`apply` on stand-in trees. tests/system runs its scripts with the real tools, on a real NIC."""

import configparser
import json
import shutil
import subprocess

import pytest

from jouletrace.collector.applying.setting import levels_of
from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.saving import save_run
from jouletrace.loaders.store.store import Store
from rigs.machines import NET, POLICY, ZONE, contents, put, server
from rigs.nics import add_nic
from tests.needs import need

TUNED = {
    "itr_mode": "fixed",
    "itr_us": 400.0,
    "dvfs_mode": "fixed",
    "dvfs_ghz": 1.8,
    "power_cap_w": 55.0,
    "knob_turbo": "off",
    "knob_sleep_limit_us": 2.0,
    "knob_busy_poll_us": 50.0,
}
PLAN = """
hardware = { processor = ["Xeon E5"], cores = ["2"], itr_method = ["software"] }
[static]
up_to_load = 9
setting = { itr_mode = "fixed", itr_us = 300 }
[[schedule]]
up_to_load = 9
setting = { itr_mode = "fixed", itr_us = 100 }
"""


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = server(tmp_path / "tree")
    put(host, {f"{CPU_FOLDER}/cpufreq/boost": 1, "/proc/cpuinfo": "model name\t: EPYC 9354"})
    put(host, {f"/proc/sys/net/core/busy_{name}": 0 for name in ("poll", "read")})
    monkeypatch.setenv("JOULETRACE_HOST_ROOT", str(host.root))
    return host


@pytest.fixture
def apply(jouletrace, tmp_path, host):
    """Store a run with these fields, and apply it."""

    def run(*flags, **fields):
        run_id = save_run(Store(tmp_path / "store"), TUNED | {"run_id": "best"} | fields)
        store = "--store", tmp_path / "store", "--format", "json"
        return jouletrace("apply", run_id, "--interface", "test0", *store, *flags)

    return run


def test_a_run_is_applied_with_every_value_printed_then_checked_and_undone(apply, host, jouletrace):
    before = contents(host)
    assert apply("--check").exit_code == 1 and contents(host) == before
    printed = {row["target"]: row["value"] for row in apply().rows}
    after = {name.removeprefix(str(host.root)): text for name, text in contents(host).items()}
    changed = {name for name in after if after[name] != before[f"{host.root}{name}"]}
    assert changed <= printed.keys() and all(host.read(name) == printed[name] for name in printed)
    assert printed[f"{POLICY}1/scaling_max_freq"] == "1800000"
    assert printed[f"{NET}/gro_flush_timeout"] == "400000"
    assert printed[f"{ZONE}:1/constraint_0_power_limit_uw"] == "55000000"
    assert apply("--check").exit_code == 0

    put(host, {f"{POLICY}1/scaling_max_freq": 2400000})
    drift = apply("--check")
    assert drift.exit_code == 1 and "drifted in dvfs_ghz." in drift.stderr
    drifted = [
        (row["target"], row["found"]) for row in json.loads(drift.stdout) if row["has_drifted"]
    ]
    assert drifted == [(f"{POLICY}1/scaling_max_freq", "2400000")]
    assert jouletrace("restore").exit_code == 0 and contents(host) == before


def test_a_later_setting_reopens_sleep_states_and_a_governor_gets_no_cap(apply, host, jouletrace):
    before, c6 = contents(host), f"{CPU_FOLDER}/cpu1/cpuidle/state3/disable"
    stock = {"knob_sleep_limit_us": 133.0, "dvfs_mode": "governor", "dvfs_ghz": None}
    script = apply("--emit", "sh", **stock).stdout
    assert "scaling_governor" in script and "scaling_max_freq" not in script
    assert (apply().exit_code, host.read(c6)) == (0, "1")
    assert "dvfs_ghz, sleep_limit_us." in apply("--check", **stock).stderr
    assert (apply(**stock).exit_code, host.read(c6)) == (0, "0")
    assert apply("--check", **stock).exit_code == 0
    assert jouletrace("restore").exit_code == 0 and contents(host) == before


@pytest.mark.parametrize("driver", ["mlx5_core", "i40e", "e1000e"])
def test_a_nic_that_rounds_has_not_drifted_but_one_gone_adaptive_has(
    apply, host, monkeypatch, driver
):
    nic = add_nic(monkeypatch, host, driver)
    stock = dict(nic.values)
    assert apply(itr_us=3001.0).exit_code == apply("--check", itr_us=3001.0).exit_code == 0
    nic.values = stock
    assert "drifted in itr_us." in apply("--check", itr_us=3001.0).stderr


def test_a_plan_gives_its_single_setting_by_the_method_that_was_measured(
    host, jouletrace, tmp_path, monkeypatch
):
    nic = add_nic(monkeypatch, host, "ice")
    (path := tmp_path / "plan.toml").write_text(PLAN)
    outcome = jouletrace("apply", path, "--interface", "test0")
    assert (host.read(f"{NET}/gro_flush_timeout"), nic.values["rx-usecs"]) == ("300000", 0)
    assert "other hardware (processor Xeon E5 there, EPYC 9354 here)" in outcome.stderr
    path.write_text(PLAN[PLAN.index("[[schedule]]") :])
    assert "has no single setting" in jouletrace("apply", path, "--interface", "test0").stderr


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dvfs_ghz": 3.5}, "Cannot set dvfs_ghz to 3.5. 3.5 GHz is outside"),
        ({"knob_uncore_ghz": 2.0}, "offers no uncore frequency"),
        ({"itr_mode": "poll", "itr_us": None}, "polls the NIC"),
        (
            {"status": "failed", "notes": "timed out"},
            "failed, so its setting is unproven: timed out",
        ),
    ],
)
def test_a_setting_that_cannot_be_made_whole_changes_nothing(apply, host, fields, cause):
    before, outcome = contents(host), apply(**fields)
    assert (outcome.exit_code, contents(host)) == (1, before) and cause in outcome.stderr


def test_a_stock_run_names_its_governor_and_other_peoples_knobs_are_left_to_them():
    run = {"itr_mode": "adaptive", "dvfs_mode": "governor", "governor": "ondemand"}
    run |= {"knob_threads": 4.0, "knob_turbo": 7.0, "knob_epp": "64", "knob_defer_hard_irqs": 0.0}
    levels = {"itr_us": "adaptive", "dvfs_ghz": "ondemand", "epp": 64.0}
    assert levels_of(run) == (levels, ["threads 4", "turbo 7"])


def test_the_shell_script_leaves_a_tree_as_apply_does(apply, host, jouletrace):
    before, script = contents(host), apply("--emit", "sh").stdout
    assert contents(host) == before and "policy*/scaling_max_freq" in script
    apply()
    applied = contents(host)
    jouletrace("restore")
    subprocess.run(["sh", "-c", script.replace("tee /", f"tee {host.root}/")], check=True)
    assert contents(host) == applied != before


def test_a_script_turns_adaptive_off_first_and_keeps_a_title_in_its_comment(
    apply, host, monkeypatch
):
    add_nic(monkeypatch, host, "mlx5_core")
    lines = apply("--emit", "sh", knob_note="a\nreboot\\").stdout.splitlines()
    first, second, last = (line for line in lines if line.startswith("ethtool -C test0"))
    assert "adaptive-rx off" in first and "adaptive-tx off" in second
    assert "rx-usecs 400 rx-frames 65535" in last and "||" not in last
    assert [line for line in lines if "reboot" in line] == [lines[1]] and "\\" not in lines[1]
    profile = configparser.ConfigParser(delimiters="=", interpolation=None)
    profile.read_string(apply("--emit", "tuned").stdout)
    assert profile["variables"]["ethtool_3"] == f"${{f:exec:{last.replace(' ', ':')}}}"
    assert profile["sysfs"][f"{POLICY}*/scaling_min_freq"] == "1800000"
    assert profile["sysctl"]["net.core.busy_read"] == "50"


@pytest.mark.system
def test_systemd_accepts_the_unit(apply, tmp_path):
    need(shutil.which("systemd-analyze"), "systemd-analyze: apt install systemd")
    (unit := tmp_path / "jouletrace-setting.service").write_text(apply("--emit", "systemd").stdout)
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr
    assert "ExecStart=/bin/sh -c 'echo 400000 | tee /sys/class/net/test0/" in unit.read_text()
