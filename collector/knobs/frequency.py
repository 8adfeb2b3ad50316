"""The CPU frequency and the energy preference, through cpufreq, for every online CPU."""

from functools import partial

from jouletrace.collector.host import CPU_FOLDER, Host, HostError
from jouletrace.collector.knobs.knob import (
    ALONE,
    FileWrite,
    Grid,
    Knob,
    KnobError,
    Level,
    PartKnob,
    State,
    level_of,
    try_all,
    wait_until,
    write_checked,
)
from jouletrace.collector.knobs.turbo import Turbo
from jouletrace.models.labels import listed, plain
from jouletrace.models.runs import Run

_LOW, _HIGH, _GOVERNOR, _SPEED = (
    f"scaling_{name}" for name in ("min_freq", "max_freq", "governor", "setspeed")
)
# Changing the governor can change this, and not every driver changes it back.
_PREFERENCE = "energy_performance_preference"
# "default" is left out: it reads back as one of these, or as a number.
_PREFERENCES = ("performance", "balance_performance", "balance_power", "power")
# The kernel applies new limits from a work queue, some time after the write returns.
_LIMITS_LIMIT_S = 1.0
# A driver's steps are 100 MHz or so apart.
_ROUNDING_KHZ = 100_000
# The kernel's own request when nobody has capped the frequency.
_NO_CAP_KHZ = 2**31 - 1
# In a snapshot: the maximum was only the lack of turbo, and nobody's cap.
_IS_UNCAPPED = "is_uncapped"
_MOST_STEPS_LISTED = 6

Limits = dict[str, tuple[int, int]]


class Frequency(Knob):
    """A level is GHz, "governor" for the machine's dynamic policy, or a governor's name."""

    name = "dvfs_ghz"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._turbo = Turbo(host)

    def policies(self) -> list[str]:
        """A policy whose CPUs are all offline stays listed, and refuses to be read."""
        paths = self.host.glob(f"{CPU_FOLDER}/cpufreq", "policy*")
        return [path for path in paths if self.host.read_optional(f"{path}/affected_cpus")]

    @property
    def driver(self) -> str:
        return self.host.read(f"{self.policies()[0]}/scaling_driver")

    @property
    def takes_only_hints(self) -> bool:
        """amd-pstate in its active mode. Its name has been spelt both ways."""
        return bool(self.policies()) and self.driver.replace("_", "-") == "amd-pstate-epp"

    def steps_ghz(self) -> list[float]:
        """List the frequencies worth pinning: the driver's table, or else those below turbo."""
        if table_khz := self._table_khz(self.policies()[0]):
            # Intel's firmware lists turbo as a step 1 MHz above the last real one.
            return [khz / 1e6 for khz in table_khz if khz - 1000 not in table_khz]
        low_khz, high_khz = self._range_khz()
        first_khz = -(-low_khz // _ROUNDING_KHZ) * _ROUNDING_KHZ
        last_khz = self._base_khz() or high_khz
        return [khz / 1e6 for khz in range(first_khz, last_khz + 1, _ROUNDING_KHZ)]

    def boosts(self, ghz: float) -> bool:
        """Tell whether this is acpi-cpufreq's top step, from which turbo goes higher unseen."""
        return self._turbo.is_on() and self._is_top_step(ghz)

    def describe(self) -> str:
        if not (policies := self.policies()):
            raise KnobError(
                "This machine has no cpufreq driver: it is a virtual machine, or its firmware "
                "keeps frequency control from the system."
            )
        has_userspace = "userspace" in self._governors(policies[0])
        means = "the userspace governor" if has_userspace else "equal limits"
        return f"{self._range_words()}, by {means} of {self.driver}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        if isinstance(level, str):
            offered = self._governors(self.policies()[0])
            if level not in ("governor", *offered):
                raise KnobError(f"There is no governor {level!r}, only {', '.join(offered)}.")
            return
        khz, (low_khz, high_khz) = round(level * 1e6), self._range_khz()
        is_off = self._turbo.is_off()
        turbo = beside.get(Turbo.name) or ["off" if is_off else "on"]
        # While turbo is off, newer kernels hide the frequencies that it would bring.
        is_top_hidden = is_off and "off" not in turbo
        if khz < low_khz or (khz > high_khz and not is_top_hidden):
            raise KnobError(
                f"{level:g} GHz is outside this machine's {self._range_words()}. "
                "`jouletrace init` writes a sweep file with its own frequencies."
            )
        if "off" in turbo and khz > (base_khz := self._base_khz() or khz):
            raise KnobError(f"With turbo off, the most is {base_khz / 1e6:g} GHz, not {level:g}.")

    def warnings(self, grid: Grid) -> list[str]:
        asked_for: dict[float, list[float]] = {}
        for level in grid[self.name]:
            if not isinstance(level, str):
                step_ghz = self._nearest_khz(self.policies()[0], level) / 1e6
                asked_for.setdefault(step_ghz, []).append(level)
        found = [
            f"{listed([f'{ghz:g}' for ghz in asked])} GHz will run at the step of {step_ghz:g} GHz"
            for step_ghz, asked in asked_for.items()
            if asked != [step_ghz]
        ]
        has_turbo = "on" in grid[Turbo.name] if Turbo.name in grid else self._turbo.is_on()
        return found + [
            f'turbo takes the top step of {ghz:g} GHz higher, unless you add turbo = "off"'
            for ghz in asked_for
            if has_turbo and self._is_top_step(ghz)
        ]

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

    def prepare(self, found: State) -> None:
        """Find out which maxima are only the lack of turbo, before anything turns it on."""
        if self._turbo.is_off():
            for policy, state in found.items():
                state[_IS_UNCAPPED] = self._lift_cap(policy, state[_LOW]) == state[_HIGH]
            self.restore(found)

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        writes = []
        for policy, state in found.items():
            if isinstance(level, str):
                wanted = self._governed(policy, state, level)
            else:
                khz = self._nearest_khz(policy, level)
                wanted = {_LOW: khz, _HIGH: khz}
                if "userspace" in self._governors(policy):
                    wanted |= {_GOVERNOR: "userspace", _SPEED: khz}
            # A governor keeps the limits that it finds, and as read they may only be turbo's.
            if not isinstance(level, str) or state[_LOW] == state[_HIGH]:
                writes += self._limit_writes(policy, wanted[_LOW], wanted[_HIGH])
            writes += [
                FileWrite(f"{policy}/{n}", wanted[n]) for n in (_GOVERNOR, _SPEED) if n in wanted
            ]
        return writes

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
                self._write_governor(policy, _preference_beside(found[policy], "userspace"))
            else:
                self._write_governor(policy, found[policy])
        if "dvfs_ghz" not in self.current():
            raise KnobError(f"Set {level:g} GHz, but the CPUs took different frequencies.")

    def restore(self, found: State) -> None:
        expected: Limits = {}

        def put_back(policy: str) -> None:
            expected[policy] = self._restore_limits(policy, found[policy])

        def check_limits() -> None:
            for policy, limits in self._settled(expected).items():
                if limits != expected[policy]:
                    raise _limits_error(policy, expected[policy], limits)

        try_all(
            *(partial(put_back, policy) for policy in found),
            check_limits,
            *(partial(self._write_governor, policy, state) for policy, state in found.items()),
        )

    def _restore_limits(self, policy: str, state: State) -> tuple[int, int]:
        """Put back a policy's limits, and give what they should then read.

        The maximum reads as the lowest of all ceilings, but a write to it is a standing request.
        Writing back what was read with turbo off would cap the CPU once turbo is on again. So
        lift the request, and make one only if the maximum then reads otherwise than it did.
        """
        low_khz, high_khz = state[_LOW], state[_HIGH]
        ceiling_khz = self._lift_cap(policy, low_khz)
        is_uncapped = state.get(_IS_UNCAPPED) or ceiling_khz == high_khz
        if not (ceiling_khz and is_uncapped) or low_khz == high_khz:
            self._write_limits(policy, low_khz, high_khz)
        elif ceiling_khz > high_khz:
            return low_khz, ceiling_khz
        if ceiling_khz and self._turbo.is_off():
            return min(low_khz, ceiling_khz), min(high_khz, ceiling_khz)
        return low_khz, high_khz

    def _lift_cap(self, policy: str, low_khz: int) -> int | None:
        """Give the maximum that is left with no request. None if the policy refuses."""
        try:
            self._write_limits(policy, low_khz, _NO_CAP_KHZ)
            # Naming the governor again makes the kernel apply the limits before it returns.
            self.host.write(f"{policy}/{_GOVERNOR}", self.host.read(f"{policy}/{_GOVERNOR}"))
        except HostError:
            return None
        return self._khz(policy, _HIGH)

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

    def _range_words(self) -> str:
        table_khz, (low_khz, high_khz) = self._table_khz(self.policies()[0]), self._range_khz()
        words = f"{low_khz / 1e6:g}–{high_khz / 1e6:g} GHz"
        if 0 < len(table_khz) <= _MOST_STEPS_LISTED:
            words += f" (steps of {listed([f'{khz / 1e6:g}' for khz in table_khz])})"
        return words

    def _base_khz(self) -> int | None:
        """Give the most that all CPUs can do without turbo, where the driver says."""
        texts = [self.host.read_optional(f"{policy}/base_frequency") for policy in self.policies()]
        return min((int(text) for text in texts if text), default=None)

    def _table_khz(self, policy: str) -> list[int]:
        text = self.host.read_optional(f"{policy}/scaling_available_frequencies") or ""
        return sorted(map(int, text.split()))

    def _is_top_step(self, ghz: float) -> bool:
        is_acpi = bool(policies := self.policies()) and self.driver == "acpi-cpufreq"
        return is_acpi and self._table_khz(policies[0])[-1:] == [round(ghz * 1e6)]

    def _nearest_khz(self, policy: str, ghz: float) -> int:
        khz = round(ghz * 1e6)
        return min(reversed(self._table_khz(policy)), key=lambda step: abs(step - khz), default=khz)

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
        limits = {name: found[name] for name in (_LOW, _HIGH, _IS_UNCAPPED) if name in found}
        if found[_LOW] == found[_HIGH]:
            limits = {_LOW: self._khz(policy, "cpuinfo_min_freq")}
            # cpuinfo_max_freq may be a boost frequency, which no limit can reach.
            limits[_HIGH] = max(self._table_khz(policy) or [self._khz(policy, "cpuinfo_max_freq")])
        return limits | {_GOVERNOR: governor} | _preference_beside(found, governor)

    def _limit_writes(self, policy: str, low_khz: int, high_khz: int) -> list[FileWrite]:
        # The minimum may never pass the maximum, so it first moves out of the way.
        steps = (_LOW, self._khz(policy, "cpuinfo_min_freq")), (_HIGH, high_khz), (_LOW, low_khz)
        return [FileWrite(f"{policy}/{name}", khz) for name, khz in steps]

    def _write_limits(self, policy: str, low_khz: int, high_khz: int) -> None:
        """Even if they read so already: an earlier write may still be on its way."""
        try:
            for write in self._limit_writes(policy, low_khz, high_khz):
                self.host.write(write.path, write.value)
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


class Preference(PartKnob):
    """EPP, the hint to a processor that picks its own frequency. A level is a name or 0 to 255."""

    name = "epp"
    whole: Frequency

    def describe(self) -> str:
        if not (paths := self._paths()):
            raise KnobError(
                "This machine has no energy preference. It needs intel_pstate on a processor with "
                "HWP, or amd-pstate in its active mode."
            )
        return f"{_PREFERENCE} of {self.whole.driver}, now {self.host.read(paths[0])}"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        policy = self.whole.policies()[0]
        if isinstance(level, float) and self.whole.takes_only_hints:
            raise KnobError(f"amd-pstate takes only names: {', '.join(_PREFERENCES)}.")
        if isinstance(level, str) and level not in _PREFERENCES:
            raise KnobError(f"There is no preference {level!r}, only {', '.join(_PREFERENCES)}.")
        found = self.host.read(f"{policy}/{_GOVERNOR}")
        governors = {
            each if isinstance(each, str) and each != "governor" else found
            for each in beside.get(Frequency.name) or [found]
        }
        is_active = "userspace" not in self.host.read(f"{policy}/scaling_available_governors")
        if is_active and "performance" in governors and level not in ("performance", 0):
            raise KnobError(
                "The performance governor allows no other preference. "
                'Give this system dvfs_ghz = "powersave".'
            )

    def current(self) -> Run:
        texts = {self.host.read(path) for path in self._paths()}
        return {self.column: level_of(texts.pop())} if len(texts) == 1 else {}

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        return [FileWrite(path, plain(level)) for path in self._paths()]

    def apply(self, level: Level, found: State) -> None:
        for write in self.writes(level, found):
            if isinstance(level, str):
                write_checked(self.host, write.path, write.value)
            else:
                # A number that has a name reads back as the name.
                self.host.write(write.path, write.value)

    def _paths(self) -> list[str]:
        paths = (f"{policy}/{_PREFERENCE}" for policy in self.whole.policies())
        return [path for path in paths if self.host.read_optional(path)]


def _preference_beside(found: State, governor: str) -> State:
    """Give the preference as found, unless the performance governor dictates it, then or now."""
    if _PREFERENCE not in found or "performance" in (governor, found[_GOVERNOR]):
        return {}
    return {_PREFERENCE: found[_PREFERENCE]}


def _pinned_khz(state: State) -> int | None:
    return state[_HIGH] if state[_LOW] == state[_HIGH] else state.get(_SPEED)


def _limits_error(policy: str, wanted: tuple[int, int], found: tuple[int, int]) -> KnobError:
    return KnobError(
        f"Set the limits of {policy} to {wanted[0]}–{wanted[1]} kHz, but they read "
        f"{found[0]}–{found[1]}. Turbo may be off, or the firmware may be limiting it."
    )
