"""RAPL, on trees that stand in for sysfs."""

import errno
from pathlib import Path

import numpy as np
import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.machine import describe
from jouletrace.collector.meters.rapl import Powercap, energy_events
from jouletrace.collector.tracing.encoding import encode
from jouletrace.collector.tracing.records import HEADER_BYTES, STREAMS
from jouletrace.collector.tracing.spool import Spool
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from rigs.machines import AMD_RANGE_UJ, INTEL_RANGE_UJ, add_zone, write_files

TOPOLOGY = "sys/devices/system/cpu/cpu{}/topology/physical_package_id"


@pytest.mark.parametrize("range_uj", [INTEL_RANGE_UJ, AMD_RANGE_UJ])
def test_three_wraps_sum_exactly_and_only_packages_count(tmp_path, range_uj):
    counters = [
        add_zone(tmp_path, "0", "package-0", 7, range_uj),
        add_zone(tmp_path, "0:0", "core", 7, range_uj),
        add_zone(tmp_path, "0", "package-0", 7, range_uj, kind="intel-rapl-mmio"),
        add_zone(tmp_path, "1", "psys", 7, range_uj),
    ]
    powercap, step_uj = Powercap(Host(tmp_path)), range_uj * 2 // 5
    for step in range(1, 9):
        for counter in counters:
            counter.write_text(f"{(7 + step * step_uj) % range_uj}\n")
        totals_uj = powercap.totals_uj()
    assert totals_uj == {0: 8 * step_uj}


def test_dies_add_up_and_a_failed_reading_is_no_zero(tmp_path):
    dies = [add_zone(tmp_path, str(die), f"package-1-die-{die}", 100) for die in (0, 1)]
    powercap = Powercap(Host(tmp_path))
    dies[0].write_text("150\n")
    dies[1].write_text("")
    assert powercap.totals_uj() == {}
    dies[1].write_text("130\n")
    assert powercap.totals_uj() == {1: 80}


def test_an_absent_counter_is_told_from_a_forbidden_one(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="no RAPL package zone"):
        Powercap(Host(tmp_path))
    counter = add_zone(tmp_path, "0", "package-0", 1)

    def refuse(path, *mode, **options):
        if Path(path) == counter:
            raise PermissionError(errno.EACCES, "Permission denied")
        return open(path, *mode, **options)

    # The tests may run as root, whom no file's mode stops.
    monkeypatch.setattr("jouletrace.collector.host.open", refuse, raising=False)
    with pytest.raises(UserError, match="energy_uj: Permission denied"):
        Powercap(Host(tmp_path))


@pytest.mark.parametrize(("mask", "leaders"), [("0,2", {0: 0, 1: 2}), ("0-3", None), ("0", None)])
def test_perf_is_used_only_with_one_event_per_package(tmp_path, mask, leaders):
    write_files(tmp_path, {TOPOLOGY.format(cpu): cpu // 2 for cpu in range(4)})
    events = {
        "events/energy-pkg": "event=0x02",
        "events/energy-pkg.scale": "2.3283064365386962890625e-10",
    }
    write_files(
        tmp_path / "sys/bus/event_source/devices/power", {"type": 23, "cpumask": mask} | events
    )
    found = energy_events(Host(tmp_path), [0, 1, 2, 3])
    assert (found and found.cpu_of_package) == leaders
    assert not found or (found.event.config, found.joules_per_count) == (2, 2**-32)


@pytest.mark.parametrize(("vendor", "counted"), [("AuthenticAMD", 1), ("GenuineIntel", 8)])
def test_amds_dies_show_one_counter_and_intels_each_their_own(tmp_path, vendor, counted):
    write_files(tmp_path, {"proc/cpuinfo": f"vendor_id\t: {vendor}"})
    dies = [add_zone(tmp_path, n, f"package-{n // 8}-die-{n}", 0) for n in range(16)]
    powercap = Powercap(Host(tmp_path))
    for die in dies:
        die.write_text("1000\n")
    assert powercap.totals_uj() == {0: 1000 * counted, 1: 1000 * counted}


def recorded(tmp_path, readings_uj, range_uj=INTEL_RANGE_UJ, window=None):
    """The run of a recording in which package 1 reads so every 100 ms, and package 0 draws 50 W."""
    sound = add_zone(tmp_path, "0", "package-0", 0)
    counter = add_zone(tmp_path, "1", "package-1", readings_uj[0], range_uj)
    powercap, spool = Powercap(Host(tmp_path)), Spool.create(tmp_path / "spool")
    record = STREAMS["energy"]
    for step, reading_uj in enumerate(readings_uj):
        sound.write_text(f"{step * 5_000_000}\n")
        counter.write_text(f"{reading_uj}\n")
        head = record.itemsize - HEADER_BYTES, 0, step * 10**8
        rows = [(*head, uj, package, 0) for package, uj in powercap.totals_uj().items()]
        spool.append("energy", memoryview(np.array(rows, record).tobytes()))
    write_files(tmp_path, {TOPOLOGY.format(cpu): cpu for cpu in (0, 1)})
    machine = describe(Host(tmp_path), Interface.find("lo"), [0, 1])
    facts = {"about": {}, "machine": machine, "notes": [], "started": "", "origin_ns": 0}
    spool.describe("start", facts | {"energy_unit_j": 1e-6})
    lost = {"events": 0, "markers": 0}
    spool.describe("end", {"end_ns": step * 10**8, "counted": {}, "lost": lost})
    try:
        return encode(Store(tmp_path / "store"), spool, window)
    finally:
        spool.close()


RISING = [10**9 + step * 3_000_000 for step in range(21)]


@pytest.mark.parametrize(
    ("readings_uj", "range_uj", "fault"),
    [
        (RISING, INTEL_RANGE_UJ, None),
        (RISING, 0, None),
        ([(uj - RISING[9]) % AMD_RANGE_UJ for uj in RISING], AMD_RANGE_UJ, None),
        ([*RISING[:9], "", *RISING[10:]], INTEL_RANGE_UJ, None),
        ([*RISING[:9], RISING[8] - 61, *RISING[10:]], INTEL_RANGE_UJ, "stepped back"),
        ([*RISING[:9], RISING[8] - 61, *RISING[10:]], 0, "stepped back"),
        ([*RISING[:9], *range(0, 12_000_000, 1_000_000)], INTEL_RANGE_UJ, "was reset"),
        # So near the top of its range, a reset looks most like a wrap.
        ([AMD_RANGE_UJ - 10**9, *range(20)], AMD_RANGE_UJ, "was reset"),
        ([7] * 21, INTEL_RANGE_UJ, "stood still for 2 s"),
        ([*RISING[:5], *[RISING[4]] * 12, *RISING[17:]], INTEL_RANGE_UJ, "stood still for 1.2 s"),
        ([*RISING[:11], *[""] * 10], INTEL_RANGE_UJ, "could be read for only 1 s"),
    ],
)
def test_a_package_that_misbehaves_gives_a_note_and_no_number(
    tmp_path, readings_uj, range_uj, fault
):
    run = recorded(tmp_path, readings_uj, range_uj)
    if fault:
        assert [name for name in run if "energy" in name or "power" in name] == []
        assert run["status"] == "suspect"
        assert "no energy: package 1's counter" in run["notes"] and fault in run["notes"]
    else:
        assert (run["energy_j"], run["status"]) == (pytest.approx(100 + 60), "ok")


@pytest.mark.parametrize(("readable", "window"), [(1, None), (4, (450_000_000, 1_950_000_000))])
def test_a_package_with_no_reading_in_the_run_does_not_halve_the_energy(tmp_path, readable, window):
    run = recorded(tmp_path, [*RISING[:readable], *[""] * (21 - readable)], window=window)
    assert (run.get("energy_j"), run["status"]) == (None, "suspect")
    assert "no energy: only 1 of the 2 packages" in run["notes"]


def test_the_steady_part_has_its_own_energy_and_no_fault_from_before_it(tmp_path):
    run = recorded(tmp_path, [10**10, *RISING[1:]], window=(450_000_000, 1_950_000_000))
    assert (run["time_s"], run["status"]) == (1.5, "ok")
    assert (run["energy_j"], run["energy_span_s"]) == pytest.approx(((50 + 30) * 1.5, 1.5))
