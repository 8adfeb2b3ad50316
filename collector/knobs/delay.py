"""The interrupt delay: the NIC's coalescing, or the kernel's software delay where it has none."""

import errno
from functools import partial
from typing import Literal

from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.collector.knobs import ethtool
from jouletrace.collector.knobs.ethtool import Coalescing
from jouletrace.collector.knobs.knob import (
    Knob,
    KnobError,
    Level,
    State,
    try_all,
    wait_until,
    write_checked,
)
from jouletrace.models.runs import Run

Method = Literal["auto", "nic", "software"]

_TIMEOUT, _DEFERRALS = "gro_flush_timeout", "napi_defer_hard_irqs"
# Empty polls before interrupts come back on. With few, a short lull would end the delay.
_DEFERRED_POLLS = 100
_LINK_LIMIT_S = 30

# These drivers have no adaptive flag: their lowest rx-usecs name adaptive modes, not delays.
# For each, the default mode, the highest mode, and the shortest true delay.
_CODED = {
    **dict.fromkeys(("ixgbe", "ixgbevf"), (1, 1, 2)),
    **dict.fromkeys(("igb", "igc"), (3, 3, 10)),
    **dict.fromkeys(("e1000", "e1000e"), (3, 4, 10)),
}
_ADAPTIVE_BY_DEFAULT = frozenset({*_CODED, "i40e", "iavf", "ice", "mlx4_core", "mlx5_core"})
# Their register drops the lowest bit, though the driver reads back what it was given.
_EVEN_ONLY = ("ixgbe", "ixgbevf")
_IXGBE_MOST_US = 1022


class _NoCoalescingError(KnobError):
    """Some drivers, such as virtio_net, report coalescing and then cannot set it."""


class Delay(Knob):
    name = "itr_us"

    def __init__(self, host: Host, interface: str, method: Method = "auto") -> None:
        super().__init__(host)
        self.interface, self._method = interface, method
        self._folder = f"{NET_FOLDER}/{interface}"
        self.driver = host.driver_of(interface) or ""

    @property
    def uses_nic(self) -> bool:
        return self._method != "software" and self._coalescing() is not None

    def require_interface(self) -> None:
        if not self.host.exists(self._folder):
            names = [path.rpartition("/")[2] for path in self.host.glob(NET_FOLDER, "*")]
            raise KnobError(
                f"There is no interface {self.interface!r} here, only {', '.join(names) or 'none'}."
            )

    def describe(self) -> str:
        self.require_interface()
        if self.uses_nic:
            words = f"rx-usecs of {self.interface} ({self.driver or 'unknown driver'})"
            if self.driver == "virtio_net":
                return f"{words}, or the software delay if it refuses"
            return words
        if self._method == "nic":
            raise KnobError(f'{self.interface} has no coalescing. Use delay_method = "software".')
        if not self._software():
            raise KnobError(
                f"{self.interface} has no coalescing, and the software delay needs Linux 5.8."
            )
        return f"the software delay ({_TIMEOUT}) of {self.interface}"

    def check(self, level: Level) -> None:
        self.describe()
        if level == "adaptive" and not self.uses_nic:
            raise KnobError(f"The software delay of {self.interface} has no adaptive mode.")
        if isinstance(level, str) or not self.uses_nic:
            return
        if level != int(level):
            raise KnobError(f"A NIC takes whole microseconds, not {level:g}.")
        if self.driver in _CODED and 0 < level < (least_us := _CODED[self.driver][2]):
            raise KnobError(
                f"{self.driver} has no delay of {level:g} µs: use 0, or {least_us} and more."
            )
        if self.driver in _EVEN_ONLY and level > _IXGBE_MOST_US:
            raise KnobError(f"{self.driver} takes at most {_IXGBE_MOST_US} µs, not {level:g}.")

    def current(self) -> Run:
        software, nic = self._software(), self._coalescing()
        is_deferring = bool(software) and all(software.values())
        if software and (is_deferring or nic is None or self._method == "software"):
            delay_us = software[_TIMEOUT] / 1000 if is_deferring else 0.0
            return {"itr_mode": "fixed", "itr_us": delay_us, "itr_method": "software"}
        if nic is None:
            return {}
        if self._is_adaptive(nic):
            return {"itr_mode": "adaptive", "itr_method": "nic"}
        delay_us = nic["rx-usecs"] & ~1 if self.driver in _EVEN_ONLY else nic["rx-usecs"]
        return {"itr_mode": "fixed", "itr_us": float(delay_us), "itr_method": "nic"}

    def snapshot(self) -> State:
        return {"nic": self._coalescing(), "software": self._software()}

    def apply(self, level: Level, found: State) -> None:
        if self.uses_nic:
            try:
                self._write_nic(self._wanted(level, found["nic"]))
                self._write_software(dict.fromkeys(found["software"], 0))
                return
            except _NoCoalescingError:
                if self._method == "nic" or isinstance(level, str) or not found["software"]:
                    raise
                self._method = "software"
        delay_ns = 0 if isinstance(level, str) else round(level * 1000)
        self._write_software({_TIMEOUT: delay_ns, _DEFERRALS: _DEFERRED_POLLS if delay_ns else 0})

    def restore(self, found: State) -> None:
        steps = [partial(self._write_software, {name: n}) for name, n in found["software"].items()]
        if found["nic"]:
            steps.append(partial(self._restore_nic, found["nic"]))
        try_all(*steps)

    def _coalescing(self) -> Coalescing | None:
        try:
            return ethtool.read_coalescing(self.host, self.interface)
        except OSError:
            return None

    def _software(self) -> dict[str, int]:
        texts = {n: self.host.read_optional(f"{self._folder}/{n}") for n in (_TIMEOUT, _DEFERRALS)}
        values = {name: int(text) for name, text in texts.items() if text}
        return values if len(values) == len(texts) else {}

    def _is_adaptive(self, nic: Coalescing) -> bool:
        is_coded = self.driver in _CODED and 0 < nic["rx-usecs"] <= _CODED[self.driver][1]
        return is_coded or bool(nic["adaptive-rx"])

    def _wanted(self, level: Level, found: Coalescing) -> Coalescing:
        if not isinstance(level, str):
            return found | {"adaptive-rx": 0, "rx-usecs": int(level)}
        keeps_found = level == "default" and self.driver not in _ADAPTIVE_BY_DEFAULT
        if keeps_found or self._is_adaptive(found):
            return found
        if self.driver in _CODED:
            return found | {"rx-usecs": _CODED[self.driver][0]}
        return found | {"adaptive-rx": 1}

    def _write_software(self, values: dict[str, int]) -> None:
        for name, value in values.items():
            write_checked(self.host, f"{self._folder}/{name}", value)

    def _write_nic(self, wanted: Coalescing) -> Coalescing:
        """Gives what the NIC then has. Drivers may round the delay, but not change its mode."""
        carrier = partial(self.host.read_optional, f"{self._folder}/carrier")
        had_link = carrier() == "1"
        try:
            now = ethtool.read_coalescing(self.host, self.interface)
            if now == wanted:
                return now
            if wanted["adaptive-rx"] and now["rx-usecs"] != wanted["rx-usecs"]:
                # i40e and ice refuse a new rx-usecs together with the adaptive flag.
                ethtool.write_coalescing(self.host, self.interface, wanted | {"adaptive-rx": 0})
            ethtool.write_coalescing(self.host, self.interface, wanted)
            now = ethtool.read_coalescing(self.host, self.interface)
        except OSError as error:
            kind = _NoCoalescingError if error.errno == errno.EOPNOTSUPP else KnobError
            advice = " Run as root." if error.errno == errno.EPERM else ""
            raise kind(
                f"Cannot set {_words(wanted)} on {self.interface}: {error.strerror}.{advice}"
            ) from error
        # ixgbe resets the NIC when the delay crosses 10 µs.
        if had_link and not wait_until(lambda: carrier() == "1", _LINK_LIMIT_S):
            raise KnobError(
                f"The link of {self.interface} is still down {_LINK_LIMIT_S} s after setting "
                f"{_words(wanted)}."
            )
        if self._is_adaptive(now) != self._is_adaptive(wanted):
            raise KnobError(f"Set {_words(wanted)} on {self.interface}, but it has {_words(now)}.")
        return now

    def _restore_nic(self, found: Coalescing) -> None:
        now = self._write_nic(found)
        # Under the adaptive flag, some drivers report whatever delay they last chose.
        if now["rx-usecs"] != found["rx-usecs"] and not found["adaptive-rx"]:
            raise KnobError(f"Set {_words(found)} on {self.interface}, but it has {_words(now)}.")


def _words(nic: Coalescing) -> str:
    return f"adaptive-rx {'on' if nic['adaptive-rx'] else 'off'} rx-usecs {nic['rx-usecs']}"
