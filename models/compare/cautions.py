"""What a comparison leaves out, and what besides the column compared may be behind it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jouletrace.models.compare.comparison import Comparison
from jouletrace.models.compare.pairing import SINGLE, Difference, Pairing
from jouletrace.models.knobs import KNOB_PREFIX, is_knob, knob
from jouletrace.models.labels import count, listed, plain
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.repeats import is_suspect, scaled_counts
from jouletrace.models.unlike import FOLDER, find_unlike, is_telling

_VALUES_NAMED = 3
# What the meters and counters cover, and whether there were any.
_SCOPE = ("cores", "energy_packages", "origin")


def column_label(name: str) -> str:
    return knob(name).short_label if is_knob(name) else name


def difference_words(found: Difference) -> str:
    def values(texts: list[str]) -> str:
        return ", ".join([*texts[:_VALUES_NAMED], *(["…"] if texts[_VALUES_NAMED:] else [])])

    a, b = map(values, found.values)
    return f"{column_label(found.column)} ({b} against {a})"


def cautions(comparison: Comparison) -> list[str]:
    """List reasons to doubt the comparison. With several workloads, each names its own."""
    compared, found = comparison.pairings, []
    for pairing in compared:
        where = f"in {pairing.workload.title}, " if compared[1:] else ""
        found += [where + words for words in _cautions(pairing, comparison.names)]
    return list(dict.fromkeys(found))


def _cautions(pairing: Pairing, names: tuple[str, str]) -> Iterator[str]:
    others = [each for each in pairing.differences if not each.blocks]
    if pairing.by == SINGLE:
        # That two settings differ in their knobs is the point.
        others = [each for each in others if each.column in ("campaign", "load")]
    if others := [*others, *_other_differences(pairing)] if len(pairing) else []:
        words = listed([difference_words(each) for each in others])
        yield f"the sides also differ in {words}, which may be the cause"
    yield from pairing.goal.cautions
    if not len(pairing):
        return
    for side, name in enumerate(names):
        results = {"achieved_rps": pairing.means("achieved_rps")[side].mean}
        results["load"] = pairing.examples[side].load.to_numpy(float)
        if shed := int((~pairing.goal.served_load(results)).sum()):
            yield (
                f"{name} served under 95% of the load in {count(shed, 'paired setting')}, and "
                "turning requests away saves energy"
            )
    if pairing.workload.is_rate and pairing.examples[0].load.isna().any():
        a, b = pairing.means("achieved_rps")
        if uneven := int((np.abs(b.mean - a.mean) > LOAD_TOLERANCE * a.mean).sum()):
            yield f"the sides served different loads in {count(uneven, 'pair')}"


def _other_differences(pairing: Pairing) -> list[Difference]:
    """Find columns that are no part of a setting, yet look set and differ between the sides."""
    sides = [runs[[name for name in runs if is_telling(name)]] for runs in pairing.paired]
    both = pd.concat(sides, ignore_index=True)
    both["setting"] = np.concatenate([pairing.pair_numbers(0), pairing.pair_numbers(1)])
    both[FOLDER], found = None, []
    for name in dict.fromkeys([*(each.column for each in find_unlike(both)), *_SCOPE]):
        a, b = (list(map(plain, runs[name].dropna().unique())) for runs in pairing.paired)
        is_compared = name == pairing.by.removeprefix(KNOB_PREFIX)
        is_telling_origin = name != "origin" or "simulated" in (*a, *b)
        if a and b and set(a).isdisjoint(b) and is_telling_origin and not is_compared:
            found.append(Difference(name, (a, b)))
    return found


def remarks(comparison: Comparison) -> list[str]:
    """Say what the comparison includes, leaves out or has changed."""
    pairings, strays, found = comparison.pairings, comparison.strays, []
    paired = [sum(len(each.paired[side]) for each in pairings) for side in (0, 1)]
    if comparison.pairs:
        runs = f"{count(paired[1], 'run')} against {paired[0]:,}"
        settings = count(comparison.pairs, "setting")
        found.append(runs if comparison.by == SINGLE else f"{settings} paired, with {runs}")
    if comparison.pairings[1:]:
        titles = listed([each.workload.title for each in comparison.pairings])
        found.append(f"this covers {titles}; plots show the first")
    lone = [
        sum((each.unpaired[side] for each in pairings), strays.settings[side]) for side in (0, 1)
    ]
    if any(lone):
        shares = [f"{n:,} only in {name}" for n, name in zip(lone, comparison.names, strict=True)]
        shares = [words for n, words in zip(lone, shares, strict=True) if n]
        found.append(f"{count(sum(lone), 'setting')} left out ({', '.join(shares)})")
    for side, name in enumerate(comparison.names):
        if failed := sum((len(each.failed[side]) for each in pairings), strays.failed_runs[side]):
            found.append(f"{count(failed, 'run')} of {name} failed and left out")
    if suspect := sum(int(is_suspect(runs).sum()) for each in pairings for runs in each.paired):
        found.append(f"{suspect:,} suspect")
    targets = sorted({n for each in pairings for runs in each.paired for n in scaled_counts(runs)})
    if shown := " or ".join(f"{target:,.0f}" for target in targets):
        found.append(f"request counts differ, so runs are scaled to {shown} requests")
    if any(each.length_factors for each in pairings):
        found.append(
            "runs differ in length, so totals such as energy are compared at the length of "
            f"{comparison.names[0]}’s"
        )
    return found
