"""What `jouletrace --help` shows, and what it costs."""

import re
import subprocess
import sys

import typer

from jouletrace.cli.main import app
from jouletrace.loaders.resources import ROOT

# typer needs the last two.
LIGHT = {"jouletrace", "typer", "annotated_doc", "shellingham"}
PACKAGES_LOADED = """
import sys
before = set(sys.modules)
from jouletrace.cli.main import app
app(["--help"], standalone_mode=False)
print(*{name.split(".")[0] for name in set(sys.modules) - before}, file=sys.stderr)
"""


def test_every_command_is_listed_whole_in_a_group_above_the_options(jouletrace):
    commands, options = jouletrace("--help").stdout.split("\nOptions:\n")
    groups = re.findall(r"^[A-Z][^:\n]+:\n((?:  .*\n)+)", commands, re.M)
    listed = [name for group in groups for name in re.findall(r"^  (\S+)", group, re.M)]
    assert len(groups) > 3 and listed[0] == "demo"
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    assert "..." not in "".join(groups) and "Commands:" not in options


def test_help_imports_no_heavy_module():
    done = subprocess.run([sys.executable, "-c", PACKAGES_LOADED], capture_output=True, text=True)
    assert "Usage:" in done.stdout, done.stderr
    assert set(done.stderr.split()) - sys.stdlib_module_names - LIGHT == set()


def test_only_the_settings_module_knows_the_variables():
    folders = ("api", "callbacks", "cli", "collector", "layouts", "loaders", "models")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    reads_one = re.compile(r"(environ|getenv|putenv|envvar)\b.*(JOULETRACE|\.variable)")
    found = [path.name for path in sources if reads_one.search(path.read_text())]
    assert found == ["settings.py"]
