"""A real Dask scheduler and its workers, as separate programs on loopback."""

import os
import subprocess
import sys
from pathlib import Path

from rigs.servers import free_port

_DASK = str(Path(sys.executable).with_name("dask"))
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskCluster:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{self._port}"
        self.workers = {}

    def __enter__(self):
        from distributed import Client

        self.scheduler = self._start("scheduler", ["scheduler", "--port", str(self._port)])
        try:
            self.client = Client(self.address, timeout=120, set_as_default=False)
        except BaseException:
            self.scheduler.kill()
            raise
        return self

    def __exit__(self, *error):
        self.client.close()
        for process in (*self.workers.values(), self.scheduler):
            process.kill()
            process.wait()

    def add_workers(self, *names, within=(), **environment):
        """`within` is a command that runs the worker's."""
        for name in names:
            words = ["worker", self.address, "--name", name, "--nthreads", "1", "--no-nanny"]
            words += ["--local-directory", str(self._folder)]
            self.workers[name] = self._start(name, words, within, environment)
        alive = [process for process in self.workers.values() if process.poll() is None]
        self.client.wait_for_workers(len(alive), timeout=120)

    def _start(self, name, words, within=(), environment=None):
        with (self._folder / f"{name}.log").open("w") as log:
            return subprocess.Popen(
                [*within, _DASK, *words, *LOOPBACK],
                cwd=self._folder,
                env=os.environ | {"TMPDIR": str(self._folder)} | (environment or {}),
                stdout=log,
                stderr=log,
            )
