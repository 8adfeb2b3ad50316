"""Sweep a real server under a real load generator: sockperf, or the reference echo server."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jouletrace.collector.commands import started
from jouletrace.collector.echo.building import NAME, build_echo
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.collector.testbed.link import PROGRAMS, End, run, veth_link
from jouletrace.loaders.resources import DATA
from jouletrace.models.errors import UserError

TEMPLATE = DATA / "sweeps" / "testbed.toml"
_START_LIMIT_S = 30


def _require(*programs: str) -> None:
    if missing := [name for name in programs if not shutil.which(name)]:
        raise UserError(f"Needs {', '.join(missing)}: apt install iproute2 ethtool sockperf")


@contextmanager
def _sockperf_serving(server: End) -> Iterator[None]:
    _require("sockperf")
    with started(server.command("sockperf", "server", "--ip", server.address), Path()) as process:
        if not wait_until(lambda: bool(run(*server.command("ss", "-Hlun"))), _START_LIMIT_S):
            raise UserError(f"The server did not start: {process.output()}")
        yield


def sweep_testbed(template: Path, arguments: Sequence[str]) -> int:
    """The exit status of `jouletrace sweep`, which is given the arguments."""
    _require(*PROGRAMS)
    text = template.read_text("utf-8")
    with ExitStack() as stack:
        # Under threaded NAPI, the trace's counts equal the interface's at any delay.
        link = stack.enter_context(veth_link(threaded=True))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if "ECHO_PROGRAM" in text:
            text = text.replace("ECHO_PROGRAM", str(build_echo(folder / NAME)))
        else:
            stack.enter_context(_sockperf_serving(link.server))
        text = text.replace("CLIENT_NAMESPACE", link.client.namespace)
        path = folder / template.name
        path.write_text(text.replace("SERVER_ADDRESS", link.server.address), "utf-8")
        program = Path(sys.executable).with_name("jouletrace")
        # In a session of its own, so that it gets one signal, from here, and has time to restore.
        command = link.server.command(program, "sweep", path, *arguments)
        with subprocess.Popen(command, start_new_session=True) as sweep:
            try:
                return sweep.wait()
            finally:
                sweep.terminate()
