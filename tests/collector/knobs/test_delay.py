"""The interrupt delay, against stand-ins for drivers."""

import errno
import re
from pathlib import Path

import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.knobs import current_setting, delay, ethtool
from jouletrace.collector.knobs.delay import Delay
from jouletrace.collector.knobs.knob import KnobError
from rigs.machines import NET, Kernel, Nic, put, server
from tests.needs import need


@pytest.fixture
def host(tmp_path):
    return server(tmp_path, kind=Kernel)


@pytest.mark.parametrize(
    ("driver", "values", "asked_us", "applied_us"),
    [
        ("ixgbe", {"rx_usecs": 1, "tx_frames_irq": 256}, 51, 50),
        ("e1000e", {"rx_usecs": 3}, 3000, 3012),
        ("mlx5_core", {"rx_usecs": 8, "rx_frames": 128, "adaptive_rx": 1, "adaptive_tx": 1}, 1, 1),
        ("i40e", {"rx_usecs": 50, "tx_usecs": 50, "adaptive_rx": 1}, 100, 100),
    ],
)
def test_a_nic_goes_from_adaptive_to_fixed_and_back(
    monkeypatch, host, driver, values, asked_us, applied_us
):
    nic, knob = Nic(monkeypatch, host, driver, **values), Delay(host, "test0")
    before, found = dict(nic.values), knob.snapshot()
    assert knob.current()["itr_mode"] == "adaptive"
    knob.check(asked_us)
    knob.apply(asked_us, found)
    assert knob.current() == {"itr_mode": "fixed", "itr_us": applied_us, "itr_method": "nic"}
    assert {n for n in before if before[n] != nic.values[n]} <= {"rx-usecs", "adaptive-rx"}
    knob.restore(found)
    assert nic.values == before


@pytest.mark.parametrize(
    ("driver", "mode"), [("ixgbe", "adaptive"), ("i40e", "adaptive"), ("tg3", "fixed")]
)
def test_the_default_is_the_drivers_own_even_if_a_delay_was_left_set(
    monkeypatch, host, driver, mode
):
    Nic(monkeypatch, host, driver, rx_usecs=20)
    knob = Delay(host, "test0")
    found = knob.snapshot()
    knob.apply(100, found)
    knob.apply("default", found)
    assert knob.current()["itr_mode"] == mode
    assert knob.current().get("itr_us") == (20 if mode == "fixed" else None)


@pytest.mark.parametrize(
    ("driver", "level", "cause"),
    [
        ("ixgbe", 1, "use 0, or 2 and more"),
        ("e1000e", 4, "use 0, or 10 and more"),
        ("ixgbe", 1024, "at most 1022"),
        ("i40e", 2.5, "whole microseconds"),
    ],
)
def test_a_number_that_the_driver_would_misread_is_refused(monkeypatch, host, driver, level, cause):
    Nic(monkeypatch, host, driver)
    with pytest.raises(KnobError, match=cause):
        Delay(host, "test0").check(level)


def test_a_refusal_names_the_value_and_the_interface(monkeypatch, host):
    Nic(monkeypatch, host, "e1000e", rx_usecs=3)
    knob = Delay(host, "test0")
    with pytest.raises(KnobError, match="rx-usecs 20000 on test0: Invalid argument"):
        knob.apply(20000, knob.snapshot())


def test_a_reset_nic_is_waited_for(monkeypatch, host):
    Nic(monkeypatch, host, "ixgbe", rx_usecs=1)
    knob, naps = Delay(host, "test0"), []

    def nap(seconds):
        naps.append(seconds)
        put(host, {f"{NET}/carrier": int(len(naps) == 3)})

    monkeypatch.setattr("time.sleep", nap)
    found = knob.snapshot()
    knob.apply(4, found)
    assert len(naps) == 3
    monkeypatch.setattr(delay, "_LINK_LIMIT_S", 0)
    with pytest.raises(KnobError, match="link of test0 is still down"):
        knob.apply(50, found)


def test_the_software_delay_serves_a_nic_that_only_reports_coalescing(monkeypatch, host):
    Nic(monkeypatch, host, "virtio_net", rx_frames=1)
    knob = Delay(host, "test0")
    found = knob.snapshot()
    with pytest.raises(KnobError, match="not supported"):
        Delay(host, "test0", "nic").apply(200, found)
    knob.apply(200, found)
    assert knob.current() == {"itr_mode": "fixed", "itr_us": 200, "itr_method": "software"}
    assert host.read(f"{NET}/gro_flush_timeout") == "200000"
    knob.restore(found)
    assert knob.snapshot() == found


def test_a_write_that_does_not_stick_is_an_error(host):
    host.ignored.add(f"{NET}/gro_flush_timeout")
    knob = Delay(host, "test0")
    with pytest.raises(KnobError, match=r"Wrote 50000 to .*gro_flush_timeout, but it reads 0"):
        knob.apply(50, knob.snapshot())


def test_a_stand_in_interface_never_reaches_the_kernel(monkeypatch, host):
    monkeypatch.setattr("fcntl.ioctl", lambda *_: pytest.fail("the ioctl was made"))
    with pytest.raises(OSError, match=rf"Errno {errno.EOPNOTSUPP}"):
        ethtool.read_coalescing(host, "test0")


def test_the_fields_are_those_of_the_kernels_header():
    header = Path("/usr/include/linux/ethtool.h")
    need(header.exists(), "the kernel's headers: apt install linux-libc-dev")
    struct = re.search(r"struct ethtool_coalesce \{(.*?)\}", header.read_text(), re.DOTALL)
    names = re.findall(r"__u32\s+(\w+);", struct[1])[1:]
    short = [re.sub(r"_?(max_)?coalesced?|^use_|^rate_", "", name) for name in names]
    assert tuple(name.replace("_", "-") for name in short) == ethtool.FIELDS


def test_the_current_setting_leaves_out_what_is_unknown(host, tmp_path):
    assert current_setting(host, "test0") == {
        "itr_mode": "fixed",
        "itr_us": 0,
        "dvfs_mode": "governor",
        "power_cap_w": 135,
    }
    put(host, {f"{NET}/gro_flush_timeout": "garbled"})
    assert "itr_mode" not in current_setting(host, "test0")
    assert current_setting(Host(tmp_path / "empty"), "test0") == {}
