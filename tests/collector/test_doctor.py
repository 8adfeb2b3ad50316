"""jouletrace doctor, on stand-in trees. What can be measured is tested with the recorder."""

from pathlib import Path

import pytest

from jouletrace.collector.doctor import examine, measuring_findings
from jouletrace.collector.host import CPU_FOLDER, Host
from jouletrace.models.errors import UserError
from rigs.machines import contents, put, server
from tests.needs import need


@pytest.fixture
def gaps(jouletrace, monkeypatch):
    monkeypatch.setattr("jouletrace.collector.doctor.measuring_findings", lambda *_: [])

    def run(host):
        rows = jouletrace("doctor", "--host-root", host.root, "--format", "json").rows
        return {row["name"]: row["fix"] for row in rows if not row["is_fine"]}

    return run


def test_a_quiet_server_has_no_gap_and_is_not_changed(gaps, jouletrace, tmp_path):
    host = server(tmp_path, "intel_pstate")
    put(host, {f"{CPU_FOLDER}/intel_pstate/no_turbo": 1, f"{CPU_FOLDER}/smt/active": 0})
    put(host, {"/proc/loadavg": "0.02 0 0 1/99 7", "/proc/1/comm": "systemd"})
    before = contents(host)
    assert gaps(host) == {}
    doctor = "doctor", "--host-root", host.root
    assert "by equal limits of intel_pstate" in jouletrace(*doctor).stdout
    assert (
        "no interface 'eth9' here, only test0" in jouletrace(*doctor, "--interface", "eth9").stderr
    )
    assert contents(host) == before


def test_each_disturbance_comes_with_its_fix(gaps, tmp_path):
    host = server(tmp_path, "amd-pstate-epp")
    put(host, {f"{CPU_FOLDER}/cpufreq/boost": 1, f"{CPU_FOLDER}/smt/active": 1})
    put(host, {"/proc/7/comm": "irqbalance", "/proc/81/comm": "power-profiles-"})
    put(host, {"/proc/loadavg": "3.5 0 0 1/99 7", "/proc/sys/net/core/busy_read": 50})
    put(host, {"/proc/cpuinfo": "vendor_id\t: AuthenticAMD", "/run/jouletrace/journal.json": "[]"})
    assert gaps(host) == {
        "dvfs_ghz": f"echo passive > {CPU_FOLDER}/amd_pstate/status",
        "power_cap_w": None,
        "irqbalance": "systemctl stop irqbalance",
        "power-profiles-daemon": "systemctl stop power-profiles-daemon",
        "turbo": f"echo 0 > {CPU_FOLDER}/cpufreq/boost",
        "SMT": f"echo off > {CPU_FOLDER}/smt/control",
        "busy_read": "sysctl net.core.busy_read=0",
        "other work": "stop what `top` shows",
        "sweep": "jouletrace restore",
    }


def test_absent_knobs_point_to_a_module_or_a_kernel_argument(gaps, tmp_path):
    host = Host(tmp_path)
    put(host, {"/proc/cmdline": "ro idle=poll"})
    found = gaps(host)
    assert found["sleep_limit_us"] == "boot without idle=poll"
    assert found["power_cap_w"] == "modprobe intel_rapl_msr"
    assert found["dvfs_ghz"].startswith("modprobe acpi-cpufreq")


@pytest.mark.parametrize(
    ("flags", "fix"), [("fpu", "modprobe intel_rapl_msr"), ("fpu hypervisor", "")]
)
def test_a_virtual_machine_is_not_told_to_load_a_module_for_its_energy(tmp_path, flags, fix):
    put(host := Host(tmp_path), {"/proc/cpuinfo": f"flags\t: {flags}"})
    [energy] = (found for found in measuring_findings(host, None) if found.name == "energy")
    assert (energy.is_fine, energy.fix) == (False, fix)


@pytest.mark.parametrize(
    ("release", "libbpf", "module", "argument"),
    [
        ('ID=debian\nVERSION_ID="12"', "apt install libbpf1", "modprobe", "update-grub"),
        (
            'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="22.04"',
            "apt install libbpf0",
            "extra",
            "update-grub",
        ),
        (
            'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"',
            "apt install libbpf1",
            "extra",
            "update-grub",
        ),
        (
            'ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.4"',
            "dnf install libbpf",
            "modprobe",
            "grubby",
        ),
        ('ID="rocky"\nID_LIKE="rhel centos fedora"', "dnf install libbpf", "modprobe", "grubby"),
    ],
)
def test_advice_fits_the_distribution(tmp_path, monkeypatch, release, libbpf, module, argument):
    def absent():
        raise UserError("no libbpf")

    monkeypatch.setattr("jouletrace.collector.doctor.library", absent)
    need(Path("/sys/kernel/btf/vmlinux").exists(), "a kernel built with BTF")
    put(host := Host(tmp_path), {"/etc/os-release": release, "/proc/cmdline": "idle=poll"})
    fixes = {found.name: found.fix for found in examine(host, None)}
    assert fixes["traces"] == libbpf
    assert module in fixes["power_cap_w"] and argument in fixes["sleep_limit_us"]


def test_an_arm_server_is_told_of_no_x86_module(gaps, tmp_path):
    put(host := Host(tmp_path), {"/proc/cpuinfo": "CPU implementer\t: 0x41"})
    found = gaps(host)
    assert found["dvfs_ghz"].startswith("modprobe cppc_cpufreq") and not found["power_cap_w"]
