"""RAPL, on trees that stand in for sysfs."""

import errno
from pathlib import Path

import pytest

from jouletrace.collector.energy import Powercap, energy_events
from jouletrace.collector.host import Host
from jouletrace.models.errors import UserError
from rigs.machines import AMD_RANGE_UJ, INTEL_RANGE_UJ, add_zone, write_files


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
    counter, read_text = add_zone(tmp_path, "0", "package-0", 1), Path.read_text

    def refuse(path, **options):
        if path == counter:
            raise PermissionError(errno.EACCES, "Permission denied")
        return read_text(path, **options)

    monkeypatch.setattr(Path, "read_text", refuse)
    with pytest.raises(UserError, match="energy_uj: Permission denied"):
        Powercap(Host(tmp_path))


@pytest.mark.parametrize(("mask", "leaders"), [("0,2", {0: 0, 1: 2}), ("0-3", None), ("0", None)])
def test_perf_is_used_only_with_one_event_per_package(tmp_path, mask, leaders):
    topology = "sys/devices/system/cpu/cpu{}/topology/physical_package_id"
    write_files(tmp_path, {topology.format(cpu): cpu // 2 for cpu in range(4)})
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
