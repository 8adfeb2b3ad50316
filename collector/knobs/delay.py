"""The interrupt delay: the NIC's coalescing, or the kernel's software delay where it has none."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.collector.knobs import ethtool
from jouletrace.collector.knobs.knob import (
    ALONE,
    Grid,
    Knob,
    KnobError,
    Level,
    State,
    Write,
    try_all,
)
from jouletrace.collector.knobs.napi import DEFERRALS, TIMEOUT
from jouletrace.collector.knobs.port import Changes, NoCoalescingError, Port, RefusedError, heeded
from jouletrace.models.labels import listed
from jouletrace.models.runs import Run

Method = Literal["auto", "nic", "software"]

# Empty polls before interrupts come back on. With few, a short lull would end the delay.
_DEFERRED_POLLS = 100


class Delay(Knob):
    """A bridge, bond or VLAN has no interrupts of its own, so its delay is that of its ports."""

    name = "itr_us"
    is_machine_wide = False

    def __init__(self, host: Host, interface: str, method: Method = "auto") -> None:
        super().__init__(host)
        self.interface, self._method = interface, method
        self._folder = f"{NET_FOLDER}/{interface}"

    @property
    def ports(self) -> list[Port]:
        return [Port(self.host, name) for name in self.host.ports_of(self.interface)]

    @property
    def uses_nic(self) -> bool:
        return self._method != "software" and all(port.coalescing() for port in self.ports)

    @property
    def where(self) -> str:
        """Name the ports, for a sentence."""
        names = self.host.ports_of(self.interface)
        return listed(names) + ("" if names == [self.interface] else f", under {self.interface}")

    def require_interface(self) -> None:
        if not self.host.exists(self._folder):
            names = [path.rpartition("/")[2] for path in self.host.glob(NET_FOLDER, "*")]
            raise KnobError(
                f"There is no interface {self.interface!r} here, only {', '.join(names) or 'none'}."
            )

    def describe(self) -> str:
        self.require_interface()
        ports = self.ports
        for port in ports:
            if any(
                self.host.exists(f"{NET_FOLDER}/{port.name}/{f}") for f in ("bridge", "bonding")
            ):
                raise KnobError(f"{port.name} has no ports, and no interrupts of its own to delay.")
        if self.uses_nic:
            drivers = sorted({port.driver_name or "unknown driver" for port in ports})
            words = f"rx-usecs of {self.where} ({', '.join(drivers)})"
            if "virtio_net" in drivers:
                return f"{words}, or the software delay if it refuses"
            return words
        if self._method == "nic":
            lacking = next(port.name for port in ports if not port.coalescing())
            raise KnobError(f'{lacking} has no coalescing. Use delay_method = "software".')
        if not all(port.napis() for port in ports):
            raise KnobError(
                f"{self.interface} has no coalescing, and the software delay needs Linux 5.8."
            )
        return f"the software delay (gro_flush_timeout) of {self.where}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        if level == "adaptive" and not self.uses_nic:
            raise KnobError(f"The software delay of {self.interface} has no adaptive mode.")
        if not isinstance(level, str) and self.uses_nic:
            for port in self.ports:
                port.driver.check(port.driver_name, level)

    def current(self) -> Run:
        fields = self.agreed(self._fields)
        texts = {port.name: _coalescing_words(port) for port in self.ports}
        if len(set(texts.values())) > 1:
            return fields | {"coalescing": ", ".join(f"{n}: {text}" for n, text in texts.items())}
        return fields | ({"coalescing": text} if (text := texts.popitem()[1]) else {})

    def agreed(self, fields_of: Callable[[Port], Run]) -> Run:
        """Give the fields that every port has. If the ports differ, there is no one setting."""
        first, *others = map(fields_of, self.ports)
        return first if all(fields == first for fields in others) else {}

    def snapshot(self) -> State:
        return {"ports": {port.name: port.snapshot() for port in self.ports}}

    def writes(self, level: Level, found: State) -> list[Write]:
        return [
            write
            for port, state in self._found_ports(found)
            for write in port.writes(self._changes(port, level, state))
        ]

    def apply(self, level: Level, found: State) -> None:
        try:
            for port, state in self._found_ports(found):
                self._set(port, level, state)
        except NoCoalescingError:
            is_possible = all(port.napis() for port in self.ports) and not isinstance(level, str)
            if self._method != "auto" or not is_possible:
                raise
            self._method = "software"
            self.apply(level, found)
        if not isinstance(level, str) and "itr_us" not in self.current():
            raise KnobError(f"Set {level:g} µs on {self.where}, but they took different delays.")

    def restore(self, found: State) -> None:
        try_all(*(partial(port.restore, state) for port, state in self._found_ports(found)))

    def _found_ports(self, found: State) -> list[tuple[Port, State]]:
        # A journal of release 0.1.0 holds the named interface's state alone.
        states = found.get("ports") or {self.interface: found}
        return [(Port(self.host, name), state) for name, state in states.items()]

    def _set(self, port: Port, level: Level, found: State) -> None:
        changes = self._changes(port, level, found)
        try:
            port.set(changes, found)
        except RefusedError:
            if self.uses_nic:
                raise
            # The software delay works even so, and the run records what the NIC kept.
            port.set(changes, found | {"nic": None})

    def _changes(self, port: Port, level: Level, found: State) -> Changes:
        """Only one of the two delays acts at a time: the other is set to none."""
        is_software = not isinstance(level, str) and not self.uses_nic
        changes = {}
        if found["nic"]:
            changes = port.driver.fields_for(0 if is_software else level, found["nic"])
        if found["software"]:
            delay_ns = round(float(level) * 1000) if is_software else 0
            changes |= {TIMEOUT: delay_ns, DEFERRALS: _DEFERRED_POLLS if delay_ns else 0}
        return changes

    def _fields(self, port: Port) -> Run:
        nic = port.coalescing()
        delays_ns = {each[TIMEOUT] if each[DEFERRALS] else 0 for each in port.napis()}
        if len(delays_ns) > 1 or not (nic or delays_ns):
            return {}
        if (delay_ns := max(delays_ns, default=0)) or not nic:
            return {"itr_mode": "fixed", "itr_us": delay_ns / 1000, "itr_method": "software"}
        if port.driver.is_adaptive(nic):
            return {"itr_mode": "adaptive", "itr_method": "nic"}
        delay_us = port.driver.delay_us(nic["rx-usecs"])
        method = "nic" if delay_us or self.uses_nic else "software"
        return {"itr_mode": "fixed", "itr_us": delay_us, "itr_method": method}


def _coalescing_words(port: Port) -> str:
    """Give every field in force. One that is left out is 0, as are those that a driver lacks."""
    if not (nic := port.coalescing()):
        return ""
    return ethtool.words({n: value for n, value in heeded(nic).items() if value or n == "rx-usecs"})
