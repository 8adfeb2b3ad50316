"""Sweep files, good and bad."""

import pytest

from jouletrace.collector.sweeps.search import Searched
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.collector.sweeps.trials import plan_trials
from jouletrace.loaders.resources import DATA

GOOD = """\
interface = "test0"
repeats = 2

[workload]
name = "kv"
command = [
    "./client", "{load}",
]
loads = [1000, 2000]

[systems.linux_tuned]
itr_us = [10, 50]
dvfs_ghz = { from = 1.2, to = 1.5, step = 0.1 }
"""


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda t: t.encode("utf-16"),
    ],
    ids=["plain", "bom-crlf", "utf-16"],
)
def test_however_it_was_saved(lab, saved):
    (lab.folder / "lab.toml").write_bytes(saved(GOOD))
    rows = lab.run("sweep", "--dry-run").rows
    assert len(rows) == (2 * 4 + 1) * 2 * 2
    assert {row["dvfs_ghz"] for row in rows} == {None, 1.2, 1.3, 1.4, 1.5}
    (lab.folder / "lab.toml").write_bytes(saved(GOOD.replace("itr_us", "itr_ms")))
    message = "lab.toml:12: systems.linux_tuned.itr_ms: unknown key. Did you mean itr_us?"
    assert message in lab.run("sweep").stderr


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("repeats", "repeat", 2, "Did you mean repeats?"),
        ("repeats = 2", "repeats = 0", 2, "greater than or equal to 1, not 0"),
        ("repeats = 2", 'repeats = "2"', 2, "valid integer, not '2'"),
        ("repeats = 2", "repeats 2", 2, "not valid TOML"),
        ("repeats = 2", "tune = 3", 2, "expected a table"),
        ('name = "kv"', "", 4, "workload.name: this key is needed"),
        ('name = "kv"', 'name = "kv"\noutput = "ab"', 6, "'mutilate'"),
        ('name = "kv"', 'name = "kv"\nduration_s = 400', 6, "raise time_limit_s"),
        ('[\n    "./client", "{load}",\n]', '"./client {load}"', 6, "a list of arguments"),
        ("{load}", "{laod}", 6, "Did you mean load?"),
        ("{load}", "7", 9, "no command has {load}"),
        ("loads = [1000, 2000]", "", 6, "{load} needs workload.loads"),
        ("./client", "./absent", 6, "there is no program './absent'"),
        ("[10, 50]", "[]", 12, "the list is empty"),
        ("[10, 50]", "[10, -1]", 12, "not -1"),
        ("[10, 50]", "[true]", 12, "not True"),
        ("[10, 50]", "[nan]", 12, "not nan"),
        ("[10, 50]", '"adaptive"', 12, "no adaptive mode"),
        ("[10, 50]", '10\nserver = ["./absent"]', 13, "there is no program './absent'"),
        ("[10, 50]", "10\nnmap = { ni_packet = 1 }", 13, "Did you mean ni_packets?"),
        ("[10, 50]", "10\nnmap = { ni_packets = 1, cu_ratio = 1 }", 14, "to fall back to"),
        ("[10, 50]", "10\ncarb = { pid = 7 }", 13, "give one latency feed"),
        ("[10, 50]", "10\ncarb = { latency_file = 'a' }", 13, "give pid or pid_file"),
        ("[10, 50]", "10\ncarb = { cpus = '3-1' }", 13, "expected CPUs"),
        ("[10, 50]", "10\ncarb = { latency_file = 'a', pid = 4194304 }", 13, "no process"),
        ("[10, 50]", "10\noptions = { size = 1 }", 13, "no command has {size}"),
        ("[10, 50]", "10\noptions = { load = 1 }", 13, "a name of your own"),
        ("step = 0.1", "step = 0", 13, "a step above 0"),
        ("step = 0.1", "step = 1e-9", 13, "the most is 10,000"),
        (
            "[10, 50]",
            "{ from = 0, to = 9999, step = 1 }\npower_cap_w = [1, 2]",
            11,
            "320,004 trials",
        ),
        ("to = 1.5", "to = 3.5", 13, "3 GHz is outside"),
        ("test0", "test9", 1, "no interface 'test9' here, only test0"),
        ("test0", "../x", 1, "cannot be an interface's name"),
    ],
)
def test_a_fault_is_named_with_its_line_before_anything_runs(lab, old, new, line, cause):
    (lab.folder / "lab.toml").write_text(GOOD.replace(old, new))
    outcome = lab.run("sweep")
    assert outcome.exit_code == 1
    assert any(f"lab.toml:{line}: " in s and cause in s for s in outcome.stderr.splitlines())
    assert not lab.calls


def test_too_many_trials_for_the_tuner(lab):
    (lab.folder / "lab.toml").write_text(f"{GOOD}[tune]\ntrials = 101\n")
    line = GOOD.count("\n") + 2
    assert f"lab.toml:{line}: " in (words := lab.run("tune").stderr)
    assert "101 are too many; --max-tuner-trials" in words
    assert "102 trials are too many; --max-tuner-trials" in lab.run("tune", "--trials", 102).stderr
    assert not lab.calls


def test_a_missing_file(lab):
    assert "lab.toml: No such file" in lab.run("sweep").stderr


@pytest.mark.parametrize(
    "path", sorted((DATA / "sweeps").glob("*.toml")), ids=lambda path: path.stem
)
def test_the_examples_can_be_swept_and_tuned(path):
    file = SweepFile(path)
    if path.stem == "testbed-echo":
        assert {trial.system for trial in plan_trials(file)} == {
            "blocking",
            "busy_poll",
            "metronome",
        }
        return
    assert {"linux_tuned", "linux_default"} <= {trial.system for trial in plan_trials(file)}
    assert Searched.of(file, None).space.size > 1


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[meters.wall]\ncommand = ["echo", "busy"]', "meters.wall: echo printed 'busy', not one"),
        ('[meters.wall]\ncommand = ["no-such-meter"]', "meters.wall: cannot run no-such-meter"),
        ('[meters.wall]\ncommand = ["true"]\nstreams = true', "meters.wall: true ended"),
        ('[meters.wall]\nhwmon = "power_meter/*"', "meters.wall: hwmon has no sensor"),
        ("[meters.wall]\nevery_s = 1", "meters.wall: give a command or an hwmon sensor"),
        ('[meters.package0]\ncommand = ["echo", "1"]', "would overwrite a field"),
    ],
)
def test_a_broken_meter_is_named_before_any_trial(lab, table, words):
    lab.write(f"itr_us = 50\n{table}")
    for flags in ([], ["--dry-run"]):
        said = lab.run("sweep", *flags).stderr
        assert words in said and "lab.toml:10:" in said
    assert lab.calls == []
