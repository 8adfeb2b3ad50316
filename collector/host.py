"""All access to sysfs and procfs, so that the same code runs on a tree that stands in for them."""

import errno
import os
from pathlib import Path

from jouletrace.loaders.settings import Settings
from jouletrace.models.errors import UserError

CPU_FOLDER = "/sys/devices/system/cpu"
NET_FOLDER = "/sys/class/net"
POWERCAP_FOLDER = "/sys/class/powercap"


class HostError(UserError):
    """A read or write that the machine refused."""

    def __init__(self, action: str, path: str, error: OSError) -> None:
        self.is_forbidden = error.errno in (errno.EACCES, errno.EPERM)
        advice = " Run as root." if self.is_forbidden and os.geteuid() else ""
        super().__init__(f"Cannot {action} {path}: {error.strerror}.{advice}")


class Host:
    """Paths are written as on a real machine, whatever the root."""

    def __init__(self, root: Path = Path("/"), state_folder: str = "") -> None:
        self.root, self.state_folder = root, state_folder

    @classmethod
    def from_settings(cls, settings: Settings) -> "Host":
        root = Path(settings.host_root or "/").expanduser().absolute()
        if not root.is_dir():
            raise UserError(f"--host-root {root} is not a folder.")
        return cls(root, settings.state_folder)

    @property
    def is_stand_in(self) -> bool:
        return self.root != Path("/")

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def exists(self, name: str) -> bool:
        return self.path(name).exists()

    def glob(self, folder: str, pattern: str) -> list[str]:
        """In natural order: cpu2 before cpu10."""
        found = ("/" + str(path.relative_to(self.root)) for path in self.path(folder).glob(pattern))
        return sorted(found, key=lambda name: (len(name), name))

    def read(self, name: str) -> str:
        try:
            # Not through pathlib: a trial reads thousands of files on a large server.
            with open(f"{self.root}/{name}", "rb", buffering=0) as file:
                return file.read().decode(errors="replace").strip()
        except OSError as error:
            raise HostError("read", name, error) from error

    def read_optional(self, name: str) -> str | None:
        try:
            return self.read(name)
        except HostError:
            return None

    def write(self, name: str, value: str | int) -> None:
        """Never creates the file: a knob that is absent must not seem to work."""
        try:
            # Not through pathlib, which would double the time that NMAP takes to write.
            descriptor = os.open(f"{self.root}/{name}", os.O_WRONLY | os.O_TRUNC)
            try:
                os.write(descriptor, f"{value}\n".encode())
            finally:
                os.close(descriptor)
        except OSError as error:
            raise HostError(f"write {value} to", name, error) from error

    def driver_of(self, interface: str) -> str | None:
        link = self.path(f"{NET_FOLDER}/{interface}/device/driver")
        return link.resolve().name if link.exists() else None

    def is_real_interface(self, interface: str) -> bool:
        """An interface that is only in a stand-in tree must not reach a real one of its name."""
        return self.path(f"{NET_FOLDER}/{interface}").resolve().is_relative_to("/sys")

    def ports_of(self, interface: str) -> list[str]:
        """List the interfaces at the bottom of a bridge, bond or VLAN. Any other is its own port.

        Where some are hardware, the rest are left out: they lead to guests and containers.
        """
        links = self.glob(f"{NET_FOLDER}/{interface}", "lower_*")
        lower = (link.rpartition("/")[2].removeprefix("lower_") for link in links)
        ports = list(dict.fromkeys(port for name in lower for port in self.ports_of(name)))
        hardware = [port for port in ports if self.exists(f"{NET_FOLDER}/{port}/device")]
        return hardware or ports or [interface]

    def online_cpus(self) -> list[int]:
        return cpu_list(self.read(f"{CPU_FOLDER}/online"))


def cpu_list(text: str) -> list[int]:
    """From the kernel's form, such as 0-3,8."""
    spans = [part.split("-") for part in text.replace(" ", ",").split(",") if part]
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]
