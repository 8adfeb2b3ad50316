"""What the kernel says of a network interface in this process's namespace."""

import os
import re
import socket
from dataclasses import dataclass, replace

from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.models.errors import UserError

COUNTED = ("rx_packets", "rx_bytes", "tx_packets", "tx_bytes")
# As in eth0-TxRx-3, eth0-rx-3, virtio0-input.3 and mlx5_comp3@pci:0000:03:00.0.
_QUEUE_IN_NAME = re.compile(
    r"(?:rx|tx|input|output|comp|fp|queue|eth\w*)[-._]?(\d+)(?:@.*)?$", re.I
)


@dataclass(frozen=True)
class Interface:
    name: str
    index: int
    # Indexes repeat from one namespace to the next.
    namespace_inode: int
    # Under a bridge, bond or VLAN: the interfaces that have its interrupts and polls.
    lower: tuple["Interface", ...] = ()

    @classmethod
    def find(cls, name: str) -> "Interface":
        indexes = {known: index for index, known in socket.if_nameindex()}
        if name not in indexes:
            raise UserError(
                f"There is no interface {name!r} here, only {', '.join(indexes)}. For one in "
                "another namespace, use `ip netns exec NAME jouletrace …`."
            )
        found, host = cls(name, indexes[name], os.stat("/proc/thread-self/ns/net").st_ino), Host()
        if not found._is_in_sysfs(host) or (ports := host.ports_of(name)) == [name]:
            return found
        return replace(found, lower=tuple(map(cls.find, ports)))

    @property
    def ports(self) -> tuple["Interface", ...]:
        """The interfaces to trace."""
        return self.lower or (self,)

    def port_counters(self) -> dict[str, int]:
        """Sum the counters of its ports. Gives nothing if one of them is gone."""
        each = [port.counters() for port in self.ports]
        return {name: sum(own[name] for own in each) for name in COUNTED} if all(each) else {}

    def rx_queues(self, host: Host) -> int:
        """Count the receive queues of its ports."""
        return sum(len(host.glob(port._folder, "queues/rx-*")) or 1 for port in self.ports)

    def counters(self) -> dict[str, int]:
        """From procfs, which unlike sysfs follows the namespace without being mounted again."""
        for line in Host().read("/proc/thread-self/net/dev").splitlines():
            name, _, numbers = line.rpartition(":")
            if name.strip() == self.name:
                fields = numbers.split()
                return {n: int(fields[at]) for n, at in zip(COUNTED, (1, 0, 9, 8), strict=True)}
        return {}

    def received_packets(self) -> int:
        if not (counters := self.counters()):
            raise UserError(f"The interface {self.name} is gone.")
        return counters["rx_packets"]

    def interrupts(self, host: Host) -> dict[int, int | None]:
        """Each of the device's interrupts, with the queue that its name gives."""
        if self.lower:
            return {irq: n for port in self.lower for irq, n in port.interrupts(host).items()}
        if not self._is_in_sysfs(host):
            return {}
        # A virtio interface's interrupts belong to the PCI device above it.
        folders = [f"{self._folder}/device", f"{self._folder}/device/.."]
        folders = folders if host.driver_of(self.name) == "virtio_net" else folders[:1]
        numbers = [
            int(path.rpartition("/")[2]) for at in folders for path in host.glob(at, "msi_irqs/*")
        ] or [int(host.read_optional(f"{at}/irq") or 0) for at in folders]
        actions = {
            irq: host.read_optional(f"/sys/kernel/irq/{irq}/actions") for irq in numbers if irq
        }
        own = [self.name, *(host.path(at).resolve().name for at in folders[:1])]
        # Where no PCI device lists them, interrupts go by the interface's or device's name.
        for path in [] if actions else host.glob("/sys/kernel/irq", "*/actions"):
            action = host.read_optional(path) or ""
            if any(re.match(rf"{re.escape(name)}($|[-@])", action) for name in own):
                actions[int(path.split("/")[-2])] = action
        return {irq: self._queue(action) for irq, action in actions.items() if action}

    def _is_in_sysfs(self, host: Host) -> bool:
        """sysfs shows the namespace that it was mounted in, which may not be this one."""
        return host.read_optional(f"{self._folder}/ifindex") == str(self.index)

    def _queue(self, action: str) -> int | None:
        found = _QUEUE_IN_NAME.search(action.replace(self.name, "eth_", 1))
        return int(found[1]) if found else None

    @property
    def _folder(self) -> str:
        return f"{NET_FOLDER}/{self.name}"
