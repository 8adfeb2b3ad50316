"""Meters beside a recording: hwmon on trees from the drivers' source, and real commands."""

import json
import re
import shutil
import threading
import time
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.meters.choosing import MeterSpec, own_meters
from jouletrace.collector.meters.findings import meter_findings
from jouletrace.collector.meters.metering import Metering
from jouletrace.loaders.formats.power_logs.printed import printed_watts
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.resources import ROOT
from jouletrace.models.errors import UserError
from jouletrace.models.outside_meters import from_counters, from_watts
from rigs.machines import add_hwmon, add_zone, write_files
from tests.needs import need

DCMI = """
    Instantaneous power reading:                   212 Watts
    Minimum during sampling period:                  6 Watts
    Maximum during sampling period:                304 Watts
    Average power reading over sample period:      198 Watts
    IPMI timestamp:                           Thu Feb 15 08:36:01 2024
    Sampling period:                          00000001 Seconds.
    Power reading state is:                   activated

"""
FREEIPMI = """Current Power                        : 212 Watts
Minimum Power over sampling duration : 48 watts
Power Measurement                    : Active
"""
REDFISH = {
    "@odata.type": "#Power.v1_7_1.Power",
    "PowerControl": [
        {"PowerConsumedWatts": 344, "PowerCapacityWatts": 800},
        {"Name": "CPU Sub-system Power", "PowerConsumedWatts": 90},
    ],
    "PowerSupplies": [{"LastPowerOutputWatts": 325}],
}
MANUAL = {
    name: table
    for block in re.findall(r"```toml\n(.*?)```", (ROOT / "docs/meters.md").read_text(), re.S)
    for name, table in tomllib.loads(block)["meters"].items()
}


def read(meter):
    return meter.read(threading.Event())


@pytest.mark.parametrize(
    "text",
    [
        *("212\n", " 212.0 W\r\n", "2.12e2", DCMI, FREEIPMI),
        "Pwr Consumption  | 212 Watts         | ok\nFan1 | 4200 RPM | ok",
        '{"PowerWatts": {"Reading": 212}, "EnergykWh": {"Reading": 9}}',
        '{"Reading": 212, "ReadingUnits": "W"}',
    ],
)
def test_the_forms_of_a_reading(text):
    assert printed_watts(text) == 212


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "printed nothing"),
        ("0", "not measuring"),
        ("1e999", "not measuring"),
        *((text, "not one number") for text in ("-5", "nan", "1,200", "120\n130", "0.2 kW")),
        ("Error 503: try again in 30 s", "not one number"),
        ('{"Reading": 12, "ReadingUnits": "V"}', "not one number"),
        ('{"PowerControl": [{"PowerConsumedWatts": null}]}', "not one number"),
        (DCMI.replace(" activated", " deactivated"), "switched off"),
        ("PS1 | 100 Watts | ok\nPS2 | 110 Watts | ok", "2 readings"),
    ],
)
def test_what_is_no_reading_is_refused(text, cause):
    with pytest.raises(FormatError, match=cause):
        printed_watts(text)


def test_the_manuals_ipmi_example(tmp_path, monkeypatch):
    write_files(tmp_path, {"dcmi power reading": DCMI, "ipmitool": '#!/bin/sh\n/bin/cat "$*"'})
    (tmp_path / "ipmitool").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert read(MeterSpec(**MANUAL["wall"]).meter("wall", Host(), tmp_path)) == [212]


def test_the_manuals_redfish_example(tmp_path, monkeypatch):
    need(shutil.which("curl"), "curl: apt install curl")

    class Controller(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = self.path, self.headers["Authorization"]
            self.send_response(
                200 if asked == ("/redfish/v1/Chassis/1/Power", "Basic YTpi") else 401
            )
            self.end_headers()
            self.wfile.write(json.dumps(REDFISH).encode())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Controller) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        *words, address = MANUAL["bmc"]["command"]
        local = f"http://127.0.0.1:{server.server_port}/{address.split('/', 3)[3]}"
        meter = MeterSpec(command=[*words, local]).meter("bmc", Host(), tmp_path)
        try:
            (tmp_path / "bmc.netrc").write_text("machine 127.0.0.1 login a password b\n")
            assert read(meter) == [344]
            (tmp_path / "bmc.netrc").write_text("machine 127.0.0.1 login a password c\n")
            with pytest.raises(UserError, match=r"curl exited with status 22.*401"):
                meter.check()
        finally:
            server.shutdown()


def grace(label, microwatts):
    files = {"name": "power_meter", "power1_oem_info": label, "power1_average": microwatts}
    return {
        f"device/{name}": value
        for name, value in (files | {"power1_average_interval": 250}).items()
    }


@pytest.mark.parametrize(
    ("devices", "values", "is_counter", "every_s"),
    [
        (
            [
                {"name": "apm_xgene", "temp1_input": 40000}
                | {"power1_label": "CPU power", "power1_input": 12_000_000}
                | {"power2_label": "IO power", "power2_input": 20_000_000}
            ],
            [12, 20],
            False,
            0.1,
        ),
        (
            [
                grace("Module Power Socket 0", 300_000_000),
                grace("Grace Power Socket 0", 70_000_000),
                grace("CPU Power Socket 0", 40_000_000),
            ],
            [70],
            False,
            0.25,
        ),
        (
            [
                {"name": "amd_energy", "energy1_label": "Ecore000", "energy1_input": 1_000_000}
                | {"energy2_label": "Esocket0", "energy2_input": 9_000_000}
            ],
            [9],
            True,
            0.1,
        ),
        (
            [{"name": "amd_hsmp_hwmon", "power1_input": 10**8, "power1_cap": 4 * 10**8}] * 2,
            [100, 100],
            False,
            0.1,
        ),
    ],
)
def test_hwmon_stands_for_the_packages_only_without_rapl(
    tmp_path, devices, values, is_counter, every_s
):
    gpu = {"name": "amdgpu", "power1_label": "PPT", "power1_average": 5_000_000}
    for number, files in enumerate([gpu, *devices]):
        add_hwmon(tmp_path, number, files)
    (meter,) = own_meters(Host(tmp_path), has_rapl=False)
    assert (meter.name, meter.is_counter, meter.every_s) == ("", is_counter, every_s)
    assert read(meter) == pytest.approx(values)
    assert own_meters(Host(tmp_path), has_rapl=True) == []
    assert next(meter_findings(Host(tmp_path), False, False))[:3] == ("energy", True, meter.source)
    with pytest.raises(UserError, match="It has 'amdgpu/PPT'"):
        MeterSpec(hwmon="amdgpu").meter("gpu", Host(tmp_path), tmp_path)


def test_doctor_names_no_intel_module_on_arm(tmp_path):
    write_files(tmp_path, {"proc/cpuinfo": "processor\t: 0\nCPU implementer\t: 0x41"})
    ((name, is_fine, _, fix),) = meter_findings(Host(tmp_path), False, False)
    assert (name, is_fine) == ("energy", False) and "xgene" in fix and "intel" not in fix


def test_several_meters_at_once_and_each_fault_stays_its_own(tmp_path):
    zones = {
        "0": "package-0",
        "0:0": "dram",
        "1:0": "dram",
        "1:1": "core",
        "2": "psys",
        "3": "psys-1",
    }
    counters = [add_zone(tmp_path, number, name, 0) for number, name in zones.items()]
    specs = {
        "wall": MeterSpec(command=["echo", "200 W"], every_s=0.05),
        "pdu": MeterSpec(command=["sh", "-c", "while echo 300; do sleep 0.05; done"], streams=True),
        "hung": MeterSpec(command=["sleep", "60"], every_s=0.05),
        "slow": MeterSpec(command=["echo", "200"], every_s=3600),
        "broken": MeterSpec(command=["sh", "-c", "echo no device >&2; exit 1"]),
    }
    host, run = Host(tmp_path), {}
    meters = [spec.meter(name, host, tmp_path) for name, spec in specs.items()]
    metering = Metering([*own_meters(host, has_rapl=True), *meters])
    start_ns = time.monotonic_ns()
    metering.start()
    begun_ns = time.monotonic_ns()
    for _ in range(80):
        time.sleep(0.01)
        for counter in counters:
            counter.with_suffix(".new").write_text(f"{(time.monotonic_ns() - start_ns) // 100}\n")
            counter.with_suffix(".new").replace(counter)
    end_ns = time.monotonic_ns()
    metering.stop()
    metering.report(run, begun_ns, end_ns)
    powers_w = {name: value for name, value in run.items() if name.endswith("_w")}
    assert powers_w == {
        "dram_power_w": pytest.approx(20, rel=0.2),
        "platform_power_w": pytest.approx(10, rel=0.2),
        "wall_power_w": pytest.approx(200),
        "pdu_power_w": pytest.approx(300),
    }
    assert run["wall_energy_j"] == pytest.approx(200 * (end_ns - begun_ns) / 1e9)
    assert "energy_j" not in run and run["status"] == "ok"
    for note in (
        "hung meter: sleep had not answered when the run ended",
        "of the 5 readings needed",
        "broken meter: sh exited with status 1: 'no device'",
    ):
        assert note in run["notes"]


def test_watts_from_outside_the_run_are_left_out_and_a_stall_gives_no_number():
    t_s = np.arange(-1.5, 12)
    watts = np.where((t_s < 0) | (t_s > 10), 80, 200 + 2 * t_s)
    metered = from_watts(t_s, watts, 10, 1)
    assert (metered.energy_j, metered.readings, metered.note) == (pytest.approx(2100), 10, "")
    for kept, note in ((t_s < 6, "stalled for 4.5 s"), (abs(t_s - 5) > 1, "stalled for 3 s")):
        metered = from_watts(t_s[kept], watts[kept], 10, 1)
        assert metered.energy_j is None and note in metered.note
    assert from_watts(t_s, watts, 4, 1).energy_j is None
    assert "may be stuck" in from_watts(t_s, watts * 0 + 90, 10, 1).note


def test_counters_are_cut_to_the_run_and_each_is_checked():
    t_s = np.arange(-0.25, 2.3, 0.1)

    def metered(second_j):
        return from_counters(t_s, np.column_stack([1e6 + 10 * t_s, second_j]), 2, 0.1, 2000)

    assert metered(5 * t_s).energy_j == pytest.approx(30)
    for second_j, note in (
        (t_s * 0, "stood still"),
        (np.where(t_s < 1, 5 * t_s, t_s - 1), "stepped back"),
        (np.floor(t_s * 1.5), "of the 5 readings"),
    ):
        assert metered(second_j).energy_j is None and note in metered(second_j).note
