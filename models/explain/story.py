"""Two settings side by side, and the few sentences that their numbers support."""

import math
from dataclasses import dataclass

import pandas as pd

from jouletrace.models.compare.intervals import Change
from jouletrace.models.explain.causes import UNEXPLAINED, Causes
from jouletrace.models.labels import listed, number, quantity, with_minus

# Changes smaller than this share are told as "about the same".
_SAME = 0.05
# A part smaller than this share of the largest is left to the waterfall.
_MINOR = 0.2
_PHRASES = {
    "static power": "static power over the run",
    "cost of a cycle": "the cost of a cycle",
    "cost of an instruction": "the cost of an instruction",
    # It falls with the voltage too, and so may save energy where the cores sleep no more.
    "sleep": "what sleeping cores draw",
}


@dataclass(frozen=True)
class Measure:
    """A measured figure of both settings. NaN where one lacks it."""

    label: str
    a: float
    b: float


def side_by_side(pair: pd.DataFrame) -> list[Measure]:
    """List what either of two rows of `usage` measured: per request, if both counted requests."""
    has_requests = bool(pair.requests.notna().all())
    per, each = (pair.requests, " per request") if has_requests else (1, "")
    # Where polls fetch some of the data, it cannot all be put down to interrupts.
    interrupts = pair.interrupts.where((pair.interrupts > 0) & ~(pair.polls > 0))
    columns = {
        f"Interrupts{each}": pair.interrupts / per,
        f"Polls{each}": pair.polls / per if (pair.polls > 0).any() else pair.polls * math.nan,
        f"Instructions{each}": pair.instructions / per,
        f"Sleeps{each}": pair.sleeps / per,
        "Batch: bytes received per interrupt": pair.rx_bytes / interrupts,
        "Batch: packets received per interrupt": pair.rx_packets / interrupts,
        "Cycles per instruction": pair.cycles / pair.instructions,
        "Frequency while busy (GHz)": pair.measured_ghz,
        "Busy fraction": pair.busy_fraction,
        "Run time (s)": pair.time_s,
    }
    return [Measure(label, *values) for label, values in columns.items() if values.notna().any()]


def _short(amount: float) -> str:
    """Such as 12.8M."""
    rounded = float(f"{amount:.3g}")
    for size, letter in ((1e9, "G"), (1e6, "M")):
        if rounded >= size:
            return number(rounded / size, 3) + letter
    return number(round(amount))


def _moves(a: float, b: float, plural: bool = True) -> str:
    ending = "" if plural else "s"
    if b >= 3 * a:
        return f"rise{ending} {number(b / a, 2)}-fold"
    return f"{'rise' if b > a else 'fall'}{ending} by {abs(b / a - 1):.0%}"


def _differ(a: float, b: float) -> bool:
    return abs(b - a) > _SAME * max(abs(a), abs(b))


def measured_sentence(pair: pd.DataFrame) -> str:
    """Tell what the counters did. Empty if the settings have none in common."""
    both = {name: tuple(values) for name, values in pair.items() if values.notna().all()}
    told = []
    if "time_s" in both and _differ(*both["time_s"]):
        a, b = (quantity(value, "s", 3) for value in both["time_s"])
        told.append(f"the run takes {b} in place of {a}")
    if "requests" in both and _differ(*both["requests"]):
        told.append("{} requests become {}".format(*map(_short, both["requests"])))
    if "interrupts" in both and _differ(*both["interrupts"]):
        a, b = both["interrupts"]
        told.append(f"{_short(a) if a else 'no'} interrupts become {_short(b) if b else 'none'}")
    if "instructions" in both:
        is_moved = _differ(*both["instructions"])
        told.append(
            f"instructions {_moves(*both['instructions']) if is_moved else 'barely change'}"
        )
    if "measured_ghz" in both and _differ(*both["measured_ghz"]):
        told.append(
            "the clock runs at {1:.1f} GHz in place of {0:.1f}".format(*both["measured_ghz"])
        )
    if "busy_fraction" in both:
        shares = "{1:.0%} of the time against {0:.0%}".format(*both["busy_fraction"])
        is_same = "busy_s" in both and not _differ(*both["busy_s"])
        told.append(f"the cores are busy {f'about as long ({shares})' if is_same else shares}")
    elif "busy_s" in both:
        a, b = both["busy_s"]
        is_moved = _differ(a, b)
        told.append(f"busy time {_moves(a, b, False) if is_moved else 'barely changes'}")
    sentence = ", and ".join([", ".join(told[:-1]), told[-1]]) if told[2:] else listed(told)
    return f"{sentence[:1].upper()}{sentence[1:]}." if told else ""


def energy_sentence(
    names: tuple[str, str], energy_j: tuple[float, float], found: Change, noun: str = ""
) -> list[str]:
    """In pieces, of which every second is stressed. `found` says whether the change is real."""
    a, b = (quantity(value, "J") for value in energy_j)
    pieces = [f"From {names[0]} to {names[1]}, ", f"{a} become {b}"]
    end = f" in {noun}" if noun else ""
    if energy_j[0] > 0 and not math.isclose(
        100 * (energy_j[1] / energy_j[0] - 1), found.change_pct, abs_tol=1e-6
    ):
        end += f", which for runs of one length is {found.change_words}"
    elif not math.isnan(found.change_pct):
        end += f": {found.change_words}"
    if found.basis is None:
        return [*pieces, f"{end}, with no repeats to tell that from noise."]
    if found.interval_words:
        end += f" (95% interval {found.interval_words})"
    return [*pieces, f"{end}." if found.is_real else f"{end}, which is within the noise."]


def signed_joules(energy_j: float, whole_j: float) -> str:
    """Write a part to the last digit that is shown of the whole, which has four."""
    decimals = max(0, 3 - math.floor(math.log10(abs(whole_j) or 1)))
    rounded = round(energy_j, decimals)
    return with_minus(f"{rounded:+,.{decimals}f} J") if rounded else "0 J"


def cause_sentence(found: Causes, whole_j: float) -> str:
    """Name the largest parts, and always say what is left unexplained."""
    *named, rest = found.parts
    assert rest.name == UNEXPLAINED
    largest_j = max(abs(part.energy_j) for part in found.parts)
    major = [part for part in named if abs(part.energy_j) >= _MINOR * largest_j > 0]
    if not largest_j:
        return ""
    if not major:
        return "What was measured does not account for the difference."
    major.sort(key=lambda part: -abs(part.energy_j))
    told = [
        (signed_joules(part.energy_j, whole_j), _PHRASES.get(part.name, part.name))
        for part in major[:4]
    ]
    shares = listed([f"{joules} to {phrase}" for joules, phrase in told])
    lead = "The fit assigns" if found.prices else "At the two runs’ average power, that assigns"
    return f"{lead} {shares}; {signed_joules(rest.energy_j, whole_j)} is unexplained."


def side_by_side_lines(pair: pd.DataFrame) -> list[str]:
    return [f"{m.label}: {number(m.a, 3)} → {number(m.b, 3)}" for m in side_by_side(pair)]
