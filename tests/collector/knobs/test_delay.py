"""The interrupt delay, against stand-ins for drivers."""

import errno
import re
from pathlib import Path

import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.knobs import ethtool, knobs_of, port, read_setting, to_hold
from jouletrace.collector.knobs.control import take_control
from jouletrace.collector.knobs.delay import Delay
from jouletrace.collector.knobs.knob import CoalescingWrite, FileWrite, KnobError
from rigs.machines import NET, Kernel, contents, current_setting, put, server
from rigs.nics import add_nic, stack
from tests.needs import need


@pytest.fixture
def host(tmp_path):
    return server(tmp_path, kind=Kernel)


# 100,000 packets a second on one queue.
PACKETS_PER_US = 0.1


def label(knob):
    return tuple(knob.current().get(name) for name in ("itr_mode", "itr_us", "itr_method"))


@pytest.mark.parametrize(
    ("driver", "values", "asked_us", "applied_us"),
    [
        ("ixgbe", {}, 51, 50),
        ("e1000e", {}, 3000, 3012),
        ("mlx5_core", {}, 400, 400),
        ("mlx5_core", {}, 0, 0),
        ("i40e", {}, 101, 100),
        ("ice", {}, 401, 400),
        ("bnxt_en", {"adaptive_rx": 1}, 400, 400),
    ],
)
def test_a_nic_goes_from_adaptive_to_the_delay_on_its_label_and_back(
    monkeypatch, host, driver, values, asked_us, applied_us
):
    nic, knob = add_nic(monkeypatch, host, driver, **values), Delay(host, "test0")
    before, found = nic.reported(), knob.snapshot()
    knob.check(asked_us)
    for _ in range(2):
        knob.apply("default", found)
        assert label(knob) == ("adaptive", None, "nic")
        knob.apply(asked_us, found)
        assert label(knob) == ("fixed", applied_us, "nic")
        assert nic.interrupt_us(PACKETS_PER_US) == applied_us
    knob.restore(found)
    assert nic.reported() == before


@pytest.mark.parametrize("driver", ["mlx5_core", "bnxt_en", "ice"])
def test_a_nic_found_fixed_is_restored_after_an_adaptive_trial(monkeypatch, host, driver):
    nic = add_nic(monkeypatch, host, driver, rx_usecs=70, tx_usecs=90, adaptive_rx=0, adaptive_tx=0)
    knob = Delay(host, "test0")
    before, found = nic.reported(), knob.snapshot()
    for level in (200, "adaptive"):
        knob.apply(level, found)
    assert nic.interrupt_us(PACKETS_PER_US) is None
    knob.restore(found)
    assert nic.reported() == before


def test_every_field_in_force_is_recorded_and_writes_can_be_listed(monkeypatch, host):
    nic, knob = add_nic(monkeypatch, host, "mlx5_core"), Delay(host, "test0")
    before, found = nic.reported(), knob.snapshot()
    assert knob.current()["coalescing"] == "adaptive-rx on adaptive-tx on"
    first, *files = knob.writes(400, found)
    assert first == CoalescingWrite(
        "test0",
        {"adaptive-rx": 0, "rx-usecs": 400, "rx-frames": 65535}
        | {"adaptive-tx": 0, "tx-usecs": 400, "tx-frames": 65535},
    )
    assert FileWrite(f"{NET}/gro_flush_timeout", 0) in files and nic.reported() == before
    knob.apply(400, found)
    assert (
        knob.current()["coalescing"] == "rx-usecs 400 rx-frames 65535 tx-usecs 400 tx-frames 65535"
    )


@pytest.mark.parametrize(("driver", "nic_us"), [("mlx5_core", 0), ("ice", 0), ("tg3", 20)])
def test_the_software_delay_stills_the_nics_own_where_it_can(monkeypatch, host, driver, nic_us):
    nic, knob = add_nic(monkeypatch, host, driver), Delay(host, "test0", "software")
    before, found = label(knob), knob.snapshot()
    knob.apply(200, found)
    assert label(knob) == ("fixed", 200, "software")
    assert nic.values["rx-usecs"] == nic_us and not nic.values["adaptive-rx"]
    knob.apply("default", found)
    assert label(knob) == before and before[2] == "nic"


def test_a_vlan_on_a_bridge_on_a_bond_is_delayed_at_its_hardware(monkeypatch, host):
    drivers = {"test0": "ice", "test1": "mlx5_core"}
    nics = [add_nic(monkeypatch, host, driver, name) for name, driver in drivers.items()]
    for names in (("tap0",), ("bond0", *drivers), ("br0", "bond0", "tap0"), ("br0.5", "br0")):
        stack(host, *names)
    before, knob = contents(host), Delay(host, "br0.5")
    assert knob.describe() == "rx-usecs of test0 and test1, under br0.5 (ice, mlx5_core)"
    found = knob.snapshot()
    knob.apply(400, found)
    assert [nic.interrupt_us(PACKETS_PER_US) for nic in nics] == [400, 400]
    assert label(knob) == ("fixed", 400, "nic")
    with pytest.raises(KnobError, match="took different delays"):
        knob.apply(401, found)
    knob.restore(found)
    assert knob.snapshot() == found and contents(host) == before


def test_a_bridge_with_no_ports_is_refused(host):
    put(host, {f"{NET}/bridge/stp_state": 0})
    with pytest.raises(KnobError, match="test0 has no ports"):
        Delay(host, "test0").check(50)


def test_a_journal_of_the_first_release_restores(monkeypatch, host):
    nic = add_nic(monkeypatch, host, "bnxt_en", adaptive_rx=1)
    found = {"nic": nic.reported(), "software": {"gro_flush_timeout": 7, "napi_defer_hard_irqs": 0}}
    nic.values |= {"adaptive-rx": 0, "rx-usecs": 400}
    Delay(host, "test0").restore(found)
    assert nic.reported() == found["nic"] and host.read(f"{NET}/gro_flush_timeout") == "7"


def test_frames_and_the_transmit_delay_hold_for_their_trial_alone(monkeypatch, host):
    nic, names = add_nic(monkeypatch, host, "mlx5_core"), ["itr_us", "rx_frames", "tx_delay_us"]
    before, knobs = nic.reported(), knobs_of(host, "test0", names=names)
    trials = [
        ({"itr_us": 400.0, "rx_frames": 8.0}, (8, 400), 80),
        ({"itr_us": 400.0, "tx_delay_us": 30.0}, (65535, 30), 30),
        ({"tx_delay_us": 30.0}, (None, 30), None),
        ({"itr_us": 400.0}, (65535, 400), 400),
        ({}, (None, None), None),
    ]
    with take_control(host, to_hold(knobs, names), print) as control:
        for setting, values, interrupt_us in trials:
            control.set(setting)
            run = read_setting(knobs, names)
            assert (run.get("knob_rx_frames"), run.get("knob_tx_delay_us")) == values
            assert nic.interrupt_us(PACKETS_PER_US) == interrupt_us
    with take_control(host, to_hold(knobs, ["tx_delay_us"]), print) as control:
        control.set({"tx_delay_us": 30.0})
    assert nic.reported() == before


@pytest.mark.parametrize(
    ("driver", "name", "grid", "cause"),
    [
        ("ice", "rx_frames", {"itr_us": [50.0]}, "ice has no rx-frames"),
        ("bnxt_en", "rx_frames", {"itr_us": [50.0]}, "at most 64 frames"),
        ("mlx5_core", "rx_frames", {}, "only beside a fixed delay"),
        ("ixgbe", "tx_delay_us", {}, "one delay for both ways"),
        ("ice", "defer_hard_irqs", {"itr_us": [50.0]}, "only beside a software delay"),
        ("ice", "irq_suspend_us", {}, "needs Linux 6.13"),
    ],
)
def test_a_knob_that_would_do_nothing_is_refused(monkeypatch, host, driver, name, grid, cause):
    add_nic(monkeypatch, host, driver)
    with pytest.raises(KnobError, match=cause):
        knobs_of(host, "test0", names=[name])[name].check(100.0, grid)


@pytest.mark.parametrize(
    ("driver", "mode"), [("ixgbe", "adaptive"), ("i40e", "adaptive"), ("tg3", "fixed")]
)
def test_the_default_is_the_drivers_own_even_if_a_delay_was_left_set(
    monkeypatch, host, driver, mode
):
    add_nic(monkeypatch, host, driver, rx_usecs=20)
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
        ("mlx5_core", 5000, "at most 4095"),
        ("i40e", 2.5, "whole microseconds"),
    ],
)
def test_a_number_that_the_driver_would_misread_is_refused(monkeypatch, host, driver, level, cause):
    add_nic(monkeypatch, host, driver)
    with pytest.raises(KnobError, match=cause):
        Delay(host, "test0").check(level)


def test_a_refusal_names_the_value_and_the_interface(monkeypatch, host):
    add_nic(monkeypatch, host, "e1000e", rx_usecs=3)
    knob = Delay(host, "test0")
    with pytest.raises(KnobError, match="rx-usecs 20000 on test0: Invalid argument"):
        knob.apply(20000, knob.snapshot())


def test_a_reset_nic_is_waited_for(monkeypatch, host):
    add_nic(monkeypatch, host, "ixgbe", rx_usecs=1)
    knob, naps = Delay(host, "test0"), []

    def nap(seconds):
        naps.append(seconds)
        put(host, {f"{NET}/carrier": int(len(naps) == 3)})

    monkeypatch.setattr("time.sleep", nap)
    found = knob.snapshot()
    knob.apply(4, found)
    assert len(naps) == 3
    monkeypatch.setattr(port, "_LINK_LIMIT_S", 0)
    with pytest.raises(KnobError, match="link of test0 is still down"):
        knob.apply(50, found)


def test_the_software_delay_serves_a_nic_that_only_reports_coalescing(monkeypatch, host):
    add_nic(monkeypatch, host, "virtio_net", rx_frames=1)
    knob = Delay(host, "test0")
    found = knob.snapshot()
    with pytest.raises(KnobError, match="not supported"):
        Delay(host, "test0", "nic").apply(200, found)
    knob.apply(200, found)
    assert label(knob) == ("fixed", 200, "software")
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
    assert current_setting(host) == {
        "itr_mode": "fixed",
        "itr_us": 0,
        "itr_method": "software",
        "dvfs_mode": "governor",
        "governor": "ondemand",
        "power_cap_w": 135,
    }
    put(host, {f"{NET}/gro_flush_timeout": "garbled"})
    assert "itr_mode" not in current_setting(host)
    assert current_setting(Host(tmp_path / "empty")) == {}
