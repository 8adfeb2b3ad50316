"""Find the compiled BPF program: in the wheel, in the cache, or by compiling it."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError

import platformdirs

from jouletrace.collector.distribution import Distribution
from jouletrace.collector.tracing.compiling import SOURCES, compile_object, find_clang, object_name
from jouletrace.models.errors import UserError


def _read_if_ours(path: Path) -> bytes | None:
    """Under sudo the cache may lie in another user's folder, and this goes into the kernel."""
    with suppress(OSError), path.open("rb") as file:
        found = os.fstat(file.fileno())
        if found.st_uid == os.geteuid() and not found.st_mode & 0o022:
            return file.read()
    return None


def compiled_program() -> bytes:
    name = object_name()
    if (SOURCES / name).exists():
        return (SOURCES / name).read_bytes()
    cached = platformdirs.user_cache_path("jouletrace") / name
    if compiled := _read_if_ours(cached):
        return compiled
    if not (clang := find_clang()):
        advice = Distribution().install("clang")
        raise UserError(f"Recording needs clang once, to compile its BPF program: {advice}")
    try:
        compiled = compile_object(clang)
    except CalledProcessError as error:
        raise UserError(f"{clang} could not compile BPF:\n{error.stderr.decode()}") from error
    # A cache that cannot be written costs only time.
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as draft:
            draft.write(compiled)
        os.replace(draft.name, cached)
    return compiled
