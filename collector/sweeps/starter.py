"""Write a first sweep file, with the delays and frequencies that this machine really has."""

import fcntl
import json
import re
import secrets
import shutil
import socket
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template

from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.collector.knobs.delay import Delay
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import Knob
from jouletrace.collector.meters.choosing import package_meter
from jouletrace.collector.meters.rapl import has_package_zone
from jouletrace.loaders.progress import Say
from jouletrace.loaders.resources import DATA
from jouletrace.loaders.writing import write_whole
from jouletrace.models.errors import UserError
from jouletrace.models.labels import listed, plain

# For each server, its program and its load generator, with the Debian package of each.
PACKAGES = {
    "memcached": {"memcached": "memcached", "memcaslap": "libmemcached-tools"},
    "redis": {"redis-server": "redis-server", "redis-benchmark": "redis-tools"},
    "nginx": {"nginx": "nginx-light", "wrk": "wrk"},
}
_DELAYS_US = (20.0, 50.0, 100.0, 200.0, 400.0)
_CLIENT = "loadgen"
_SOME_ADDRESS = "10.0.0.1"
_SIOCGIFADDR = 0x8915


def write_starter(name: str, path: Path, host: Host, interface: str | None, say: Say) -> None:
    """Write the sweep file, and beside it any configuration that its server needs."""
    delay = Delay(host, interface or _usual_interface(host))
    delay.require_interface()
    address = None if host.is_stand_in else _address_of(delay.interface)
    configuration = path.with_name(f"{path.stem}-server.conf")
    values = {
        "name": name,
        "interface": _toml(delay.interface),
        "address": address or _SOME_ADDRESS,
        "address_remark": "" if address else f" It has no address yet: replace {_SOME_ADDRESS}.",
        "client": _CLIENT,
        "password": secrets.token_hex(8),
        "configuration": _toml(configuration.name),
        "knobs": "\n".join([*_delays(delay), *_frequencies(Frequency(host))]),
        "energy": _comment(_energy_words(host)),
    }

    def filled(template: str, **more: str) -> str:
        return Template((DATA / "starters" / template).read_text("utf-8")).substitute(
            values, **more
        )

    texts = {path: filled("frame.toml", workload=filled(f"{name}.toml").rstrip())}
    if (DATA / "starters" / f"{name}.conf").exists():
        texts[configuration] = filled(f"{name}.conf")
    if taken := [str(each) for each in texts if each.exists()]:
        raise UserError(f"There is already {listed(taken)}. Name another file with -o.")
    for each, text in texts.items():
        write_whole(each, [text.encode()])
    say(f"Wrote {listed(list(map(str, texts)))}, for the interface {delay.interface}.")
    say(_energy_words(host))
    # A user's PATH may lack the folder of servers, which root's has.
    if missing := {
        program: package
        for program, package in PACKAGES[name].items()
        if not shutil.which(program) and not shutil.which(program, path="/usr/sbin")
    }:
        packages = " ".join(missing.values())
        say(f"It needs {listed(list(missing))}. On Debian or Ubuntu: apt install {packages}")


def _usual_interface(host: Host) -> str:
    """Choose the interface of the default route, else the first with a device, else any."""
    routes = re.findall(r"(?m)^(\S+)\t00000000\t", host.read_optional("/proc/net/route") or "")
    folders = [*host.glob(NET_FOLDER, "*/device"), *host.glob(NET_FOLDER, "*/ifindex")]
    names = [*routes, *(folder.split("/")[-2] for folder in folders)]
    return next((name for name in names if name != "lo"), "lo")


def _address_of(interface: str) -> str | None:
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        answer = fcntl.ioctl(any_socket, _SIOCGIFADDR, interface.encode().ljust(40, b"\0"))
        return socket.inet_ntoa(answer[20:24])
    return None


def _delays(delay: Delay) -> Iterator[str]:
    yield _comment(f"The interrupt delay in µs, set through {delay.describe()}.")
    yield f"itr_us = {_numbers(_possible(delay, _DELAYS_US))}"


def _frequencies(frequency: Frequency) -> Iterator[str]:
    try:
        words = f"The CPU frequency in GHz. This machine has {frequency.describe()}."
    except UserError as error:
        yield _comment(f"The CPU frequency is not swept. {error}")
        return
    steps = _possible(frequency, frequency.steps_ghz())
    if boosting := [ghz for ghz in steps if frequency.boosts(ghz)]:
        words += f' Turbo takes {boosting[0]:g} higher, so add it only with turbo = "off".'
    if frequency.takes_only_hints:
        words += " Its driver takes them only as hints: see `jouletrace doctor`."
    yield _comment(words)
    if steps := [ghz for ghz in steps if ghz not in boosting]:
        yield f"dvfs_ghz = {_numbers(sorted({steps[0], steps[len(steps) // 2], steps[-1]}))}"


def _possible(knob: Knob, levels: Sequence[float]) -> list[float]:
    possible = []
    for level in levels:
        with suppress(UserError):
            knob.check(level)
            possible.append(level)
    return possible


def _energy_words(host: Host) -> str:
    if has_package_zone(host):
        return "The processor's energy is measured through RAPL."
    if meter := package_meter(host):
        return f"The processor's energy is measured through {meter.source}."
    return "No energy meter was found, so settings are compared by their CPU busy time."


def _numbers(values: Sequence[float]) -> str:
    return f"[{', '.join(map(plain, values))}]"


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _comment(words: str) -> str:
    return textwrap.fill(words, 100, initial_indent="# ", subsequent_indent="# ")
