"""What tests need from outside this process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = str(Path(sys.executable).with_name("jouletrace"))


def need(is_present, what):
    """Skip without a prerequisite; in CI, where all are installed, fail instead."""
    if not is_present:
        (pytest.fail if os.environ.get("JOULETRACE_TEST_STRICT") else pytest.skip)(f"needs {what}")


def run_command(*arguments):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
