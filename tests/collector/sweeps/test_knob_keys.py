"""Sweep files that name the knobs which a run has only if they were swept, or declare their own."""

import pytest

from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.knobs import all_knobs
from jouletrace.collector.sweeps.spec import KNOB_NAMES, System
from jouletrace.models.labels import setting_label
from rigs.machines import contents, put

SLICE = "/sys/kernel/slices/*/size"
DECLARED = f"""repeats = 1
knobs.slice = {{ path = "{SLICE}" }}
knobs.rmem = {{ sysctl = "net.ipv4.tcp_rmem" }}"""


@pytest.fixture
def lab(lab):
    put(lab.host, {f"{CPU_FOLDER}/cpufreq/boost": 1, "/proc/sys/net/ipv4/tcp_rmem": "1 2 3"})
    put(lab.host, {f"/proc/sys/net/core/busy_{name}": 0 for name in ("poll", "read")})
    put(lab.host, {SLICE.replace("*", name): 4 for name in "ab"})
    return lab


def test_each_entry_of_the_knob_table_is_a_key_and_a_knob(lab):
    assert {knob.name for knob in all_knobs(lab.host, "test0")} == set(KNOB_NAMES)
    assert set(KNOB_NAMES) < set(System.model_fields)


def test_swept_knobs_are_stored_and_restored_and_no_other_takes_a_column(lab):
    before = contents(lab.host)
    systems = 'turbo = [true, "off"]\nbusy_poll_us = 50\nknobs = { slice = 8, rmem = "4 5 6" }'
    lab.write(systems, DECLARED, command=["./client", "{load}", "{turbo}", "{slice}"])
    assert lab.run("sweep").exit_code == 0
    runs = lab.stored()
    columns = ["knob_busy_poll_us", "knob_rmem", "knob_slice", "knob_turbo"]
    assert sorted(name for name in runs if name.startswith("knob_")) == columns
    assert {setting_label(run, columns) for _, run in runs.iterrows()} == {
        "busy polling 0 µs, rmem 1 2 3, slice 4, turbo on",
        "busy polling 50 µs, rmem 4 5 6, slice 8, turbo on",
        "busy polling 50 µs, rmem 4 5 6, slice 8, turbo off",
    }
    assert set(runs.status) == {"ok"} and runs.notes.isna().all()
    assert set(lab.calls) == {"1000 on 8", "1000 off 8", "1000 default default"}
    assert contents(lab.host) == before


def test_a_knob_that_another_program_moves_marks_the_run(lab):
    lab.write("knobs = { slice = 8 }", f"baseline = false\n{DECLARED}")
    lab.twist(f"echo 2 > tree{SLICE.replace('*', 'a')}")
    (run,) = lab.run("sweep").rows
    assert run["status"] == "suspect" and "another program changed" in run["notes"]


def test_an_option_may_bear_a_knobs_name_unless_that_knob_is_swept(lab):
    before, command = contents(lab.host), ["./client", "{load}", "{turbo}"]
    lab.write("options = { turbo = [0, 7] }", "baseline = false\nrepeats = 1", command=command)
    assert sorted(run["knob_turbo"] for run in lab.run("sweep").rows) == [0, 7]
    assert contents(lab.host) == before
    lab.write('turbo = "on"\noptions = { turbo = [0, 7] }', command=command)
    assert "use a name of your own" in lab.run("sweep", "--dry-run").stderr


@pytest.mark.parametrize(
    ("declared", "system", "cause"),
    [
        (
            '{ path = "/etc/passwd" }',
            "knobs.own = 1",
            "toml:3: knobs.own: '/etc/passwd' is no file",
        ),
        ('{ path = "/sys/../etc/passwd" }', "knobs.own = 1", "is no file under /sys"),
        ('{ path = "/sys/a", sysctl = "a" }', "knobs.own = 1", "give either"),
        ('{ sysctl = "net.eth0/5.x" }', "knobs.own = 1", "no file /proc/sys/net/eth0.5/x"),
        ('{ path = "/sys/class/net/{interface}/x" }', "knobs.own = 1", "/sys/class/net/test0/x"),
        ('{ sysctl = "a.b" }', "knobs.other = 1", "declare it first, as [knobs.other]"),
        ('{ sysctl = "a.b" }', "turbo = 1", 'expected "on", "off"'),
        ('{ sysctl = "a.b" }', "rx_frames = 2.5", "a whole number from 1 to 65535"),
        ('{ sysctl = "a.b" }', "uncore_ghz = 2", "offers no uncore frequency"),
    ],
)
def test_faults_are_named_before_anything_changes(lab, declared, system, cause):
    lab.write(system, f"knobs.own = {declared}")
    outcome = lab.run("sweep")
    assert outcome.exit_code == 1 and cause in outcome.stderr and not lab.calls
