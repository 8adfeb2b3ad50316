"""Fit any sweep file to the test bed, from inside the server's namespace."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jouletrace.collector.commands import started
from jouletrace.collector.echo.building import NAME, build_echo
from jouletrace.collector.host import Host
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.collector.sweeps.bench import knobs_for
from jouletrace.collector.sweeps.spec import System
from jouletrace.collector.sweeps.sweep_file import BASELINE, SweepFile, levels_of
from jouletrace.collector.testbed.link import Link, answer_any_address, run
from jouletrace.loaders.progress import Say
from jouletrace.loaders.settings import Settings
from jouletrace.models.errors import UserError
from jouletrace.models.labels import listed

_START_LIMIT_S = 30
_LOOPBACK = re.compile(r"(?<![\w.-])(?:127\.0\.0\.1|localhost)(?![\w.-])")
_ADDRESS = re.compile(r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![\w.])")
# It drops ssh's options, on either side of the host, and gives the rest to a shell as ssh does.
# In a session of its own, what it leaves in the background lives on, as on another machine.
_SSH = """#!/bin/sh
options=B:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:46AaCfGgKkMNnqsTtVvXxYy
while getopts $options option; do :; done
shift $OPTIND
OPTIND=1
while getopts $options option; do :; done
shift $((OPTIND - 1))
setsid ip netns exec {namespace} sh -c "$*" &
trap "kill -TERM -$!" TERM
wait $!
"""


class _TestbedFile(SweepFile):
    """A sweep file whose interface is the test bed's, and whose load comes from its other end."""

    is_on_testbed = True

    def __init__(self, path: Path, campaign: str | None, link: Link, settings: Settings) -> None:
        super().__init__(path, campaign, settings=settings)
        self.campaign = campaign or f"{self.campaign}-testbed"
        self._link, workload = link, self.spec.workload
        self._placeholders = super().knob_placeholders
        commands = [command for name in self.systems for _, command in self._commands(name)]
        self.text = shlex.join(word for command in commands for word in command)
        self.has_server = any(map(self.server_of, self.systems))
        self.capitals = {
            "CLIENT_NAMESPACE": link.client.namespace,
            "SERVER_ADDRESS": link.server.address,
        }
        # As with NetPIPE, this machine may drive a peer that `before` starts through ssh.
        self.drives_peer = (
            workload.before[:1] == ["ssh"]
            and workload.command[0] != "ssh"
            and not self.has_server
            and any(map(_ADDRESS.search, workload.command))
        )
        is_placed = "CLIENT_NAMESPACE" in self.text or link.client.address in self.text
        self._moves_load = not (is_placed or self.drives_peer or workload.command[0] == "ssh")
        self._keeps_loopback = is_placed or self.drives_peer
        if address := workload.server_address:
            listening = self._located(address[0]), address[1]
            workload = workload.model_copy(update={"server_address": listening})
        # A meter may need the network, so it stays in the namespace of the process that began this.
        home = "nsenter", f"--net=/proc/{os.getppid()}/ns/net"
        meters = {
            name: meter.model_copy(update={"command": [*home, *_resolved(meter.command)]})
            for name, meter in self.spec.meters.items()
            if meter.command
        }
        changes = {"interface": link.server.interface, "delay_method": "software"}
        self.spec = self.spec.model_copy(
            update=changes | {"workload": workload, "meters": self.spec.meters | meters}
        )

    @property
    def knob_placeholders(self) -> list[str]:
        """A knob that is left alone still fills its placeholder."""
        return getattr(self, "_placeholders", None) or super().knob_placeholders

    def placed(self, command: list[str], is_load: bool) -> list[str]:
        command = list(map(self._located, command))
        return self._link.client.command(*command) if is_load and self._moves_load else command

    def program_of(self, command: Sequence[str]) -> str:
        """What ssh would run on another machine must be on this one."""
        remote = command[2] if command[0] == "ssh" and len(command) > 3 else ""
        is_program = re.fullmatch(r"\w[\w.-]*", remote) and not command[1].startswith("-")
        is_builtin = remote in ("cd", "exec", "ulimit", "export", "source", "for", "while", "if")
        return self._located(remote if is_program and not is_builtin else command[0])

    def leave_alone(self, host: Host, is_machine_wide: bool, say: Say) -> None:
        """Take out the knobs that a veth lacks, and unless asked for, the whole machine's."""
        knobs = knobs_for(self, host)
        wide = [name for name in self.knob_names if knobs[name].is_machine_wide]
        lacking = []
        for name in (name for name in self.knob_names if name not in wide):
            try:
                knobs[name].describe()
            except UserError:
                lacking.append(name)
        names = lacking if is_machine_wide else [*wide, *lacking]
        if wide and not is_machine_wide:
            say(f"Leaving {listed(wide)} alone. Pass --machine-wide to sweep such knobs.")
        if lacking:
            say(f"Leaving out {listed(lacking)}, which the test bed's interface lacks.")
        kept = {}
        for name, system in self.systems.items():
            rest = _without(system, names)
            # Without the knob or policy that it is named for, it would be the baseline mislabelled.
            is_stock = all(levels == ["default"] for levels in levels_of(rest).values())
            is_hollow = rest != system and is_stock and not (rest.server or rest.carb)
            if name != BASELINE and (is_hollow or (system.nmap and not is_machine_wide)):
                say(f"Leaving out the system {name}, which needs such a knob.")
            else:
                kept[name] = rest
        if not (own := {name: kept[name] for name in self.spec.systems if name in kept}):
            raise self.error(("systems",), "none of them has a knob that is left to sweep here.")
        self.systems, self.spec = kept, self.spec.model_copy(update={"systems": own})

    def _located(self, word: str) -> str:
        for name, value in self.capitals.items():
            word = word.replace(name, value)
        return word if self._keeps_loopback else _LOOPBACK.sub(self._link.server.address, word)


def _resolved(command: list[str]) -> list[str]:
    """Find the program now, before `ssh` comes to mean the test bed's client."""
    program = command[0] if "/" in command[0] else shutil.which(command[0]) or command[0]
    return [program, *command[1:]]


def _without(system: System, names: Sequence[str]) -> System:
    changes: dict[str, object] = {name: [] for name in names if name not in system.knobs}
    changes = {name: levels for name, levels in changes.items() if name in System.model_fields}
    changes["knobs"] = {name: levels for name, levels in system.knobs.items() if name not in names}
    # The software delay has no adaptive mode.
    changes["itr_us"] = [level for level in system.itr_us if level != "adaptive"]
    return system.model_copy(update=changes)


@contextmanager
def in_testbed(
    link_name: str,
    path: Path,
    campaign: str | None,
    settings: Settings,
    host: Host,
    is_machine_wide: bool,
    say: Say,
) -> Iterator[SweepFile]:
    """Give the file, with the client's namespace passing for whatever other machine it names."""
    link = Link(link_name)
    file = _TestbedFile(path, campaign, link, settings)
    file.leave_alone(host, is_machine_wide, say)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "ssh").write_text(_SSH.format(namespace=link.client.namespace))
        (folder / "ssh").chmod(0o755)
        if not os.access(folder / "ssh", os.X_OK):
            raise UserError(f"Programs may not run from {folder.parent}. Set TMPDIR to another.")
        os.environ["PATH"] = f"{folder}:{os.environ.get('PATH', os.defpath)}"
        if file.drives_peer:
            answer_any_address(link.client, link.server)
        else:
            answer_any_address(link.server, link.client)
        if "ECHO_PROGRAM" in file.text:
            file.capitals["ECHO_PROGRAM"] = str(build_echo(folder / NAME))
        elif not file.has_server and re.search("sockperf|SERVER_ADDRESS", file.text):
            stack.enter_context(_sockperf_serving(link.server.address))
        elif not file.has_server and not file.drives_peer:
            say("warning: no server runs in the test bed unless the file gives workload.server.")
        yield file


@contextmanager
def _sockperf_serving(address: str) -> Iterator[None]:
    if not shutil.which("sockperf"):
        raise UserError("This file needs sockperf: apt install sockperf")
    with started(["sockperf", "server", "--ip", address], Path()) as process:
        if not wait_until(lambda: bool(run("ss", "-Hlun")), _START_LIMIT_S):
            raise UserError(f"The server did not start: {process.output()}")
        yield
