"""The frequency of Intel's uncore: the last-level cache, the mesh and the memory controllers."""

from functools import partial

from jouletrace.collector.host import CPU_FOLDER
from jouletrace.collector.knobs.knob import (
    ALONE,
    FileKnob,
    FileWrite,
    Grid,
    KnobError,
    Level,
    State,
    try_all,
    write_checked,
)
from jouletrace.models.runs import Run

_FOLDER = f"{CPU_FOLDER}/intel_uncore_frequency"
_LOW, _HIGH = "min_freq_khz", "max_freq_khz"
_STEP_KHZ = 100_000


class Uncore(FileKnob):
    """A level is GHz, which every package is pinned to."""

    name = "uncore_ghz"

    def describe(self) -> str:
        if not self._packages():
            raise KnobError(
                "This machine offers no uncore frequency. It needs an Intel processor and the "
                "module intel_uncore_frequency."
            )
        low_khz, high_khz = self._range_khz()
        return f"{low_khz / 1e6:g}–{high_khz / 1e6:g} GHz, by equal limits"

    def check(self, level: Level, beside: Grid = ALONE) -> None:
        self.describe()
        low_khz, high_khz = self._range_khz()
        if not low_khz <= _nearest_khz(level) <= high_khz:
            raise KnobError(
                f"{level:g} GHz is outside the uncore's {low_khz / 1e6:g}–{high_khz / 1e6:g} GHz."
            )

    def current(self) -> Run:
        return {name: khz / 1e6 for name, khz in self._common_value().items()}

    def paths(self) -> list[str]:
        """A write to a package reaches all of its domains, so the domains come last."""
        folders = self._packages() + self.host.glob(_FOLDER, "uncore[0-9]*")
        return [f"{folder}/{name}" for folder in folders for name in (_HIGH, _LOW)]

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        khz = _nearest_khz(level)
        return [write for each in self._packages() for write in self._limit_writes(each, khz, khz)]

    def restore(self, found: State) -> None:
        folders = dict.fromkeys(path.rpartition("/")[0] for path in found)

        def put_back(folder: str) -> None:
            low_khz, high_khz = (int(found[f"{folder}/{name}"]) for name in (_LOW, _HIGH))
            if self._limits_khz(folder) != (low_khz, high_khz):
                for write in self._limit_writes(folder, low_khz, high_khz):
                    write_checked(self.host, write.path, write.value)

        try_all(*(partial(put_back, folder) for folder in folders))

    def _packages(self) -> list[str]:
        """A package whose CPUs are all offline refuses to be read."""
        folders = self.host.glob(_FOLDER, "package_*_die_*")
        return [folder for folder in folders if self.host.read_optional(f"{folder}/{_HIGH}")]

    def _limits_khz(self, folder: str, prefix: str = "") -> tuple[int, int]:
        low, high = (self.host.read(f"{folder}/{prefix}{name}") for name in (_LOW, _HIGH))
        return int(low), int(high)

    def _range_khz(self) -> tuple[int, int]:
        lows, highs = zip(*(self._limits_khz(f, "initial_") for f in self._packages()), strict=True)
        return max(lows), min(highs)

    def _limit_writes(self, folder: str, low_khz: int, high_khz: int) -> list[FileWrite]:
        """The driver would let the limits cross, so a package's minimum first moves away."""
        steps = [(_HIGH, high_khz), (_LOW, low_khz)]
        if "/package_" in folder:
            steps.insert(0, (_LOW, min(low_khz, self._limits_khz(folder, "initial_")[0])))
        return [FileWrite(f"{folder}/{name}", khz) for name, khz in steps]


def _nearest_khz(ghz: Level) -> int:
    return round(float(ghz) * 1e6 / _STEP_KHZ) * _STEP_KHZ
