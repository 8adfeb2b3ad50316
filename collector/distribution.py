"""How to install a package or change a kernel argument, on the distribution that a machine runs."""

import re

from jouletrace.collector.host import Host

# sudo's own PATH leaves out virtual environments, and on RHEL /usr/local/bin too.
AS_ROOT = 'sudo "$(command -v jouletrace)"'
# Debian's names for packages that RHEL calls something else.
_ON_RHEL = {"libbpf1": "libbpf", "iproute2": "iproute", "libc6-dev": "glibc-devel"}
_WITH_LIBBPF_0 = (("ubuntu", "22.04"), ("debian", "11"))


class Distribution:
    def __init__(self, host: Host | None = None) -> None:
        text = (host or Host()).read_optional("/etc/os-release") or ""
        facts = dict(re.findall(r"""^(\w+)=["']?(.*?)["']?$""", text, re.M))
        self._release = facts.get("ID", ""), facts.get("VERSION_ID", "")
        family = {self._release[0], *facts.get("ID_LIKE", "").split()}
        self._is_rhel, self._is_debian = bool(family & {"rhel", "fedora"}), "debian" in family

    def install(self, *packages: str) -> str:
        """Give the command that installs packages, from their names in Debian 12."""
        if self._is_rhel:
            return f"dnf install {' '.join(_ON_RHEL.get(name, name) for name in packages)}"
        older = {"libbpf1": "libbpf0"} if self._release in _WITH_LIBBPF_0 else {}
        return f"apt install {' '.join(older.get(name, name) for name in packages)}"

    def load_module(self, name: str) -> str:
        command = f"modprobe {name}"
        if self._release[0] == "ubuntu":
            # Its smaller kernel packages leave out most drivers.
            return f"{command} || {{ apt install linux-modules-extra-$(uname -r) && {command}; }}"
        return command

    def boot_without(self, argument: str) -> str:
        advice = f"boot without {argument}"
        if self._is_rhel:
            return f"{advice}: grubby --update-kernel=ALL --remove-args={argument}"
        if self._is_debian:
            return f"{advice}: take it out of /etc/default/grub, and run update-grub"
        return advice
