"""What NIC drivers do with coalescing that their reports do not show. From Linux 6.12's source."""

from dataclasses import dataclass, replace

from jouletrace.collector.knobs.ethtool import FLAGS, Coalescing
from jouletrace.collector.knobs.knob import KnobError, Level


@dataclass(frozen=True)
class Driver:
    # The adaptive flags that are on when it loads.
    default_flags: tuple[str, ...] = ()
    # With no adaptive flag, its lowest rx-usecs name adaptive modes: the default and the highest.
    default_mode: int = 0
    highest_mode: int = 0
    # The shortest delay above 0, and the longest.
    least_us: int = 1
    most_us: int | None = None
    # Its register drops the lowest bit, though the driver reads back what it was given.
    is_even_only: bool = False
    # A queue's transmit interrupt also drains its receive ring, and has a delay of its own.
    shares_interrupts: bool = False
    # The highest rx-frames and tx-frames that take effect: 0 if it has none, None if unknown.
    most_frames: tuple[int, int] | None = None
    # It resets the NIC when the delay goes below this, or comes back from there.
    reset_below_us: int = 0

    def resets_between(self, one: Level, other: Level) -> bool:
        is_below = [not isinstance(us, str) and us < self.reset_below_us for us in (one, other)]
        return is_below[0] != is_below[1]

    def is_adaptive(self, nic: Coalescing) -> bool:
        return bool(nic["adaptive-rx"]) or 0 < nic["rx-usecs"] <= self.highest_mode

    def delay_us(self, usecs: int) -> float:
        """Give the delay that the hardware has, when the driver reports this one."""
        return float(usecs & ~1 if self.is_even_only else usecs)

    def check(self, name: str, delay_us: float) -> None:
        if delay_us != int(delay_us):
            raise KnobError(f"A NIC takes whole microseconds, not {delay_us:g}.")
        if 0 < delay_us < self.least_us:
            raise KnobError(
                f"{name} has no delay of {delay_us:g} µs: use 0, or {self.least_us} and more."
            )
        if self.most_us and delay_us > self.most_us:
            raise KnobError(f"{name} takes at most {self.most_us} µs, not {delay_us:g}.")

    def fields_for(self, level: Level, found: Coalescing) -> Coalescing:
        """Give the fields that make a delay fixed, "adaptive", or the driver's "default"."""
        if not isinstance(level, str):
            fields = self.fixed("rx", int(level), found)
            return (
                fields | self.fixed("tx", int(level), found) if self.shares_interrupts else fields
            )
        if self.default_mode:
            return {"rx-usecs": found["rx-usecs"] if self.is_adaptive(found) else self.default_mode}
        flags = self.default_flags or (("adaptive-rx",) if level == "adaptive" else ())
        return dict.fromkeys(flags, 1)

    def fixed(self, way: str, delay_us: int, found: Coalescing) -> Coalescing:
        """Give the fields that fix the delay of "rx" or "tx", with no count of frames to end it."""
        flag, frames = f"adaptive-{way}", f"{way}-frames"
        fields = {flag: 0} if found[flag] or flag in self.default_flags else {}
        fields[f"{way}-usecs"] = delay_us
        most_frames = self.most_frames[way == "tx"] if self.most_frames else 0
        if most_frames and delay_us:
            fields[frames] = most_frames
        elif not delay_us and (most_frames or found[frames] > 1):
            # With no timer, packets would wait for ever for a higher count.
            fields[frames] = 1
        return fields


_NO_FRAMES = (0, 0)
_IXGBE = Driver(
    default_mode=1,
    highest_mode=1,
    least_us=2,
    most_us=1022,
    is_even_only=True,
    most_frames=_NO_FRAMES,
    reset_below_us=10,
)
_IGB = Driver(default_mode=3, highest_mode=3, least_us=10, most_frames=_NO_FRAMES)
_E1000 = Driver(default_mode=3, highest_mode=4, least_us=10, most_frames=_NO_FRAMES)
_ICE = Driver(
    FLAGS, most_us=8160, is_even_only=True, shares_interrupts=True, most_frames=_NO_FRAMES
)

DRIVERS = {
    "ixgbe": _IXGBE,
    "ixgbevf": replace(_IXGBE, reset_below_us=0),
    **dict.fromkeys(("igb", "igc"), _IGB),
    **dict.fromkeys(("e1000", "e1000e"), _E1000),
    **dict.fromkeys(("i40e", "iavf", "ice"), _ICE),
    "mlx4_core": Driver(("adaptive-rx",)),
    "mlx5_core": Driver(FLAGS, most_us=4095, shares_interrupts=True, most_frames=(65535, 65535)),
    # It reads back any count, but gives the hardware no more than one poll's budget.
    "bnxt_en": Driver(most_us=65535, shares_interrupts=True, most_frames=(64, 128)),
}
