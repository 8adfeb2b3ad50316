"""A window's totals for one run or several, and what they say in a sentence."""

from collections.abc import Sequence

from jouletrace.models.labels import count, duration, quantity
from jouletrace.models.metrics import Metric, metric
from jouletrace.models.trace.series import NS_PER_S, TRAFFIC
from jouletrace.models.trace.window import Window, totals

Totals = dict[str, float | None]

TOTALS = (
    *map(metric, ("time_s", "energy_j", "power_w", "interrupts", "polls")),
    Metric("mean_gap_us", "Mean gap", "µs"),
    *map(metric, ("bytes_per_interrupt", *TRAFFIC, "instructions", "ipc")),
    *map(metric, ("llc_miss", "busy_fraction")),
)


def run_totals(window: Window, end_ns: int) -> Totals:
    """The window may outlast a run. Nothing was measured after its end."""
    if end_ns <= window.from_ns:
        return dict.fromkeys(entry.name for entry in TOTALS)
    found = totals(window)
    received, interrupts = found["rx_bytes"], found["interrupts"]
    has_batches = received is not None and not found["polls"]
    return found | {
        "time_s": (min(window.to_ns, end_ns) - window.from_ns) / NS_PER_S,
        "bytes_per_interrupt": (received or 0) / interrupts if has_batches and interrupts else None,
    }


def _events(found: Totals) -> str:
    polls = [count(found["polls"], "poll")] if found["polls"] else []
    if polls and not found["interrupts"]:
        return polls[0]
    return " and ".join([count(found["interrupts"] or 0, "interrupt"), *polls])


def _lasts(found: Totals) -> str:
    return duration((found["time_s"] or 0) * NS_PER_S)


def _gap(found: Totals) -> str:
    return duration((found["mean_gap_us"] or 0) * 1e3)


def sentence(names: Sequence[str], all_totals: Sequence[Totals]) -> list[str]:
    """In pieces, of which every second is to be stressed. It compares the first two runs."""
    present = [(n, t) for n, t in zip(names, all_totals, strict=True) if t["time_s"] is not None]
    if len(present) > 1:
        return _comparison(*present[0], *present[1])
    name, found = present[0]
    pieces = [f"Only {name} lasts this long: " if len(names) > 1 else "", _events(found)]
    pieces.append(f" in {_lasts(found)}")
    if found["mean_gap_us"]:
        pieces[-1] += f", {_gap(found)} apart on a core"
    if found["energy_j"] is not None:
        pieces[-1] += ", with "
        pieces += [quantity(found["energy_j"], "J"), f" at {quantity(found['power_w'], 'W')}"]
    pieces[-1] += "."
    return pieces


def _comparison(first_name: str, first: Totals, name: str, other: Totals) -> list[str]:
    def cost(found: Totals) -> str:
        energy = "" if found["energy_j"] is None else f"{quantity(found['energy_j'], 'J')} in "
        return energy + _lasts(found)

    pieces = [f"{name}: ", cost(other), f", against {cost(first)} for {first_name}."]
    if first["mean_gap_us"] and other["mean_gap_us"]:
        pieces[-1] += f" Its {'events' if other['polls'] else 'interrupts'} come "
        pieces += [f"{_gap(other)} apart, against {_gap(first)}", "."]
        if first["busy_fraction"] is not None and other["busy_fraction"] is not None:
            busy = f"{other['busy_fraction']:.0%} of the time, against {first['busy_fraction']:.0%}"
            pieces[-1] = f", and its cores are awake {busy}."
    return pieces
