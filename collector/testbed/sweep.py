"""Run a sweep in the test bed: make the namespaces, and start `jouletrace` in the server's."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from jouletrace.collector.distribution import AS_ROOT, Distribution
from jouletrace.collector.host import Host
from jouletrace.collector.knobs.journal import StateFolder
from jouletrace.collector.stopping import Stopped, stopping_cleanly
from jouletrace.collector.testbed.link import PROGRAMS, veth_link
from jouletrace.loaders.resources import DATA
from jouletrace.loaders.settings import DEFAULTS, LIMITS, Settings, flag_of
from jouletrace.models.errors import UserError

TEMPLATE = DATA / "sweeps" / "testbed.toml"
# -P, so that nothing in the user's folder is taken for a module.
_JOULETRACE = (sys.executable, "-P", "-c", "from jouletrace.cli.main import main; main()")


def sweep_testbed(
    path: Path, settings: Settings, arguments: Sequence[str], is_machine_wide: bool
) -> int:
    """Give the exit status of the sweep, which gets these flags of `jouletrace testbed`."""
    if os.geteuid():
        raise UserError(f"The test bed makes network namespaces, so run it as root: {AS_ROOT} …")
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        install = Distribution().install("iproute2", "ethtool")
        raise UserError(f"The test bed needs {', '.join(missing)}: {install}")
    try:
        return _sweep(path, settings, arguments, is_machine_wide)
    except Stopped as stop:
        return stop.exit_status


def _sweep(path: Path, settings: Settings, arguments: Sequence[str], is_machine_wide: bool) -> int:
    def flags(*names: str) -> list[str]:
        changed = (name for name in names if getattr(settings, name) != getattr(DEFAULTS, name))
        return [f"{flag_of(name)}={getattr(settings, name)}" for name in changed]

    with stopping_cleanly() as signals, ExitStack() as stack:
        arguments = [*arguments, *flags("store", "ring_mb", "host_root", "state_folder")]
        if is_machine_wide:
            arguments.append("--machine-wide")
        else:
            # The CPUs are shared with any other sweep. But the knobs go with the namespaces, so
            # their journal must not outlive them, nor may another sweep's be restored from here.
            stack.enter_context(StateFolder(Host.from_settings(settings)).locked())
            arguments += ["--state-folder", stack.enter_context(tempfile.TemporaryDirectory())]
        # Under threaded NAPI, the trace's counts equal the interface's at any delay.
        link = stack.enter_context(veth_link(threaded=True))
        verb = "testbed", *arguments, "--inside", link.name, "--", path
        command = link.server.command(*_JOULETRACE, *flags(*LIMITS), *verb)
        # In a session of its own, so that it gets one signal, from here, and has time to restore.
        with subprocess.Popen(command, start_new_session=True) as sweep:
            try:
                # A shell's status for a process that a signal killed.
                return 128 - status if (status := sweep.wait()) < 0 else status
            finally:
                sweep.send_signal(signals.received or signal.SIGTERM)
