"""Stand-ins for hardware, written from the kernel's documentation and drivers."""

import errno
import gzip
import os
import re

from jouletrace.collector.host import CPU_FOLDER, Host, HostError
from jouletrace.collector.knobs import knobs_of, read_setting

INTEL_RANGE_UJ = 262_143_328_850
AMD_RANGE_UJ = 65_532_610_987
POLICY = f"{CPU_FOLDER}/cpufreq/policy"
ZONE = "/sys/class/powercap/intel-rapl"
NET = "/sys/class/net/test0"
GENERIC = "conservative ondemand userspace powersave performance schedutil"
# The governors on offer, and the one in use.
DRIVERS = {
    "acpi-cpufreq": (GENERIC, "ondemand"),
    "intel_cpufreq": (GENERIC, "schedutil"),
    "intel_pstate": ("performance powersave", "powersave"),
    "amd-pstate": (GENERIC, "schedutil"),
    "amd-pstate-epp": ("performance powersave", "powersave"),
}
_LIMITS = ("scaling_min_freq", "scaling_max_freq")
_TURBO = _NO_TURBO, _BOOST = f"{CPU_FOLDER}/intel_pstate/no_turbo", f"{CPU_FOLDER}/cpufreq/boost"
_PREFERENCE = "energy_performance_preference"
_PREFERENCE_NAMES = {"0": "performance", "128": "balance_performance", "255": "power"}


def write_files(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")


def add_zone(root, number, name, energy_uj, range_uj=INTEL_RANGE_UJ, kind="intel-rapl"):
    """Add a RAPL zone to the powercap tree, and return its counter's file."""
    folder = root / f"sys/class/powercap/{kind}:{number}"
    write_files(folder, {"name": name, "energy_uj": energy_uj, "max_energy_range_uj": range_uj})
    return folder / "energy_uj"


def add_hwmon(root, number, files):
    write_files(root / f"sys/class/hwmon/hwmon{number}", files)


def put(host, files):
    write_files(host.root, {name.lstrip("/"): value for name, value in files.items()})


def contents(host):
    """Every file of sysfs and sysctl but scaling_setspeed, which only one governor heeds."""
    paths = (path for top in ("/sys", "/proc/sys") for path in host.path(top).rglob("*"))
    files = (path for path in paths if path.is_file())
    return {str(path): path.read_text() for path in files if path.name != "scaling_setspeed"}


def current_setting(host):
    """The knob fields that a run on a `server` would have now."""
    return read_setting(knobs_of(host, "test0"))


def _policy(cpu, driver):
    offered, governor = DRIVERS[driver]
    files = {
        "affected_cpus": cpu,
        "scaling_driver": driver,
        "scaling_available_governors": offered,
        "scaling_governor": governor,
        "scaling_setspeed": "<unsupported>",
        **dict.fromkeys(("cpuinfo_min_freq", "scaling_min_freq"), 1200000),
        **dict.fromkeys(("cpuinfo_max_freq", "scaling_max_freq"), 2901000),
    }
    if driver == "acpi-cpufreq":
        files["scaling_available_frequencies"] = "2901000 2900000 2400000 1800000 1200000 "
    if offered != GENERIC:
        files["energy_performance_preference"] = "balance_power"
    return {f"{POLICY}{cpu}/{name}": value for name, value in files.items()}


def _zone(path, name, has_limits):
    files = {"name": name, "enabled": int(has_limits), "energy_uj": 5}
    files["max_energy_range_uj"] = INTEL_RANGE_UJ
    for index, term in enumerate(("long_term", "short_term") if has_limits else ()):
        files[f"constraint_{index}_name"] = term
        files[f"constraint_{index}_power_limit_uw"] = (135000000, 162000000)[index]
    return {f"{path}/{name}": value for name, value in files.items()}


def server(root, driver="acpi-cpufreq", kind=Host):
    """Two packages of one CPU each, and an interface with no coalescing."""
    host = kind(root)
    put(host, {f"{CPU_FOLDER}/online": "0-1", "/proc/sys/kernel/random/boot_id": "first-boot"})
    put(host, {f"{NET}/gro_flush_timeout": 0, f"{NET}/napi_defer_hard_irqs": 0})
    put(host, {f"{NET}/address": "02:00:00:00:00:01", f"{NET}/carrier": 1, f"{NET}/ifindex": 2})
    for cpu in (0, 1):
        put(
            host,
            _policy(cpu, driver) | {f"{CPU_FOLDER}/cpu{cpu}/topology/physical_package_id": cpu},
        )
        put(host, _zone(f"{ZONE}:{cpu}", f"package-{cpu}", not driver.startswith("amd")))
        put(host, _zone(f"{ZONE}:{cpu}:0", "dram", not driver.startswith("amd")))
        for index, (name, us) in enumerate({"POLL": 0, "C1": 2, "C1E": 10, "C6": 133}.items()):
            state = f"{CPU_FOLDER}/cpu{cpu}/cpuidle/state{index}"
            put(host, {f"{state}/name": name, f"{state}/latency": us, f"{state}/disable": 0})
    return host


def recorded(root, folder, every=15):
    """A real machine's processor, as Intel's pepc recorded it, and an interface as in `server`.

    Its CPUs are of one or two kinds, so by default it keeps only some from each part of the range.
    """
    host = Kernel(root)
    lines = gzip.decompress((folder / "sysfs.txt.gz").read_bytes()).decode().splitlines()
    files = dict(line.split("|", 2)[1:] for line in lines if not line.startswith("#"))
    # Most of the files are statistics, or seen twice through links.
    unused = re.compile(
        r"acpi_cppc|/power/|cpu\d+/cpufreq|residency|default_status|_(cur|avg)_freq"
    )
    for name, text in files.items():
        cpu = re.search(r"/(?:cpu|policy)(\d+)/", name)
        if not unused.search(name) and (not cpu or int(cpu[1]) % every == 0):
            put(host, {name: text})
    cpuinfo = gzip.decompress((folder / "cpuinfo.gz").read_bytes()).decode()
    put(host, {"/proc/cpuinfo": cpuinfo, f"{NET}/ifindex": 2})
    put(host, {f"{NET}/gro_flush_timeout": 0, f"{NET}/napi_defer_hard_irqs": 0})
    return host


class Kernel(Host):
    """A tree that also refuses, rounds and lags as sysfs does in Linux 6.12.

    A frequency limit is a request, which the kernel clamps to a ceiling and applies a little later.
    """

    def __init__(self, root):
        super().__init__(root)
        self.refusals, self.ignored = {}, set()
        # The firmware's own limit.
        self.ceiling_khz = 10**9
        # How many more reads of a frequency limit give its old value.
        self.lag, self._stale = 0, {}
        self._requests, self._turbo_khz, self._saved_preferences = {}, {}, {}

    def read(self, name):
        if self._stale.get(name):
            return self._stale[name].pop()
        return super().read(name)

    def write(self, name, value):
        folder, _, leaf = name.rpartition("/")
        if number := self.refusals.get(name) or self._refusal(folder, leaf, str(value)):
            raise HostError(f"write {value} to", name, OSError(number, os.strerror(number)))
        if name in self.ignored:
            return
        if leaf in _LIMITS:
            self._stale[name] = [self._now(name)] * self.lag
            self._requests_of(folder)[leaf] = int(value)
            self._refresh(folder)
            return
        if leaf == "scaling_governor":
            self._change_governor(folder, value)
        elif leaf.endswith("power_limit_uw"):
            value = (int(value) // 125_000 & 0x7FFF) * 125_000
        elif leaf.endswith("_freq_khz"):
            value = int(value) // 100_000 * 100_000
        elif leaf == _PREFERENCE:
            value = _PREFERENCE_NAMES.get(str(value), value)
        policies = self.glob(f"{CPU_FOLDER}/cpufreq", "policy*") if name in _TURBO else []
        for policy in policies:
            self._requests_of(policy)
        super().write(name, value)
        for policy in policies:
            if self.exists(f"{policy}/boost"):
                super().write(f"{policy}/boost", value)
            self._refresh(policy)

    def _now(self, name):
        return super().read(name) if self.exists(name) else ""

    def _is_active(self, policy):
        return "userspace" not in self._now(f"{policy}/scaling_available_governors")

    def _refusal(self, folder, leaf, text):
        governor = self._now(f"{folder}/scaling_governor")
        if leaf == _PREFERENCE:
            if text.isdigit() and self._now(f"{folder}/scaling_driver").startswith("amd"):
                return errno.EINVAL
            is_dictated = governor == "performance" and self._is_active(folder)
            return errno.EBUSY if is_dictated and text not in ("performance", "0") else 0
        offers = {"scaling_governor": "scaling_available", "current_governor": "available"}
        is_invalid = (
            (leaf == "scaling_setspeed" and governor != "userspace")
            or (leaf in offers and text not in self._now(f"{folder}/{offers[leaf]}_governors"))
            or (leaf == "boost" and "policy" in folder and self._now(_BOOST) == "0")
        )
        return errno.EINVAL if is_invalid else 0

    def _change_governor(self, policy, governor):
        """cpufreq_set_policy applies the limits at once. intel_pstate_hwp_set swaps the EPP."""
        for leaf in _LIMITS:
            self._stale.pop(f"{policy}/{leaf}", None)
        path, old = f"{policy}/{_PREFERENCE}", self._now(f"{policy}/scaling_governor")
        if not self.exists(path) or not self._is_active(policy) or governor == old:
            return
        if governor == "performance":
            self._saved_preferences[policy] = self._now(path)
            super().write(path, "performance")
        elif self._now(f"{policy}/scaling_driver") == "intel_pstate":
            super().write(path, self._saved_preferences.get(policy, "balance_performance"))

    def _requests_of(self, policy):
        """A maximum that is first seen at its ceiling is taken to have no request behind it."""
        if policy not in self._requests:
            self._turbo_khz[policy] = int(self._now(f"{policy}/cpuinfo_max_freq"))
            low, high = (int(self._now(f"{policy}/{leaf}")) for leaf in _LIMITS)
            high = 2**31 - 1 if high == self._steps_khz(policy)[-1] else high
            self._requests[policy] = dict(zip(_LIMITS, (low, high), strict=True))
        return self._requests[policy]

    def _steps_khz(self, policy):
        """A driver's table, or else the two ends of its range. acpi-cpufreq's ignores turbo."""
        if table := self._now(f"{policy}/scaling_available_frequencies"):
            return sorted(map(int, table.split()))
        top_khz = self._turbo_khz[policy]
        if self._now(_NO_TURBO) == "1" or self._now(_BOOST) == "0":
            # Where the driver does not show its base frequency, any lower one serves.
            top_khz = int(self._now(f"{policy}/base_frequency") or top_khz * 3 // 4)
        super().write(f"{policy}/cpuinfo_max_freq", top_khz)
        return [int(self._now(f"{policy}/cpuinfo_min_freq")), top_khz]

    def _refresh(self, policy):
        steps = self._steps_khz(policy)
        low, high = (max(khz, steps[0]) for khz in self._requests[policy].values())
        high = min(high, steps[-1], self.ceiling_khz)
        if self.exists(f"{policy}/scaling_available_frequencies"):
            high = max(khz for khz in steps if khz <= high)
            low = min((khz for khz in steps if khz >= low), default=high)
        for leaf, khz in zip(_LIMITS, (min(low, high), high), strict=True):
            super().write(f"{policy}/{leaf}", khz)
