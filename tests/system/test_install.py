"""Installed with its dependencies into a new environment, as a user would."""

import json
import sys
import venv
from functools import partial

import pytest

from jouletrace.loaders.resources import ROOT
from rigs.servers import fetch, free_port, running
from tests.needs import run_program

pytestmark = pytest.mark.system


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_serves_and_the_study_imports(tmp_path, study, source, monkeypatch):
    run = partial(run_program, cwd=tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT)
        (wanted,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env", with_pip=True)
    run(tmp_path / "env/bin/pip", "install", "--no-compile", wanted)
    command, port = tmp_path / "env/bin/jouletrace", free_port()
    with running([command, "demo", "--port", port], port, cwd=tmp_path) as address:
        for page in ("pareto", "explore", "timeline", "model", "tune", "runs"):
            assert b"simulated" in fetch(f"{address}/export/{page}.csv").read()
    run(command, "import", study / "paper", study / "netpipe-rapl135")
    runs = json.loads(run(command, "runs", "--workload", "netpipe", "--format", "json"))
    assert len(runs) > 14_000 and any(each["has_trace"] for each in runs)
