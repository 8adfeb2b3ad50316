"""Compile the BPF program. The wheel's build runs this too, with only the standard library."""

import hashlib
import shutil
import subprocess
from pathlib import Path

SOURCES = Path(__file__).parent


def object_name() -> str:
    """It changes with the source, so that a stale object is never loaded."""
    source = b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.[ch]")))
    return f"trace-{hashlib.sha256(source).hexdigest()[:16]}.bpf.o"


def find_clang() -> str | None:
    return next(
        filter(None, map(shutil.which, ["clang", *(f"clang-{n}" for n in range(30, 10, -1))])), None
    )


def compile_object(clang: str) -> bytes:
    """Raises CalledProcessError, with the compiler's words in `stderr`."""
    flags = ["-target", "bpf", "-O2", "-g", "-fdebug-compilation-dir=.", "-c", "-o", "-"]
    return subprocess.run(
        [clang, *flags, "trace.bpf.c"], cwd=SOURCES, capture_output=True, check=True
    ).stdout
