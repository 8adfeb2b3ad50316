"""Work out which cores share a package, from their readings of its energy counter."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jouletrace.models.arrays import Columns
from jouletrace.models.errors import UserError
from jouletrace.models.trace.energy_meter import COUNTER_RANGE, MAX_PACKAGE_W, UPDATE_NS
from jouletrace.models.trace.series import NS_PER_S, concatenate, length

# Each package's cores.
Packages = tuple[tuple[int, ...], ...]

# A row's timestamp and its reading are not taken at quite the same moment.
_SKEW_NS = 100_000
# Two counters fail at least every second comparison, and a glitch fails only a few.
_MOST_MISFITS = 0.25
# Over a longer gap, any counter might have reached a good share of its range.
_TELLING_GAP_NS = 2 * NS_PER_S
_MOST_CORES = 2**15
_SPAN = r"([0-9]{1,5})(?:-([0-9]{1,5})(?::([1-9][0-9]?))?)?"


@dataclass(frozen=True)
class Inference:
    packages: Packages
    # Cores that were read so long apart from the others that they may be wrongly placed.
    uncertain: tuple[int, ...]


def parse_packages(text: str) -> Packages:
    """Read a list such as 0-7,8-15. A step is written 0-14:2, and two spans 0-7+16-23."""
    packages: list[tuple[int, ...]] = []
    for part in text.replace(" ", "").split(","):
        cores: list[int] = []
        for span in part.split("+"):
            match = re.fullmatch(_SPAN, span)
            if not match or not int(match[1]) <= int(match[2] or match[1]) < _MOST_CORES:
                raise UserError(
                    f"--packages cannot hold {span!r}. List each package's cores, as in "
                    "0-7,8-15 or 0-7+16-23,8-15+24-31, or 0-14:2,1-15:2 for even and odd."
                )
            cores += range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
        if twice := set(cores).intersection(core for package in packages for core in package):
            raise UserError(f"--packages puts core {min(twice)} in two packages.")
        packages.append(tuple(cores))
    return tuple(packages)


def packages_text(packages: Packages) -> str:
    """Write packages as `parse_packages` reads them."""

    def spans(cores: tuple[int, ...]) -> str:
        runs = np.split(np.array(cores), np.flatnonzero(np.diff(cores) != 1) + 1)
        return "+".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)

    return ",".join(spans(cores) for cores in packages if cores)


def infer_packages(readings: Mapping[int, Columns], joules_per_tick: float) -> Inference:
    """Group cores whose readings, `t_ns` and `ticks`, make one rising counter when merged."""
    groups: list[list[int]] = []
    merged: list[Columns] = []
    uncertain = []
    for core, own in sorted(readings.items()):
        if not length(own):
            continue
        gaps_ns = [_closest_fit_ns(own, others, joules_per_tick) for others in merged]
        if (gap_ns := min(gaps_ns, default=np.inf)) == np.inf:
            groups.append([core])
            merged.append(own)
            continue
        index = gaps_ns.index(gap_ns)
        groups[index].append(core)
        merged[index] = concatenate([merged[index], own])
        if gap_ns > _TELLING_GAP_NS:
            uncertain.append(core)
    return Inference(in_study_order(groups), tuple(uncertain))


def in_study_order(groups: list[list[int]]) -> Packages:
    """Number packages by their lowest core, but odd cores alone are package 1, as in the study."""
    parities = [{core % 2 for core in group} for group in groups]
    if parities in ([{1}], [{1}, {0}]):
        groups = [groups[1] if len(groups) > 1 else [], groups[0]]
    return tuple(map(tuple, groups))


def _closest_fit_ns(own: Columns, others: Columns, joules_per_tick: float) -> float:
    """Give the least time between a reading of each, or infinity if they are two counters."""
    both = concatenate([own, others])
    order = np.argsort(both["t_ns"], kind="stable")
    changes = np.flatnonzero(np.diff(order < length(own)))
    gaps_ns = np.diff(both["t_ns"][order])[changes]
    steps = np.diff(both["ticks"][order])[changes]
    most_ticks = MAX_PACKAGE_W * (gaps_ns + UPDATE_NS) / NS_PER_S / joules_per_tick
    is_rise = steps % COUNTER_RANGE <= most_ticks
    is_skew = (gaps_ns <= _SKEW_NS) & (-steps % COUNTER_RANGE <= most_ticks)
    return float(gaps_ns.min()) if np.mean(~(is_rise | is_skew)) <= _MOST_MISFITS else np.inf
