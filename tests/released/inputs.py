"""The files that the records were made from. Changing one of them voids its records."""

import gzip
import json
import random
import shutil
from itertools import product
from pathlib import Path

HERE = Path(__file__).parent

OWN = "run_id,workload,system,load,itr_us,dvfs_ghz,threads,p99_us,energy_j\n"
SWEEP = """\
interface = "test0"
repeats = 1
[workload]
name = "kv"
command = ["true", "{load}"]
loads = [1000]
[systems.linux_tuned]
itr_us = [0, 50]
dvfs_ghz = [1.2, 2.4]
"""
COLUMNS = (
    *("run_id", "workload", "system", "load", "itr_us", "dvfs_ghz", "power_cap_w", "knob_threads"),
    *("repeat", "time_s", "p99_us", "energy_j", "achieved_rps", "cpu_busy_s", "instructions"),
)


def _lab_runs():
    noise = random.Random(1)

    def run(workload, system, load, itr_us, dvfs_ghz, repeat, **more):
        delay = itr_us if isinstance(itr_us, int) else 20
        ghz = dvfs_ghz if isinstance(dvfs_ghz, float) else 2.9
        return {
            "workload": workload,
            "system": system,
            "load": load,
            "repeat": repeat,
            "itr_us": itr_us,
            "dvfs_ghz": dvfs_ghz,
            "time_s": 20,
            "achieved_rps": load,
            "p99_us": round((30 + delay + 150 / ghz) * (0.99 + noise.random() / 50), 1),
            "energy_j": round((500 + 70 * ghz**2 + 3000 / (delay + 15)) + 10 * noise.random(), 1),
            **more,
        }

    grid = list(product((10, 100, 400), (1.2, 2.0, 2.8), (0, 1)))
    for cap, setting in product((55, 135), grid):
        made = run("caps", "tuned", 1000, *setting, power_cap_w=cap)
        yield made | {"energy_j": round(made["energy_j"] * (0.9 if cap == 55 else 1), 1)}
    for repeat in (0, 1):
        yield run("caps", "stock", 1000, "adaptive", "governor", repeat, power_cap_w=135)
        yield run("caps", "polling", 1000, "poll", 1.2, repeat, power_cap_w=135, energy_j=1200)
    for threads, setting in product((2, 8), grid[::2]):
        made = run("knobs", "tuned", 1000, *setting, knob_threads=threads)
        yield made | {"energy_j": round(made["energy_j"] + 20 * threads, 1)}
    for setting in grid:
        made = run("closed", "tuned", 64, *setting, achieved_rps="")
        time_s = round(made["p99_us"] / 100, 3)
        energy_j = round(made["energy_j"] / 20 * time_s, 2)
        yield made | {"p99_us": "", "time_s": time_s, "energy_j": energy_j}
    for setting in grid[::2]:
        made = run("busy", "tuned", 1000, *setting)
        yield made | {"energy_j": "", "cpu_busy_s": round(5 + 1000 / made["p99_us"], 2)}
    faults = {
        (400, 1.2, 0): {"achieved_rps": 700},
        (400, 1.2, 1): {"achieved_rps": 700},
        (100, 1.2, 1): {"energy_j": 0},
        (100, 2.0, 0): {"instructions": 600_000},
    }
    for setting in grid:
        yield run("faults", "tuned", 1000, *setting, instructions=10**6) | faults.get(setting, {})


def _lab_table():
    runs = [run | {"run_id": f"g{number}"} for number, run in enumerate(_lab_runs())]
    rows = [COLUMNS, *([run.get(name, "") for name in COLUMNS] for run in runs)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def _log(count):
    """One core's log, in the layout of the study's driver."""
    noise, totals, lines = random.Random(2), [10**12] * 6, []
    totals[4] = 5000
    for number in range(count):
        steps = (10**6, 2 * 10**6, 2 * 10**6, 10**4, 1000, 3 * 10**6)
        totals = [
            total + int(step * (1 + noise.random()))
            for total, step in zip(totals, steps, strict=True)
        ]
        traffic = [1 + int(most * noise.random()) for most in (250, 10**6, 250, 10**6)]
        lines.append(" ".join(map(str, [number, *traffic, *totals[:4], 0, 0, 0, *totals[4:]])))
    return "\n".join(lines) + "\n"


def _write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def write_inputs(folder):
    """What every case may read, as $IN."""
    shutil.unpack_archive(HERE / "store-1.zip", folder)
    own = OWN + "o1,kv,a,1000,10,1.2,2,80.5,300\no2,kv,a,1000,50,2.4,4,120.5,250\n"
    padded = own + f"# {'x' * 2000}\n" * 1200
    log = "linux.mcd.dmesg.0_0_8_0xd00_135_100000"
    files = {
        "tables/lab.csv": _lab_table(),
        "tables/own.csv": own,
        "tables/bad-line.csv": own + "o3,kv,a,1000,soon,1.2,2,80,300\n",
        "tables/padded.csv": padded,
        "tables/padded.csv.gz": gzip.compress(padded.encode()),
        f"logs/{log}": _log(20),
        f"long-logs/{log}": _log(50_000),
        "settings.csv": "itr_us,dvfs_ghz\n30,1.5\n300,2.4\n",
        "sweep.toml": SWEEP,
        "newer/format.json": (folder / "store/format.json").read_text().replace("1", "999"),
        "password": "sesame\n",
    }
    _write(folder, files)


def write_machine(folder):
    """A stand-in for /sys and /proc in `tree`, and the journal of a killed sweep in `killed`."""
    cpu, net = "sys/devices/system/cpu", "sys/class/net/test0"
    policy = {
        "affected_cpus": 0,
        "scaling_driver": "intel_pstate",
        "scaling_available_governors": "performance powersave",
        "scaling_governor": "powersave",
        **dict.fromkeys(("cpuinfo_min_freq", "scaling_min_freq"), 1200000),
        **dict.fromkeys(("cpuinfo_max_freq", "scaling_max_freq"), 2900000),
    }
    interface = {"address": "02:00:00:00:00:01", "carrier": 1, "ifindex": 2}
    interface |= {"gro_flush_timeout": 0, "napi_defer_hard_irqs": 0}
    files = {
        f"{cpu}/online": 0,
        f"{cpu}/cpu0/topology/physical_package_id": 0,
        f"{cpu}/smt/active": 1,
        "proc/sys/kernel/random/boot_id": "first-boot",
        **{f"{cpu}/cpufreq/policy0/{name}": value for name, value in policy.items()},
        **{f"{net}/{name}": value for name, value in interface.items()},
    }
    _write(folder / "tree", {name: f"{value}\n" for name, value in files.items()})
    entry = {"knob": "dvfs_ghz", "root": str(folder / "tree"), "boot_id": "first-boot"}
    found = {"scaling_min_freq": 1200000, "scaling_max_freq": 2000000}
    entry["found"] = {f"/{cpu}/cpufreq/policy0": found | {"scaling_governor": "powersave"}}
    _write(folder, {"killed/journal.json": json.dumps([entry]), "damaged/journal.json": "{"})
