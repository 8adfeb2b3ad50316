"""α and β across a workload's systems and loads, and what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from jouletrace.models.fit.estimates import Estimate
from jouletrace.models.labels import with_minus
from jouletrace.models.sweeps import Sweep


@dataclass(frozen=True)
class Exponents:
    sweep: Sweep
    alpha: Estimate
    beta: Estimate

    @classmethod
    def of(cls, sweep: Sweep, estimates: Sequence[Estimate]) -> "Exponents":
        by_name = {estimate.parameter.name: estimate for estimate in estimates}
        return cls(sweep, by_name["alpha"], by_name["beta"])


def exponent(value: float) -> str:
    # Adding zero turns −0.00 into 0.00.
    return with_minus(f"{round(value, 2) + 0:.2f}")


def _with_interval(estimate: Estimate) -> str:
    return f"{exponent(estimate.value)} ({exponent(estimate.low)} to {exponent(estimate.high)})"


def meaning(own: Exponents, model: str) -> list[str]:
    """One sweep's exponents in words. Every second piece is stressed."""
    alpha, beta = own.alpha, own.beta
    time = f"work takes {2 ** (1 + alpha.value):.2f}× as long"
    power = f"work draws {2 ** -(2 + beta.value):.0%} of its power"
    if model == "interrupt":
        power = f"J is {2**-beta.value:.2f}× as large"
    pieces = [""]
    for estimate, words in ((alpha, time), (beta, power)):
        symbol = estimate.parameter.symbol
        if estimate.is_sound:
            pieces += [f"{symbol} = {_with_interval(estimate)}", f": at half speed, {words}. "]
        else:
            pieces += [f"{symbol} is {' and '.join(estimate.doubts)}", " in this sweep. "]
    return pieces


def _contrast(found: Sequence[Exponents], name: str) -> tuple[str, str, str] | None:
    """The two systems that lie furthest apart at equal loads, the lower first, and the evidence."""
    sound: dict[str, dict[object, Estimate]] = {}
    for each in found:
        if (estimate := getattr(each, name)).is_sound:
            keys = each.sweep.keys
            # Only sweeps that differ in nothing but the system are compared.
            rest = tuple(value for key, value in keys.items() if key != "system")
            sound.setdefault(keys["system"], {})[rest] = estimate
    contrasts = []
    for lower, higher in permutations(sound, 2):
        pairs = [(e, sound[higher][at]) for at, e in sound[lower].items() if at in sound[higher]]
        apart = sum(first.high < second.low for first, second in pairs)
        if 2 * apart > len(pairs):
            low, high = np.median([[first.value, second.value] for first, second in pairs], axis=0)
            values = f"{pairs[0][0].parameter.symbol} {exponent(low)} against {exponent(high)}"
            evidence = f"{values}, with intervals apart"
            if len(pairs) > 1:
                evidence = f"median {evidence} at {apart} of {len(pairs)} shared loads"
            contrasts.append((high - low, lower, higher, evidence))
    return max(contrasts)[1:] if contrasts else None


def compare(found: Sequence[Exponents], model: str) -> str:
    if len({each.sweep.keys["system"] for each in found}) < 2:
        return "This workload has no second system with a sweep to compare with."
    if contrast := _contrast(found, "alpha"):
        words = "Slowing the CPU costs {} less time than {}: {}. ".format(*contrast)
    else:
        words = "No system's α says clearly that slowing the CPU costs it less time. "
    if not (contrast := _contrast(found, "beta")):
        return words + "No system's β stands clearly apart."
    what = "J" if model == "interrupt" else "working power"
    return words + "Slowing it saves {1} a smaller share of {0} than {2}: {3}.".format(
        what, *contrast
    )
