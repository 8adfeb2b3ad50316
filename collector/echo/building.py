"""Compile the echo program. It takes under a second, so nothing is cached."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from jouletrace.collector.distribution import Distribution
from jouletrace.collector.tracing.compiling import find_clang
from jouletrace.models.errors import UserError

SOURCES = Path(__file__).parent
NAME = "udp-echo"


def find_compiler() -> str | None:
    return shutil.which("cc") or find_clang()


def build_echo(path: Path) -> Path:
    if not (compiler := find_compiler()):
        advice = Distribution().install("gcc", "libc6-dev")
        raise UserError(f"The echo server needs a C compiler: {advice}")
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-pthread", "-o", path.absolute()]
    command = [compiler, *flags, *sorted(SOURCES.glob("*.c")), "-lm"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"{compiler} could not build the echo server:\n{done.stderr.strip()}")
    return path


def become_echo(arguments: Sequence[str]) -> NoReturn:
    """In this process's place, so that its id, its signals and its CPU time are the server's."""
    with tempfile.TemporaryDirectory() as folder:
        program = os.open(build_echo(Path(folder, NAME)), os.O_RDONLY)
    os.execve(program, [NAME, *arguments], os.environ)
