"""The CPU frequency, through cpufreq, for every online CPU."""

from functools import partial

from jouletrace.collector.host import CPU_FOLDER, HostError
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

_LOW, _HIGH, _GOVERNOR, _SPEED = (
    f"scaling_{name}" for name in ("min_freq", "max_freq", "governor", "setspeed")
)
# Changing the governor can change this, and not every driver changes it back.
_PREFERENCE = "energy_performance_preference"
# The kernel applies new limits from a work queue, some time after the write returns.
_LIMITS_LIMIT_S = 1.0
# A driver's steps are 100 MHz or so apart.
_ROUNDING_KHZ = 100_000

Limits = dict[str, tuple[int, int]]


class Frequency(Knob):
    """A level is GHz, "governor" for the machine's dynamic policy, or a governor's name."""

    name = "dvfs_ghz"

    def policies(self) -> list[str]:
        """A policy whose CPUs are all offline stays listed, and refuses to be read."""
        listed = self.host.glob(f"{CPU_FOLDER}/cpufreq", "policy*")
        return [path for path in listed if self.host.read_optional(f"{path}/affected_cpus")]

    @property
    def driver(self) -> str:
        return self.host.read(f"{self.policies()[0]}/scaling_driver")

    @property
    def takes_only_hints(self) -> bool:
        """amd-pstate in its active mode. Its name has been spelt both ways."""
        return bool(self.policies()) and self.driver.replace("_", "-") == "amd-pstate-epp"

    def describe(self) -> str:
        if not self.policies():
            raise KnobError(
                "This machine has no cpufreq driver: it is a virtual machine, or its firmware "
                "keeps frequency control from the system."
            )
        low_khz, high_khz = self._range_khz()
        has_userspace = "userspace" in self._governors(self.policies()[0])
        means = "the userspace governor" if has_userspace else "equal limits"
        return f"{low_khz / 1e6:g}–{high_khz / 1e6:g} GHz, by {means} of {self.driver}"

    def check(self, level: Level) -> None:
        self.describe()
        low_khz, high_khz = self._range_khz()
        if isinstance(level, str):
            offered = self._governors(self.policies()[0])
            if level not in ("governor", *offered):
                raise KnobError(f"There is no governor {level!r}, only {', '.join(offered)}.")
        elif not low_khz <= round(level * 1e6) <= high_khz:
            raise KnobError(
                f"{level:g} GHz is outside this machine's {low_khz / 1e6:g}–{high_khz / 1e6:g} GHz."
            )

    def current(self) -> Run:
        states = list(self.snapshot().values())
        pinned = {_pinned_khz(state) for state in states}
        if pinned == {None}:
            names = sorted({state[_GOVERNOR] for state in states})
            return {"dvfs_mode": "governor", "governor": ", ".join(names)}
        if len(pinned) == 1 and (khz := pinned.pop()):
            return {"dvfs_mode": "fixed", "dvfs_ghz": khz / 1e6}
        return {}

    def snapshot(self) -> State:
        return {policy: self._state(policy) for policy in self.policies()}

    def apply(self, level: Level, found: State) -> None:
        if isinstance(level, str):
            self.restore({policy: self._governed(policy, found[policy], level) for policy in found})
            return
        steps_khz = {policy: self._nearest_khz(policy, level) for policy in found}
        for policy, khz in steps_khz.items():
            self._write_limits(policy, khz, khz)
        limits = self._settled({policy: (khz, khz) for policy, khz in steps_khz.items()})
        for policy, (low_khz, high_khz) in limits.items():
            if low_khz != high_khz or abs(high_khz - steps_khz[policy]) > _ROUNDING_KHZ:
                raise _limits_error(policy, (steps_khz[policy],) * 2, (low_khz, high_khz))
            # The limits alone fix the frequency. This also stops a governor's own sampling.
            if "userspace" in self._governors(policy):
                write_checked(self.host, f"{policy}/{_GOVERNOR}", "userspace")
                self.host.write(f"{policy}/{_SPEED}", high_khz)
                if abs((taken_khz := self._khz(policy, _SPEED)) - high_khz) > _ROUNDING_KHZ:
                    raise KnobError(
                        f"Wrote {high_khz} to {policy}/{_SPEED}, but it reads {taken_khz}."
                    )
            else:
                self._write_governor(policy, found[policy])
        if "dvfs_ghz" not in self.current():
            raise KnobError(f"Set {level:g} GHz, but the CPUs took different frequencies.")

    def restore(self, found: State) -> None:
        wanted = {policy: (state[_LOW], state[_HIGH]) for policy, state in found.items()}

        def check_limits() -> None:
            for policy, limits in self._settled(wanted).items():
                if limits != wanted[policy]:
                    raise _limits_error(policy, wanted[policy], limits)

        try_all(
            *(partial(self._write_limits, policy, *limits) for policy, limits in wanted.items()),
            check_limits,
            *(partial(self._write_governor, policy, state) for policy, state in found.items()),
        )

    def _khz(self, policy: str, name: str) -> int:
        return int(self.host.read(f"{policy}/{name}"))

    def _range_khz(self) -> tuple[int, int]:
        """What all the CPUs can do."""
        return (
            max(self._khz(policy, "cpuinfo_min_freq") for policy in self.policies()),
            min(self._khz(policy, "cpuinfo_max_freq") for policy in self.policies()),
        )

    def _governors(self, policy: str) -> list[str]:
        return self.host.read(f"{policy}/scaling_available_governors").split()

    def _nearest_khz(self, policy: str, ghz: float) -> int:
        table = self.host.read_optional(f"{policy}/scaling_available_frequencies") or ""
        khz = round(ghz * 1e6)
        return min(map(int, table.split()), key=lambda step: abs(step - khz), default=khz)

    def _state(self, policy: str) -> State:
        state: State = {name: self._khz(policy, name) for name in (_LOW, _HIGH)}
        state[_GOVERNOR] = self.host.read(f"{policy}/{_GOVERNOR}")
        if state[_GOVERNOR] == "userspace":
            state[_SPEED] = self._khz(policy, _SPEED)
        if preference := self.host.read_optional(f"{policy}/{_PREFERENCE}"):
            state[_PREFERENCE] = preference
        return state

    def _governed(self, policy: str, found: State, level: str) -> State:
        """The state as found, with whatever pins the frequency undone."""
        if level == "governor" and not _pinned_khz(found):
            return found
        governor = found[_GOVERNOR] if level == "governor" else level
        if governor == "userspace":
            dynamic = [n for n in ("schedutil", "ondemand") if n in self._governors(policy)]
            if not dynamic:
                raise KnobError(f"{policy} offers neither schedutil nor ondemand. Name a governor.")
            governor = dynamic[0]
        limits = {_LOW: found[_LOW], _HIGH: found[_HIGH]}
        if found[_LOW] == found[_HIGH]:
            limits = {_LOW: self._khz(policy, "cpuinfo_min_freq")}
            limits[_HIGH] = self._khz(policy, "cpuinfo_max_freq")
        return limits | {_GOVERNOR: governor}

    def _write_limits(self, policy: str, low_khz: int, high_khz: int) -> None:
        """Even if they read so already: an earlier write may still be on its way."""
        try:
            # The minimum may never pass the maximum, so it first moves out of the way.
            self.host.write(f"{policy}/{_LOW}", self._khz(policy, "cpuinfo_min_freq"))
            self.host.write(f"{policy}/{_HIGH}", high_khz)
            self.host.write(f"{policy}/{_LOW}", low_khz)
        except HostError:
            if (self._khz(policy, _LOW), self._khz(policy, _HIGH)) != (low_khz, high_khz):
                raise

    def _settled(self, wanted: Limits) -> Limits:
        def read() -> Limits:
            return {
                policy: (self._khz(policy, _LOW), self._khz(policy, _HIGH)) for policy in wanted
            }

        wait_until(lambda: read() == wanted, _LIMITS_LIMIT_S)
        return read()

    def _write_governor(self, policy: str, state: State) -> None:
        for name in (_GOVERNOR, _SPEED, _PREFERENCE):
            if name in state:
                write_checked(self.host, f"{policy}/{name}", state[name])


def _pinned_khz(state: State) -> int | None:
    return state[_HIGH] if state[_LOW] == state[_HIGH] else state.get(_SPEED)


def _limits_error(policy: str, wanted: tuple[int, int], found: tuple[int, int]) -> KnobError:
    return KnobError(
        f"Set the limits of {policy} to {wanted[0]}–{wanted[1]} kHz, but they read "
        f"{found[0]}–{found[1]}. Turbo may be off, or the firmware may be limiting it."
    )
