"""`init` writes a file that this machine can run."""

import pytest

from jouletrace.collector.knobs import knobs_of
from jouletrace.collector.sweeps.sweep_file import SweepFile
from rigs.machines import recorded, server


def starter(jouletrace, host, folder, name="memcached"):
    outcome = jouletrace("init", name, "--host-root", host.root, "-o", folder / "my.toml")
    assert outcome.exit_code == 0, outcome.stderr
    file = SweepFile(folder / "my.toml")
    system, knobs = file.systems["linux_tuned"], knobs_of(host, file.spec.interface)
    for name in file.knob_names:
        for level in getattr(system, name):
            knobs[name].check(level)
    return file, outcome.stderr


@pytest.mark.parametrize("name", ["memcached", "redis", "nginx"])
def test_it_names_the_machines_interface_steps_and_meter(jouletrace, tmp_path, name):
    host = server(tmp_path / "tree")
    file, said = starter(jouletrace, host, tmp_path, name)
    assert (file.spec.interface, file.spec.workload.name) == ("test0", name)
    assert file.systems["linux_tuned"].dvfs_ghz == [1.2, 2.4, 2.9]
    assert "RAPL" in said and "$" not in file.path.read_text()
    assert (tmp_path / "my-server.conf").exists() == (name == "nginx")
    file.path.write_text("mine")
    again = jouletrace("init", name, "--host-root", host.root, "-o", file.path)
    assert "There is already" in again.stderr and file.path.read_text() == "mine"


@pytest.mark.parametrize(
    ("machine", "steps_ghz"),
    [
        # Its top step, 3.25, is turbo's.
        ("genoa0", [1.5, 2.3]),
        ("spr1", [0.8, 1.5, 2.2]),
        ("turin0", [1.3, 2.9, 4.4]),
        ("ivbep1", [1.2, 2.4, 3.5]),
        # Its efficient cores reach 1.5 without turbo.
        ("adl0", [0.4, 1.0, 1.5]),
    ],
)
def test_on_recorded_machines(jouletrace, outside, tmp_path, machine, steps_ghz):
    host = recorded(tmp_path / "tree", outside / "machines" / machine)
    file, said = starter(jouletrace, host, tmp_path)
    assert file.systems["linux_tuned"].dvfs_ghz == steps_ghz
    # The recordings hold no powercap.
    assert "No energy meter" in said
