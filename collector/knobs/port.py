"""All that delays one network port's interrupts: its coalescing and the kernel's deferral."""

import errno
from collections.abc import Mapping
from functools import partial

from jouletrace.collector.host import NET_FOLDER, Host
from jouletrace.collector.knobs import ethtool, napi
from jouletrace.collector.knobs.drivers import DRIVERS, Driver
from jouletrace.collector.knobs.ethtool import FLAGS, Coalescing
from jouletrace.collector.knobs.knob import (
    CoalescingWrite,
    FileWrite,
    KnobError,
    NapiWrite,
    State,
    Write,
    try_all,
    wait_until,
    write_checked,
)
from jouletrace.collector.knobs.napi import DEFERRALS, SUSPENSION, TIMEOUT, Napi

# The files that set a NAPI attribute for all queues at once.
_FILE_OF = {TIMEOUT: "gro_flush_timeout", DEFERRALS: "napi_defer_hard_irqs"}
_LINK_LIMIT_S = 30

# New values for some coalescing fields and NAPI attributes, by name.
Changes = Mapping[str, int]


class RefusedError(KnobError):
    """The driver refused some coalescing fields."""


class NoCoalescingError(RefusedError):
    """Some drivers, such as virtio_net, report coalescing and then cannot set it."""


class Port:
    def __init__(self, host: Host, name: str) -> None:
        self._host, self.name, self._folder = host, name, f"{NET_FOLDER}/{name}"
        self.driver_name = host.driver_of(name) or ""
        self.driver = DRIVERS.get(self.driver_name, Driver())

    def coalescing(self) -> Coalescing | None:
        try:
            return self._read_nic()
        except OSError:
            return None

    def napis(self) -> list[Napi]:
        """Give the settings of each queue, or on older kernels the ones that all queues share."""
        files = self._files()
        shared = [{name: files[file] for name, file in _FILE_OF.items()}] if files else []
        return list(napi.read_napis(self._host, self.name).values()) or shared

    def snapshot(self) -> State:
        napis = list(napi.read_napis(self._host, self.name).values())
        return {"nic": self.coalescing(), "software": self._files(), "napis": napis}

    def writes(self, changes: Changes) -> list[Write]:
        writes: list[Write] = []
        if fields := _among(changes, ethtool.FIELDS):
            writes.append(CoalescingWrite(self.name, fields))
        for name, value in _among(changes, tuple(_FILE_OF)).items():
            writes.append(FileWrite(f"{self._folder}/{_FILE_OF[name]}", value))
        if SUSPENSION in changes:
            writes.append(NapiWrite(self.name, _among(changes, (SUSPENSION,))))
        return writes

    def set(self, changes: Changes, base: State) -> None:
        """Make the port as in the snapshot `base`, but for the changes. Drivers may round them."""
        if base["nic"]:
            self._write_nic(base["nic"] | _among(changes, ethtool.FIELDS))
        files = {file: changes[name] for name, file in _FILE_OF.items() if name in changes}
        for file, value in (base["software"] | files).items():
            write_checked(self._host, f"{self._folder}/{file}", value)
        own = _among(changes, (TIMEOUT, DEFERRALS, SUSPENSION))
        self._write_napis([each | own for each in base["napis"]])

    def restore(self, found: State) -> None:
        steps = [partial(self._restore_nic, found["nic"])] if found["nic"] else []
        steps += [
            partial(write_checked, self._host, f"{self._folder}/{file}", value)
            for file, value in found["software"].items()
        ]
        try_all(*steps, partial(self._write_napis, found.get("napis", [])))

    def _files(self) -> dict[str, int]:
        texts = {f: self._host.read_optional(f"{self._folder}/{f}") for f in _FILE_OF.values()}
        values = {file: int(text) for file, text in texts.items() if text}
        return values if len(values) == len(texts) else {}

    def _write_napis(self, wanted: list[Napi]) -> None:
        """By position, since a NAPI's id changes when its NIC is reset."""
        if not wanted:
            return
        now = napi.read_napis(self._host, self.name)
        if len(now) != len(wanted):
            wanted = wanted[:1] * len(now)
        try:
            for (napi_id, values), own in zip(now.items(), wanted, strict=True):
                if values != own:
                    napi.write_napi(napi_id, own)
        except OSError as error:
            raise KnobError(f"Cannot set the NAPIs of {self.name}: {error.strerror}.") from error
        if (taken := list(napi.read_napis(self._host, self.name).values())) != wanted:
            raise KnobError(f"Set the NAPIs of {self.name} to {wanted}, but they have {taken}.")

    def _read_nic(self) -> Coalescing:
        return _with_plain_flags(ethtool.read_coalescing(self._host, self.name))

    def _write_nic(self, wanted: Coalescing) -> Coalescing:
        """Give what the NIC then has. Drivers may round a value, but not change the mode."""
        carrier = partial(self._host.read_optional, f"{self._folder}/carrier")
        had_link, write = carrier() == "1", partial(ethtool.write_coalescing, self._host, self.name)
        asked = wanted
        try:
            now = self._read_nic()
            if not (asked := _differing(wanted, now)):
                return now
            if any(wanted[flag] and f"{flag[-2:]}-usecs" in asked for flag in FLAGS):
                # i40e and ice refuse a new delay together with its adaptive flag.
                write(wanted | dict.fromkeys(FLAGS, 0))
            write(wanted)
            if _differing(heeded(wanted), self._read_nic()):
                # mlx5 and bnxt discard the values in a call that turns an adaptive flag off.
                write(wanted)
            now = self._read_nic()
        except OSError as error:
            kind = NoCoalescingError if error.errno == errno.EOPNOTSUPP else RefusedError
            advice = " Run as root." if error.errno == errno.EPERM else ""
            raise kind(
                f"Cannot set {ethtool.words(asked)} on {self.name}: {error.strerror}.{advice}"
            ) from error
        # ixgbe resets the NIC when the delay crosses 10 µs.
        if had_link and not wait_until(lambda: carrier() == "1", _LINK_LIMIT_S):
            raise KnobError(
                f"The link of {self.name} is still down {_LINK_LIMIT_S} s after setting "
                f"{ethtool.words(asked)}."
            )
        is_same_mode = self.driver.is_adaptive(now) == self.driver.is_adaptive(wanted)
        if not is_same_mode or now["adaptive-tx"] != wanted["adaptive-tx"]:
            raise self._not_taken(wanted, now)
        return now

    def _restore_nic(self, found: Coalescing) -> None:
        found = _with_plain_flags(found)
        if _differing(heeded(found), now := self._write_nic(found)):
            raise self._not_taken(found, now)

    def _not_taken(self, wanted: Coalescing, now: Coalescing) -> KnobError:
        asked = _differing(heeded(wanted), now)
        taken = ethtool.words({name: now[name] for name in asked})
        return KnobError(f"Set {ethtool.words(asked)} on {self.name}, but it has {taken}.")


def heeded(nic: Coalescing) -> Coalescing:
    """Leave out what an adaptive flag overrides: drivers report there whatever they last chose."""
    overridden = [
        f"{flag[-2:]}-{end}" for flag in FLAGS if nic[flag] for end in ("usecs", "frames")
    ]
    return {name: value for name, value in nic.items() if name not in overridden}


def _with_plain_flags(nic: Coalescing) -> Coalescing:
    """bnxt reports an adaptive flag as one of its own bits."""
    return nic | {flag: int(bool(nic[flag])) for flag in FLAGS}


def _differing(wanted: Coalescing, now: Coalescing) -> Coalescing:
    return {name: value for name, value in wanted.items() if now[name] != value}


def _among(changes: Changes, names: tuple[str, ...]) -> dict[str, int]:
    return {name: value for name, value in changes.items() if name in names}
