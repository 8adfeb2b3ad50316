"""A stored run's setting as knobs of this machine: set for good, or compared with what it has."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from jouletrace.collector.host import CPU_FOLDER, Host
from jouletrace.collector.knobs import fields_of, knobs_of, to_hold
from jouletrace.collector.knobs.control import take_control
from jouletrace.collector.knobs.delay import Delay, Method
from jouletrace.collector.knobs.journal import StateFolder
from jouletrace.collector.knobs.knob import (
    CoalescingWrite,
    FileWrite,
    Level,
    State,
    Write,
    level_of,
)
from jouletrace.collector.knobs.port import Port
from jouletrace.collector.knobs.sleep import SleepLimit
from jouletrace.collector.machine import driver_names, processor_name
from jouletrace.collector.sweeps.spec import KNOB_NAMES, System
from jouletrace.loaders.progress import Say
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import GOVERNORS, KNOB_PREFIX, knobs_among
from jouletrace.models.labels import listed, plain
from jouletrace.models.runs import Run

# The share by which a value may read otherwise than it was written, because hardware rounds it.
_ROUNDING = {"power_limit_uw": 0.01, "scaling_setspeed": 0.05}
_E1000_ROUNDING = 0.04


class Application:
    """Making one checks the setting against the machine, and changes nothing."""

    def __init__(self, host: Host, interface: str, run: Mapping[str, Any], say: Say) -> None:
        self.host, self._say = host, say
        self.levels, self.others = levels_of(run)
        if not self.levels:
            raise UserError("It names no knob that can be set on a machine.")
        if self.others:
            others = listed(self.others)
            say(f"warning: set these yourself, since they are no built-in knobs: {others}.")
        Delay(host, interface).require_interface()
        self.method = _method(run, Delay(host, interface))
        self._knobs = knobs_of(host, interface, self.method, self.levels)
        self._check()
        delay = self._knobs[Delay.name]
        assert isinstance(delay, Delay)
        self.is_software_delay = (
            isinstance(self.levels.get(Delay.name), float) and not delay.uses_nic
        )
        if self.is_software_delay and run.get("itr_method") == "nic":
            say(f"warning: {interface} has no coalescing, so the software delay stands in for it.")

    def writes(self, found: Mapping[str, State] | None = None) -> dict[str, list[Write]]:
        """List each knob's writes. `found` gives their snapshots, by default those of now."""
        named = {name: knob for name, knob in self._knobs.items() if name in self.levels}
        found = found or {name: knob.snapshot() for name, knob in named.items()}
        found = {**found, **self._first_sleep_states()}
        return {n: list(knob.writes(self.levels[n], found[n])) for n, knob in named.items()}

    def apply(self) -> list[Run]:
        """Leave the setting in force, with the old one journalled. Gives a row for each value."""
        with take_control(self.host, to_hold(self._knobs, self.levels), self._say) as control:
            control.set(self.levels)
            for name, found in self._first_sleep_states().items():
                self._knobs[name].apply(self.levels[name], found)
            rows = self._rows({entry.knob: entry.found for entry in control.entries})
            control.keep()
        return rows

    def compare(self) -> list[Run]:
        """Give a row for each value that `apply` would write, with what the machine has."""
        return self._rows(None)

    def _first_sleep_states(self) -> dict[str, State]:
        """Give the states from before an earlier setting: a limit opens none that it finds off."""
        entries = StateFolder(self.host).before_tuning.entries()
        return {
            e.knob: e.found for e in entries if e.knob == SleepLimit.name and e.knob in self.levels
        }

    def _check(self) -> None:
        grid, faults = {name: [level] for name, level in self.levels.items()}, []
        for name, level in self.levels.items():
            try:
                self._knobs[name].check(level, grid)
                for warning in self._knobs[name].warnings(grid):
                    self._say(f"warning: {warning}.")
            except UserError as error:
                faults.append(f"Cannot set {name} to {plain(level)}. {error}")
        if faults:
            raise UserError("\n".join(faults))

    def _rows(self, found: Mapping[str, State] | None) -> list[Run]:
        """Where a value is written more than once, the last write counts."""
        rows = {}
        for name, writes in self.writes(found).items():
            for write in writes:
                for target, value, now, rounding in self._values(write):
                    row = {"knob": name, "target": target, "value": value, "found": now}
                    rows[target] = row | {"has_drifted": _differs(value, now, rounding)}
        return list(rows.values())

    def _values(self, write: Write) -> Iterator[tuple[str, str, str, float]]:
        """Give each target, its value, what it has now, and how far the two may differ."""
        if isinstance(write, FileWrite):
            rounding = sum(share for end, share in _ROUNDING.items() if write.path.endswith(end))
            yield write.path, str(write.value), self.host.read(write.path), rounding
            return
        port = Port(self.host, write.interface)
        if isinstance(write, CoalescingWrite):
            nic, is_e1000 = port.coalescing() or {}, port.driver_name.startswith("e1000")
            for name, value in write.fields.items():
                # i40e stores an odd delay as the even one that it amounts to.
                is_even = name.endswith("usecs") and port.driver.is_even_only and value > 1
                now = value if is_even and nic.get(name) == value & ~1 else nic.get(name)
                yield (
                    f"{port.name} {name}",
                    str(value),
                    str(now),
                    _E1000_ROUNDING if is_e1000 else 0,
                )
            return
        for name, value in write.attributes.items():
            taken = ",".join(sorted({str(each.get(name)) for each in port.napis()}))
            yield f"{port.name} {name}", str(value), taken, 0


def _differs(value: str, now: str, rounding: float) -> bool:
    if value.isdigit() and now.isdigit():
        return abs(int(now) - int(value)) > rounding * int(value)
    return now != value


def levels_of(run: Mapping[str, Any]) -> tuple[dict[str, Level], list[str]]:
    """Turn a run's knob fields into levels by knob. Also describes the fields that are not ours."""
    fields = {name: value for name, value in run.items() if value is not None}
    if fields.get("itr_mode") == "poll":
        raise UserError("Its system polls the NIC in place of interrupts, which no knob can set.")
    levels: dict[str, Level] = (
        {"itr_us": "adaptive"} if fields.get("itr_mode") == "adaptive" else {}
    )
    if fields.get("dvfs_mode") == "governor":
        # An import keeps the governor's name as a knob, so that governors are not averaged.
        name = fields.pop(f"{KNOB_PREFIX}governor", fields.get("governor"))
        levels["dvfs_ghz"] = name if name in GOVERNORS else "governor"
    # With no delay, nothing is deferred.
    if fields.get(f"{KNOB_PREFIX}defer_hard_irqs") == 0:
        del fields[f"{KNOB_PREFIX}defer_hard_irqs"]
    others = []
    for column in (column for column in knobs_among(fields) if column in fields):
        name = column.removeprefix(KNOB_PREFIX)
        # A user's knob_itr_us is not our itr_us.
        is_ours = name in KNOB_NAMES and name not in levels
        if is_ours and (level := _level(name, fields[column])) is not None:
            levels[name] = level
        else:
            others.append(f"{name} {plain(fields[column])}")
    return levels, others


def _level(name: str, value: Level) -> Level | None:
    """Give the value as a sweep file would, or None if it could not stand in one."""
    try:
        # A column with text in some runs has its numbers as text too.
        given = level_of(value) if isinstance(value, str) else value
        level: Level = getattr(System.model_validate({name: given}), name)[0]
    except ValidationError:
        return None
    return level


def _method(run: Mapping[str, Any], delay: Delay) -> Method:
    """Use the kind of delay that was measured."""
    if run.get("itr_method") == "software" or run.get(f"{KNOB_PREFIX}defer_hard_irqs"):
        return "software"
    # virtio_net may report coalescing that it cannot set. Only a write shows it.
    is_virtio = any(port.driver_name == "virtio_net" for port in delay.ports)
    return "software" if is_virtio and fields_of(delay).get("itr_method") == "software" else "auto"


def hardware_warning(host: Host, interface: str, measured: Mapping[str, list[str]]) -> str | None:
    """Say how this machine differs from those that the setting was measured on."""
    here = {"processor": processor_name(host), "driver": driver_names(host, interface)}
    if host.exists(f"{CPU_FOLDER}/online"):
        here["cores"] = str(len(host.online_cpus()))
    differences = [
        f"{name} {listed(measured[name], 'or')} there, {value or 'none'} here"
        for name, value in here.items()
        if measured.get(name) and value not in measured[name]
    ]
    if differences:
        return f"it was measured on other hardware ({'; '.join(differences)}), so tune it here"
    if not measured.get("processor"):
        return "nothing says which processor it was measured on, so it may not suit this machine"
    return None
