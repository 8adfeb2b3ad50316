"""A window's totals for one run or several, and what they say in a sentence."""

from collections.abc import Sequence

import numpy as np

from jouletrace.models.labels import count, duration, listed, quantity
from jouletrace.models.metrics import Metric, metric
from jouletrace.models.trace.series import COUNTERS, ENERGY, NS_PER_S, TRAFFIC
from jouletrace.models.trace.sharing import Sharing, over_lanes, power_w
from jouletrace.models.trace.window import Window, totals

Totals = dict[str, float | None]

TOTALS = (
    *map(metric, ("time_s", "energy_j", "power_w")),
    Metric("energy_span_s", "Time with energy samples", "s"),
    *map(metric, ("interrupts", "polls")),
    Metric("mean_gap_us", "Mean gap", "µs"),
    *map(metric, ("bytes_per_interrupt", *TRAFFIC, "instructions", "ipc")),
    *map(metric, ("llc_miss", "busy_fraction")),
)
# Over less of a window than this, readers would notice that its joules are not watts × time.
_FULL_COVER = 0.99


def run_totals(window: Window, end_ns: int) -> Totals:
    """Total a window, with samples shared out. It may outlast the run, which ends at `end_ns`."""
    if end_ns <= window.from_ns:
        return dict.fromkeys(entry.name for entry in TOTALS)
    found = totals(window)
    received, interrupts = found["rx_bytes"], found["interrupts"]
    has_batches = received is not None and not found["polls"]
    time_s = (min(window.to_ns, end_ns) - window.from_ns) / NS_PER_S
    return {
        **found,
        **_energy_totals(window, time_s),
        **_counter_totals(window),
        "time_s": time_s,
        "bytes_per_interrupt": (received or 0) / interrupts if has_batches and interrupts else None,
    }


def _total(sharing: Sharing, name: str) -> float | None:
    (value,) = over_lanes(sharing.shares(name)).tolist()
    return None if np.isnan(value) else value


def _ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def _energy_totals(window: Window, time_s: float) -> Totals:
    energy = Sharing.whole(window, ENERGY)
    energy_j = _total(energy, "energy_j")
    watts = None if energy_j is None else float(power_w(energy)[0])
    span_s = _ratio(energy_j, watts)
    return {
        "energy_j": energy_j,
        "power_w": watts,
        # Given only where it explains why the energy is less than power × time.
        "energy_span_s": span_s if span_s and span_s < _FULL_COVER * time_s else None,
        "energy_sample_s": energy.longest_cut_ns / NS_PER_S,
    }


def _counter_totals(window: Window) -> Totals:
    counters = Sharing.whole(window, COUNTERS)
    instructions = _total(counters, "instructions")
    awake_ns = _ratio(_total(counters, "ref_cycles"), (window.tsc_khz or 0) / 1e6)
    awake_ns = _total(counters, "busy_ns") if awake_ns is None else awake_ns
    return {
        "instructions": instructions,
        "ipc": _ratio(instructions, _total(counters, "cycles")),
        "llc_miss": _total(counters, "llc_miss"),
        "busy_fraction": _ratio(awake_ns, _total(counters, "interval_ns")),
        "counter_sample_s": counters.longest_cut_ns / NS_PER_S,
    }


def _longer_sample(found: Totals, name: str) -> str:
    """The length of a sample that outlasts the window, if there is one."""
    sample_s = found.get(name) or 0
    return duration(sample_s * NS_PER_S) if sample_s > (found["time_s"] or np.inf) else ""


def cautions(window: Window, found: Totals) -> list[str]:
    """Say what a window's sampled totals cannot tell."""
    energy, counters = (_longer_sample(found, f"{name}_sample_s") for name in ("energy", "counter"))
    lengths = {"energy is": energy, "counters are": counters}
    if energy == counters:
        lengths = {"energy and counters are": energy}
    said = [
        f"{what} shared out from samples of {length}, longer than this window"
        for what, length in lengths.items()
        if length
    ]
    if not window.packages or found["time_s"] is None:
        return said
    if found["energy_j"] is None:
        return [*said, "no sample of energy covers this window"]
    joules = Sharing.whole(window, ENERGY).shares("energy_j")[:, 0]
    if lacking := [str(p) for p, own in zip(window.packages, joules, strict=True) if np.isnan(own)]:
        said.append(
            f"energy and power leave out package {listed(lacking)}, "
            f"which {'has' if len(lacking) == 1 else 'have'} no sample in this window"
        )
    if span_s := found["energy_span_s"]:
        said.append(f"energy and power are of the {duration(span_s * NS_PER_S)} that were sampled")
    return said


def _events(found: Totals) -> str:
    polls = [count(found["polls"], "poll")] if found["polls"] else []
    if polls and not found["interrupts"]:
        return polls[0]
    return " and ".join([count(found["interrupts"] or 0, "interrupt"), *polls])


def _lasts(found: Totals) -> str:
    return duration((found["time_s"] or 0) * NS_PER_S)


def _gap(found: Totals) -> str:
    return duration((found["mean_gap_us"] or 0) * 1e3)


def _energy(found: Totals) -> str:
    if _longer_sample(found, "energy_sample_s"):
        return f"about {quantity(found['energy_j'], 'J', 2)}"
    return quantity(found["energy_j"], "J")


def sentence(names: Sequence[str], all_totals: Sequence[Totals], has_all_cores: bool) -> list[str]:
    """In pieces, of which every second is to be stressed. It compares the first two runs."""
    whose = "" if has_all_cores else " for the whole machine"
    present = [(n, t) for n, t in zip(names, all_totals, strict=True) if t["time_s"] is not None]
    if len(present) > 1:
        return _comparison(*present[0], *present[1], whose)
    name, found = present[0]
    pieces = [f"Only {name} lasts this long: " if len(names) > 1 else "", _events(found)]
    pieces.append(f" in {_lasts(found)}")
    if found["mean_gap_us"]:
        pieces[-1] += f", {_gap(found)} apart on a core"
    if found["energy_j"] is not None:
        pieces[-1] += ", with "
        pieces += [_energy(found), f" at {quantity(found['power_w'], 'W')}{whose}"]
    pieces[-1] += "."
    return pieces


def _comparison(first_name: str, first: Totals, name: str, other: Totals, whose: str) -> list[str]:
    def cost(found: Totals) -> str:
        energy = "" if found["energy_j"] is None else f"{_energy(found)} in "
        return energy + _lasts(found)

    whose = "" if other["energy_j"] is None else whose
    pieces = [f"{name}: ", cost(other), f"{whose}, against {cost(first)} for {first_name}."]
    if first["mean_gap_us"] and other["mean_gap_us"]:
        pieces[-1] += f" Its {'events' if other['polls'] else 'interrupts'} come "
        pieces += [f"{_gap(other)} apart, against {_gap(first)}", "."]
        if first["busy_fraction"] is not None and other["busy_fraction"] is not None:
            busy = f"{other['busy_fraction']:.0%} of the time, against {first['busy_fraction']:.0%}"
            pieces[-1] = f", and its cores are awake {busy}."
    return pieces
