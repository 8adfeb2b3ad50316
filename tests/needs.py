"""What tests need from outside this process."""

import io
import json
import os
import subprocess
from contextlib import redirect_stdout

import pytest

from jouletrace.cli.main import app
from rigs.browser import CHROMIUM
from rigs.servers import COMMAND

_STORE_VERBS = ("import", "runs", "pareto", "fit", "sql", "store")


def need(is_present, what):
    """Skip without a prerequisite; in CI, where all are installed, fail instead."""
    if not is_present:
        (pytest.fail if os.environ.get("JOULETRACE_TEST_STRICT") else pytest.skip)(f"needs {what}")


def need_chromium():
    need(CHROMIUM, "Chromium on the PATH: apt install chromium")


def run_program(*command, **options):
    """What it printed. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def run_command(*arguments):
    """What it printed. Verbs that only use a store run here, sparing a process's slow start."""
    if arguments[0] not in _STORE_VERBS or "--scheduler" in arguments or "s3://" in str(arguments):
        return run_program(COMMAND, *arguments)
    with redirect_stdout(io.StringIO()) as printed:
        assert not app(list(map(str, arguments)), standalone_mode=False)
    return printed.getvalue()


def command_rows(*arguments):
    return json.loads(run_command(*arguments, "--format", "json"))
