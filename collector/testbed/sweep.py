"""Sweep the software delay between a real server and a real load generator."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from collector.knobs.knob import wait_until
from collector.sweeps.commands import started
from collector.testbed.link import PROGRAMS, Link, run, veth_link
from loaders.resources import DATA
from models.errors import UserError

TEMPLATE = DATA / "sweeps" / "testbed.toml"
_START_LIMIT_S = 30


@contextmanager
def served_link() -> Iterator[Link]:
    """With threaded NAPI, under which the trace's counts equal the interface's at any delay."""
    if missing := [name for name in (*PROGRAMS, "sockperf") if not shutil.which(name)]:
        raise UserError(f"Needs {', '.join(missing)}: apt install iproute2 ethtool sockperf")
    with veth_link(threaded=True) as link:
        server = link.server
        with started(
            server.command("sockperf", "server", "--ip", server.address), Path()
        ) as process:
            if not wait_until(lambda: bool(run(*server.command("ss", "-Hlun"))), _START_LIMIT_S):
                raise UserError(f"The server did not start: {process.output()}")
            yield link


def sweep_testbed(template: Path, arguments: Sequence[str]) -> int:
    """The exit status of `jouletrace sweep`, which is given the arguments."""
    with served_link() as link, tempfile.TemporaryDirectory() as folder:
        text = template.read_text("utf-8").replace("CLIENT_NAMESPACE", link.client.namespace)
        path = Path(folder) / template.name
        path.write_text(text.replace("SERVER_ADDRESS", link.server.address), "utf-8")
        program = Path(sys.executable).with_name("jouletrace")
        # In a session of its own, so that it gets one signal, from here, and has time to restore.
        command = link.server.command(program, "sweep", path, *arguments)
        with subprocess.Popen(command, start_new_session=True) as sweep:
            try:
                return sweep.wait()
            finally:
                sweep.terminate()
