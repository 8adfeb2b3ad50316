"""RAPL's long-term power limit, the same for every package."""

import os

from jouletrace.collector.host import POWERCAP_FOLDER, HostError
from jouletrace.collector.knobs.knob import (
    FileKnob,
    FileWrite,
    KnobError,
    Level,
    State,
    write_checked,
)
from jouletrace.models.runs import Run

# The register counts in steps of 1/8 W on most processors, and drops the bits that do not fit.
_ROUNDING_UW = 1_000_000


class PowerCap(FileKnob):
    name = "power_cap_w"

    def limits(self) -> list[str]:
        """The limit's file in each package. AMD's zones have none that can be read."""
        found = []
        for name in self.host.glob(POWERCAP_FOLDER, "intel-rapl:*/constraint_*_name"):
            zone, limit = name.rpartition("/")[0], name.removesuffix("name") + "power_limit_uw"
            if (
                (self.host.read_optional(f"{zone}/name") or "").startswith("package")
                and self.host.read_optional(name) == "long_term"
                and self.host.read_optional(limit)
            ):
                found.append(limit)
        return found

    def describe(self) -> str:
        if not (limits := self.limits()):
            raise KnobError(
                "This machine offers no RAPL power limit. AMD processors and virtual machines "
                "have none; Intel's needs the module intel_rapl_msr."
            )
        return f"RAPL's long-term limit, on each of {len(limits)} package(s)"

    def current(self) -> Run:
        state = self.snapshot()
        limits_uw = {int(state[limit]) for limit in self.limits()}
        if len(limits_uw) != 1 or any(state[_switch(limit)] != "1" for limit in self.limits()):
            return {}
        return {"power_cap_w": limits_uw.pop() / 1e6}

    def paths(self) -> list[str]:
        return [path for limit in self.limits() for path in (limit, _switch(limit))]

    def writes(self, level: Level, found: State) -> list[FileWrite]:
        return [
            write
            for limit in self.limits()
            for write in (FileWrite(limit, round(float(level) * 1e6)), FileWrite(_switch(limit), 1))
        ]

    def apply(self, level: Level, found: State) -> None:
        wanted_uw = round(float(level) * 1e6)
        for limit in self.limits():
            try:
                self.host.write(limit, wanted_uw)
            except HostError as error:
                if error.is_forbidden and not os.geteuid():
                    raise KnobError(f"{error} The firmware has locked this limit.") from error
                raise
            if abs(int(taken_uw := self.host.read(limit)) - wanted_uw) > _ROUNDING_UW:
                raise KnobError(f"Wrote {wanted_uw} to {limit}, but it reads {taken_uw}.")
            write_checked(self.host, _switch(limit), 1)


def _switch(limit: str) -> str:
    return f"{limit.rpartition('/')[0]}/enabled"
