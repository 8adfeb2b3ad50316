"""The tutorial "I have a CSV", followed as it is written."""

import re
import shlex
import shutil

from jouletrace.loaders.resources import ROOT
from tests.needs import need_chromium


def test_its_commands_work_and_print_what_it_shows(jouletrace, tmp_path, monkeypatch):
    need_chromium()
    monkeypatch.chdir(tmp_path)
    example = shutil.copy(ROOT / "docs/example.csv", tmp_path)
    tutorial, printed = (ROOT / "docs/tutorial-csv.md").read_text(), ""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.S):
        for line in block.splitlines():
            if kind == "sh":
                outcome = jouletrace(*shlex.split(line.removeprefix("jouletrace ")))
                assert outcome.exit_code == 0, outcome.stderr
                printed = " ".join((outcome.stdout + outcome.stderr).split())
            elif kind == "text":
                assert " ".join(line.split()) in printed
            else:
                assert line in (tmp_path / example).read_text()
    assert (tmp_path / "fronts.pdf").read_bytes().startswith(b"%PDF")
    assert "Baseline: Stock Linux" in (tmp_path / "best.tex").read_text()
