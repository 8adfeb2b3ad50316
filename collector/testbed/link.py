"""Two new network namespaces, joined by a veth pair whose server end polls with NAPI."""

import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Network

from jouletrace.models.errors import UserError

PROGRAMS = ("ip", "ethtool")


def run(*command: str, given: str = "") -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, input=given)
    except OSError as error:
        raise UserError(f"Cannot run {command[0]}: {error.strerror}.") from error
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout


@dataclass(frozen=True)
class End:
    namespace: str
    interface: str
    address: str
    mac: str

    def command(self, *arguments: object) -> list[str]:
        """The same command, run in this namespace."""
        return ["ip", "netns", "exec", self.namespace, *map(str, arguments)]

    def read(self, name: str) -> str:
        """One of the interface's sysfs files, such as statistics/rx_packets."""
        return run(*self.command("cat", f"/sys/class/net/{self.interface}/{name}")).strip()

    def write(self, name: str, value: int) -> None:
        command = self.command("tee", f"/sys/class/net/{self.interface}/{name}")
        subprocess.run(command, input=f"{value}\n".encode(), stdout=subprocess.DEVNULL, check=True)


@dataclass(frozen=True)
class Link:
    name: str

    @property
    def server(self) -> End:
        return End(f"{self.name}-server", "server0", "10.77.0.1", "02:77:00:00:00:01")

    @property
    def client(self) -> End:
        return End(f"{self.name}-client", "client0", "10.77.0.2", "02:77:00:00:00:02")


@contextmanager
def veth_link(*, threaded: bool = False) -> Iterator[Link]:
    """It carries nothing unasked: no IPv6, no ARP. On exit, whatever runs in it is killed."""
    link = Link(f"jouletrace-{uuid.uuid4().hex[:8]}")
    server, client = link.server, link.client
    with ExitStack() as stack:
        for end in (server, client):
            run("ip", "netns", "add", end.namespace)
            stack.callback(_remove, end.namespace)
        first, second = (
            ("name", end.interface, "address", end.mac, "netns", end.namespace)
            for end in (server, client)
        )
        run("ip", "link", "add", *first, "type", "veth", "peer", *second)
        # veth uses NAPI only with GRO on at the receiver and TSO off at the sender.
        run(*server.command("ethtool", "-K", server.interface, "gro", "on"))
        run(*client.command("ethtool", "-K", client.interface, "tso", "off"))
        _bring_up(server, client)
        _bring_up(client, server)
        if threaded:
            server.write("threaded", 1)
        yield link


def _bring_up(end: End, peer: End) -> None:
    ip, device = ("ip", "-n", end.namespace), ("dev", end.interface)
    # A kernel without IPv6 refuses this, and needs it no more.
    with suppress(UserError):
        run(*ip, "link", "set", *device, "addrgenmode", "none")
    run(*ip, "address", "add", f"{end.address}/24", *device)
    run(*ip, "link", "set", "lo", "up")
    run(*ip, "link", "set", *device, "up")
    run(*ip, "neighbour", "add", peer.address, "lladdr", peer.mac, *device, "nud", "permanent")


def answer_any_address(end: End, peer: End) -> None:
    """Make every IPv4 address outside the link this end's own, to pass for any machine."""
    others = IPv4Network("0.0.0.0/0").address_exclude(IPv4Network(f"{end.address}/24", False))
    routes = "".join(f"route add local {network} dev lo\n" for network in others)
    run("ip", "-n", end.namespace, "-batch", "-", given=routes)
    run("ip", "-n", peer.namespace, "route", "add", "default", "via", end.address)


def _remove(namespace: str) -> None:
    """A process left inside would keep the namespace alive."""
    for pid in run("ip", "netns", "pids", namespace).split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    run("ip", "netns", "delete", namespace)
