"""What tests need from outside this process."""

import json
import os
import subprocess

import pytest

from rigs.browser import CHROMIUM
from rigs.servers import COMMAND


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
    return run_program(COMMAND, *arguments)


def command_rows(*arguments):
    return json.loads(run_command(*arguments, "--format", "json"))
