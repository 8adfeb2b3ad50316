"""Installed with its dependencies into a new environment, as a user would."""

import json
import os
import re
import shlex
import shutil
import sys
import venv
from functools import partial
from pathlib import Path

import pytest

from jouletrace.loaders.resources import ROOT
from rigs.servers import fetch, free_port, running
from tests.needs import need, run_program
from tests.system.tour import EXPORTS

pytestmark = pytest.mark.system

UV = shutil.which("uv") or shutil.which(Path(sys.executable).with_name("uv"))


def _installed(way, folder):
    """Give the command that this way of installing leaves."""
    if way == "uv tool":
        need(UV, "uv: pip install uv")
        places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
        # The README's own command, run in the clone.
        (words,) = re.findall(r"uv (tool install [^`#\n]+)", (ROOT / "README.md").read_text())
        environment = os.environ | places | {"UV_PYTHON": sys.executable}
        run_program(UV, *shlex.split(words), cwd=ROOT, env=environment)
        return folder / "bin/jouletrace"
    wanted = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        run_program(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT)
        (wanted,) = folder.glob("*.whl")
    venv.create(folder / "env", with_pip=True)
    run_program(folder / "env/bin/pip", "install", "--no-compile", wanted, cwd=folder)
    return folder / "env/bin/jouletrace"


@pytest.mark.parametrize("way", ["uv tool", "wheel", "git"])
def test_the_demo_serves_and_the_study_imports(tmp_path, study, demo_store, way, monkeypatch):
    run = partial(run_program, cwd=tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    command, port = _installed(way, tmp_path), free_port()
    # One install simulates the demo itself; the others find it built.
    if way != "uv tool":
        shutil.copytree(demo_store, tmp_path / "data/jouletrace/demo")
    with running([command, "demo", "--port", port], port, cwd=tmp_path) as address:
        for route in EXPORTS:
            assert b"simulated" in fetch(address + route).read()
    run(command, "import", study / "paper", study / "netpipe-rapl135")
    runs = json.loads(run(command, "runs", "--workload", "netpipe", "--format", "json"))
    assert len(runs) > 14_000 and any(each["has_trace"] for each in runs)
