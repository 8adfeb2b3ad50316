"""Fixtures that every part of the suite shares."""

import fcntl
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from jouletrace.cli.main import main
from jouletrace.loaders.importing.demo import build_demo
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.settings import SETTINGS
from jouletrace.loaders.store import sql_process
from jouletrace.loaders.store.store import Store
from tests.needs import need, run_command

_PATIENT = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("shared", derandomize=True, **_PATIENT)
# For `make fuzz`.
settings.register_profile("fuzz", derandomize=False, max_examples=5000, **_PATIENT)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "shared"))

STUDY_FOLDERS = ("paper", "netpipe-governor", "netpipe-rapl135", "flink-16core")


@dataclass
class Outcome:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path_factory):
    """No test may see the user's settings or data folder."""
    for entry in SETTINGS.values():
        monkeypatch.setenv(entry.variable, "")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "user-data"))


@pytest.fixture
def jouletrace(monkeypatch, capsys):
    """Run the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["jouletrace", *map(str, arguments)])
        try:
            main()
            exit_code = 0
        except SystemExit as stop:
            exit_code = stop.code or 0
        return Outcome(exit_code, *capsys.readouterr())

    return run


@pytest.fixture
def queries_in_process(monkeypatch):
    """Spare each query of the Query page the second that its own process takes to start."""
    monkeypatch.setattr("jouletrace.callbacks.pages.query.run_confined", sql_process.collect_rows)


@pytest.fixture(scope="session")
def outside():
    folder = Path(os.environ.get("JOULETRACE_OUTSIDE_DATA") or ROOT.parent / "shared" / "outside")
    need(
        folder.is_dir(),
        "other labs' files: set JOULETRACE_OUTSIDE_DATA, as docs/development.md describes",
    )
    return folder.resolve()


@pytest.fixture(scope="session")
def study():
    folder = Path(os.environ.get("JOULETRACE_STUDY_DATA") or ROOT.parent / "shared" / "study")
    need(
        (folder / "paper").is_dir(),
        "the study's files: set JOULETRACE_STUDY_DATA to them, as docs/development.md describes",
    )
    return folder.resolve()


def _built_once(tmp_path_factory, name, build):
    """One copy for all of pytest's worker processes. Tests must not write to it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.with_suffix(".done").exists():
            build(folder)
            folder.with_suffix(".done").touch()
    return folder


@pytest.fixture(scope="session")
def study_store(study, tmp_path_factory):
    def build(folder):
        run_command("import", "--store", folder, *(study / name for name in STUDY_FOLDERS))

    return _built_once(tmp_path_factory, "study-store", build)


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    return _built_once(tmp_path_factory, "demo-store", lambda folder: build_demo(Store(folder)))
