"""The manual's walk from the study to a figure, with the study's files for its download."""

import re
import shlex

from jouletrace.loaders.resources import ROOT
from tests.needs import need_chromium


def test_its_commands_work(jouletrace, study_store, tmp_path, monkeypatch):
    need_chromium()
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^jouletrace (.*)", (ROOT / "docs/walkthrough.md").read_text(), re.M)
    assert lines[0] == "fetch-study"
    for line in lines[1:]:
        outcome = jouletrace(*shlex.split(line), "--store", study_store)
        assert outcome.exit_code == 0, outcome.stderr
    assert (tmp_path / "fronts.pdf").read_bytes().startswith(b"%PDF")
    assert "linux_tuned" in (tmp_path / "fronts.csv").read_text()
