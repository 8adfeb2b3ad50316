"""Real gunicorn servers on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("jouletrace"))

# Never through a proxy that the environment names.
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, port, health="/healthz", **options):
    """Yields the address once the server answers. It must not log a traceback."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        address = f"http://127.0.0.1:{port}"
        try:
            for _ in range(1200):
                try:
                    fetch(address + health, timeout=30).close()
                    break
                except OSError:
                    assert process.poll() is None, os.pread(log.fileno(), 10_000, 0).decode()
                    time.sleep(0.1)
            yield address
        finally:
            process.terminate()
            process.wait(60)
        log.seek(0)
        logged = log.read()
        assert "Traceback" not in logged, logged


def serving(store, workers=4, command=COMMAND):
    port = free_port()
    return running([command, "serve", "--store", store, "--port", port, "--workers", workers], port)


def gunicorn_command(python, port):
    return [python, "-m", "gunicorn", "-b", f"127.0.0.1:{port}", "app:server"]
