"""Stand-ins for hardware, written from the kernel's documentation and drivers."""

import errno
import os

from jouletrace.collector.host import CPU_FOLDER, Host, HostError
from jouletrace.collector.knobs import ethtool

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
    """Every file of sysfs but scaling_setspeed, which only the userspace governor heeds."""
    files = (path for path in host.path("/sys").rglob("*") if path.is_file())
    return {str(path): path.read_text() for path in files if path.name != "scaling_setspeed"}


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


def _error(number):
    return OSError(number, os.strerror(number))


class Kernel(Host):
    """A tree that also refuses, rounds and lags as sysfs does."""

    def __init__(self, root):
        super().__init__(root)
        self.refusals, self.ignored = {}, set()
        self.ceiling_khz = 10**9
        # How many more reads of a frequency limit give its old value.
        self.lag, self._stale = 0, {}

    def read(self, name):
        if self._stale.get(name):
            return self._stale[name].pop()
        return super().read(name)

    def write(self, name, value):
        folder, _, leaf = name.rpartition("/")

        def now(other):
            return Host.read(self, f"{folder}/{other}")

        if leaf in ("scaling_min_freq", "scaling_max_freq"):
            value = min(value, self.ceiling_khz)
            self._stale[name] = [now(leaf)] * self.lag
        if leaf.endswith("power_limit_uw"):
            value = (int(value) // 125_000 & 0x7FFF) * 125_000
        is_invalid = (
            (leaf == "scaling_min_freq" and value > int(now("scaling_max_freq")))
            or (leaf == "scaling_max_freq" and value < int(now("scaling_min_freq")))
            or (leaf == "scaling_setspeed" and now("scaling_governor") != "userspace")
            or (leaf == "scaling_governor" and value not in now("scaling_available_governors"))
        )
        if number := self.refusals.get(name, errno.EINVAL * is_invalid):
            raise HostError(f"write {value} to", name, _error(number))
        if name not in self.ignored:
            super().write(name, value)
        if value == "performance" and self.exists(f"{folder}/energy_performance_preference"):
            super().write(f"{folder}/energy_performance_preference", value)


class Nic:
    """Takes the place of the ethtool ioctl, with one driver's rules."""

    def __init__(self, monkeypatch, host, driver, **values):
        self.driver, self.host = driver, host
        self.values = dict.fromkeys(ethtool.FIELDS, 0)
        self.values |= {name.replace("_", "-"): value for name, value in values.items()}
        host.path(f"/sys/bus/pci/drivers/{driver}").mkdir(parents=True)
        host.path(f"{NET}/device").mkdir()
        host.path(f"{NET}/device/driver").symlink_to(host.path(f"/sys/bus/pci/drivers/{driver}"))
        monkeypatch.setattr(ethtool, "read_coalescing", lambda *_: dict(self.values))
        monkeypatch.setattr(ethtool, "write_coalescing", lambda _, __, values: self.set(values))

    def set(self, values):
        delay_us, old_us = values["rx-usecs"], self.values["rx-usecs"]
        has_flag = self.driver in ("i40e", "mlx5_core")
        if (values["adaptive-rx"] and not has_flag) or (self.driver == "virtio_net" and delay_us):
            raise _error(errno.EOPNOTSUPP)
        if self.driver == "i40e" and values["adaptive-rx"] and delay_us != old_us:
            raise _error(errno.EINVAL)
        if self.driver == "ixgbe" and (values["tx-usecs"] or delay_us > 1022):
            raise _error(errno.EINVAL)
        if self.driver == "e1000e" and delay_us > 10_000:
            raise _error(errno.EINVAL)
        if self.driver == "e1000e" and delay_us > 4:
            delay_us = 10**6 // (10**6 // delay_us & ~3)
        if self.driver == "ixgbe" and (1 < old_us <= 10) != (1 < delay_us <= 10):
            put(self.host, {f"{NET}/carrier": 0})
        self.values = values | {"rx-usecs": delay_us}
