"""Write a setting down as a shell script, a systemd unit or a tuned profile."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from jouletrace.collector.applying.setting import Application
from jouletrace.collector.host import Host
from jouletrace.collector.knobs import ethtool
from jouletrace.collector.knobs.declared import SYSCTL_FOLDER
from jouletrace.collector.knobs.knob import CoalescingWrite, FileWrite, NapiWrite, Write
from jouletrace.collector.knobs.port import Port
from jouletrace.models.errors import UserError

# Such words mean the same to a shell, to systemd and to tuned, so that nothing needs quoting.
_PLAIN = re.compile(r"[\w/.:+-]+", re.ASCII)
_NUMBERED_FOLDER = re.compile(r"(?<=/cpu)\d+|(?<=/policy)\d+")

Step = FileWrite | CoalescingWrite


def script(kind: str, application: Application, title: str) -> str:
    """`kind` is sh, systemd or tuned. The title goes into a comment."""
    knobs = application.writes().values()
    steps = [step for writes in knobs for step in _steps(application.host, writes)]
    heading = "# " + re.sub(r"[^\w ,.:()/+=-]", "?", title)
    return "\n".join(_KINDS[kind](steps, application, heading)) + "\n"


def _steps(host: Host, writes: Sequence[Write]) -> list[Step]:
    """Fold a write that all CPUs get into one with a wildcard. Each keeps its order of writes."""
    turns: Counter[str] = Counter()
    alike: dict[tuple[int, str, str | int], list[str]] = {}
    steps: list[Step] = []
    for write in writes:
        if isinstance(write, NapiWrite):
            if any(write.attributes.values()):
                raise UserError(
                    "No common tool sets irq_suspend_us. Run `jouletrace apply` at boot."
                )
            continue
        words = (
            [write.path, str(write.value)] if isinstance(write, FileWrite) else [write.interface]
        )
        if odd := [word for word in words if not _PLAIN.fullmatch(word)]:
            raise UserError(f"{odd[0]!r} has characters that a script could misread.")
        if isinstance(write, CoalescingWrite):
            steps.append(write)
            continue
        turns[folder := write.path.rpartition("/")[0]] += 1
        pattern = _NUMBERED_FOLDER.sub("*", write.path)
        alike.setdefault((turns[folder], pattern, write.value), []).append(write.path)
    for (_, pattern, value), paths in sorted(alike.items(), key=lambda entry: entry[0][0]):
        is_every = set(paths) == set(host.glob("/", pattern.lstrip("/")))
        steps += [FileWrite(path, value) for path in ([pattern] if is_every else paths)]
    return steps


def _flags_first(host: Host, write: CoalescingWrite) -> Iterator[str]:
    """Give calls that turn adaptive modes off, which some drivers need before a delay.

    They may fail: after a restart, a driver may have a mode that it lacks or has off now.
    """
    if not Port(host, write.interface).driver.default_mode:
        for way in ("rx", "tx"):
            if f"{way}-usecs" in write.fields:
                yield f"ethtool -C {write.interface} adaptive-{way} off"


def _commands(steps: Sequence[Step], application: Application) -> Iterator[tuple[str, bool]]:
    """Give each shell command, and whether it must succeed."""
    for step in steps:
        if isinstance(step, FileWrite):
            yield f"echo {step.value} | tee {step.path} > /dev/null", True
            continue
        yield from ((command, False) for command in _flags_first(application.host, step))
        command = f"ethtool -C {step.interface} {ethtool.words(step.fields)}"
        yield command, not application.is_software_delay


def _sh(steps: Sequence[Step], application: Application, heading: str) -> Iterator[str]:
    yield from ("#!/bin/sh", heading, "# Run it as root at each start, once the network is up.")
    yield "set -e"
    for command, is_needed in _commands(steps, application):
        yield command if is_needed else f"{command} 2> /dev/null || true"


def _systemd(steps: Sequence[Step], application: Application, heading: str) -> Iterator[str]:
    yield heading
    yield "# Save it as /etc/systemd/system/jouletrace-setting.service, and run"
    yield "# systemctl enable --now jouletrace-setting"
    yield from ("[Unit]", "Description=Network and processor setting chosen with jouletrace")
    yield from ("Wants=network-online.target", "After=network-online.target tuned.service")
    yield from ("", "[Service]", "Type=oneshot", "RemainAfterExit=yes")
    for command, is_needed in _commands(steps, application):
        yield f"ExecStart={'' if is_needed else '-'}/bin/sh -c '{command}'"
    yield from ("", "[Install]", "WantedBy=multi-user.target")


def _tuned(steps: Sequence[Step], application: Application, heading: str) -> Iterator[str]:
    """tuned takes one value for a key, so only the last write to each stays.

    Its own coalesce option is no use: version 2.20 skips it when ethtool prints a field that it
    does not know, as ethtool 6.1 always does. So variables run ethtool as the profile loads.
    """
    sections: dict[str, dict[str, str | int]] = {"sysfs": {}, "sysctl": {}}
    for step in (step for step in steps if isinstance(step, FileWrite)):
        section, key = "sysfs", step.path
        if key.startswith(SYSCTL_FOLDER):
            section, key = "sysctl", key.removeprefix(f"{SYSCTL_FOLDER}/").replace("/", ".")
        sections[section].pop(key, None)
        sections[section][key] = step.value
    yield heading
    yield "# Save it as jouletrace/tuned.conf in /etc/tuned/profiles, or else in /etc/tuned,"
    yield "# and run: tuned-adm profile jouletrace"
    yield from ("[main]", "summary=Network and processor setting chosen with jouletrace")
    if nic_steps := [step for step in steps if isinstance(step, CoalescingWrite)]:
        yield from ("", "[variables]")
    for number, (command, _) in enumerate(_commands(nic_steps, application), 1):
        yield from (f"# {command}", f"ethtool_{number}=${{f:exec:{command.replace(' ', ':')}}}")
    for section, values in sections.items():
        if values:
            yield from ("", f"[{section}]", *(f"{key}={value}" for key, value in values.items()))


_KINDS: dict[str, Callable[[Sequence[Step], Application, str], Iterator[str]]] = {
    "sh": _sh,
    "systemd": _systemd,
    "tuned": _tuned,
}
