"""Hold single cores at their top frequency, by raising the lower limit of their cpufreq policy.

Every driver has that limit, and the kernel's governor takes over again once it is lowered.
"""

from functools import partial

from jouletrace.collector.host import Host, cpu_list
from jouletrace.collector.knobs.frequency import Frequency
from jouletrace.collector.knobs.knob import KnobError, try_all, wait_until

_LIMIT_S = 1.0
# Neither follows the load.
STATIC_GOVERNORS = ("performance", "userspace")


class Floors:
    """For use while the frequency is in the journal. Cores may share a policy."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._policy_of: dict[int, str] = {}
        self._limits_khz: dict[str, tuple[int, int]] = {}
        self._held: dict[str, set[int]] = {}
        for policy in Frequency(host).policies():
            if (governor := host.read(f"{policy}/scaling_governor")) in STATIC_GOVERNORS:
                raise KnobError(
                    f"NMAP falls back to a governor that follows the load, and {policy} has "
                    f"{governor}. Name another, with --governor or a system's dvfs_ghz."
                )
            self._policy_of |= dict.fromkeys(cpu_list(host.read(f"{policy}/affected_cpus")), policy)
            self._limits_khz[policy] = self._khz(policy, "min"), self._khz(policy, "max")
            self._held[policy] = set()

    def ranges_ghz(self) -> dict[int, tuple[float, float]]:
        """Of each core that has a policy."""
        limits = {cpu: self._limits_khz[policy] for cpu, policy in self._policy_of.items()}
        return {cpu: (low / 1e6, high / 1e6) for cpu, (low, high) in limits.items()}

    def prove(self) -> None:
        """The kernel applies limits late, so `hold` cannot read back. This does, once for all."""
        for cpu in self._policy_of:
            self.hold(cpu)
        self._await_floors()
        self.release_all()

    def hold(self, cpu: int) -> None:
        policy = self._policy_of[cpu]
        is_raised = bool(self._held[policy])
        self._held[policy].add(cpu)
        if not is_raised:
            self._write_floor(policy)

    def release(self, cpu: int) -> None:
        policy = self._policy_of[cpu]
        self._held[policy].discard(cpu)
        if not self._held[policy]:
            self._write_floor(policy)

    def release_all(self) -> None:
        try_all(*(partial(self.release, cpu) for held in self._held.values() for cpu in held))
        self._await_floors()

    def _khz(self, policy: str, limit: str) -> int:
        return int(self._host.read(f"{policy}/scaling_{limit}_freq"))

    def _floor_khz(self, policy: str) -> int:
        return self._limits_khz[policy][bool(self._held[policy])]

    def _write_floor(self, policy: str) -> None:
        self._host.write(f"{policy}/scaling_min_freq", self._floor_khz(policy))

    def _await_floors(self) -> None:
        def astray() -> list[str]:
            return [each for each in self._held if self._khz(each, "min") != self._floor_khz(each)]

        wait_until(lambda: not astray(), _LIMIT_S)
        for policy in astray():
            raise KnobError(
                f"Wrote {self._floor_khz(policy)} to {policy}/scaling_min_freq, but it reads "
                f"{self._khz(policy, 'min')}."
            )
