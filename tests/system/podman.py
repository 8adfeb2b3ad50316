"""Build the Dockerfile with podman, with no image registry and a storage folder of its own."""

import os
import resource
import shlex
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from hashlib import sha256

from jouletrace.loaders.resources import ROOT
from tests.needs import run_program

# Its Python is 3.11, as in the Dockerfile's own base.
_DEBIAN = "bookworm"


def wrapper(folder):
    """A `podman` that leaves the user's images and containers alone."""
    # podman's default limits may exceed this machine's own.
    kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    limits = [f"{name}={most}:{most}" for name, kind in kinds.items() for most in [_most(kind)]]
    (folder / "containers.conf").write_text(f"[containers]\ndefault_ulimits = {limits}\n")
    flags = ["--root", folder / "storage", "--runroot", folder / "run", "--tmpdir", folder / "tmp"]
    flags += ["--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none"]
    settings = shlex.quote(str(folder / "containers.conf"))
    program = folder / "podman"
    program.write_text(
        f'#!/bin/sh\nCONTAINERS_CONF={settings} exec podman {shlex.join(map(str, flags))} "$@"\n'
    )
    program.chmod(0o755)
    return program


@contextmanager
def docker_api(podman):
    """An address for DOCKER_HOST, so that Docker's own Compose reads compose.yaml."""
    path = podman.with_name("api.sock")
    service = subprocess.Popen([podman, "system", "service", "--time", "0", f"unix://{path}"])
    try:
        for _ in range(300):
            if path.exists():
                break
            time.sleep(0.1)
        yield f"unix://{path}"
    finally:
        service.terminate()
        service.wait(60)


def _most(kind):
    hard = resource.getrlimit(kind)[1]
    return 4096 if hard == resource.RLIM_INFINITY else min(hard, 4096)


def base_archive(cache):
    archive = cache / f"{_DEBIAN}.tar"
    if not archive.exists():
        packages = "--include=python3-venv,python-is-python3"
        run_program("mmdebstrap", "--variant=minbase", packages, _DEBIAN, cache / "draft.tar")
        (cache / "draft.tar").rename(archive)
    return archive


def wheels(cache):
    """What the build would download, so that it can run with no network."""
    project, lock = tomllib.loads((ROOT / "pyproject.toml").read_text()), ROOT / "requirements.lock"
    wanted = [
        *project["project"]["dependencies"],
        *project["project"]["optional-dependencies"]["cluster"],
        *project["build-system"]["requires"],
    ]
    folder = cache / sha256(repr(wanted).encode() + lock.read_bytes()).hexdigest()[:16]
    if not (folder / "pip.conf").exists():
        flags = ["--python-version", "3.11", "--only-binary", ":all:", "-c", lock, "-d", folder]
        run_program(sys.executable, "-m", "pip", "download", *flags, *wanted)
        (folder / "pip.conf").write_text("[global]\nno-index = true\nfind-links = /wheels\n")
    return folder


def build(podman, cache, name):
    base = "localhost/jouletrace-base"
    changes = [
        "--change",
        "ENV PIP_CONFIG_FILE=/wheels/pip.conf",
        "--change",
        f"ENV PATH={os.defpath}",
    ]
    run_program(podman, "import", *changes, base_archive(cache), base)
    # Only Docker's format holds a health check.
    flags = ["--format", "docker", "--network", "none", "--pull=never", "--layers=false"]
    flags += ["--volume", f"{wheels(cache)}:/wheels:ro", "--build-arg", f"BASE={base}"]
    run_program(podman, "build", *flags, "--tag", name, ROOT)
