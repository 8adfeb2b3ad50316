"""A comparison in sentences. Those in pieces have every second one stressed."""

import math
from collections.abc import Iterator

from jouletrace.models.compare.cautions import difference_words
from jouletrace.models.compare.comparison import Bests, Comparison, change_over
from jouletrace.models.compare.intervals import MOST_MORE_REPEATS, Change
from jouletrace.models.compare.pairing import SINGLE, Pairing
from jouletrace.models.compare.plane import Plane
from jouletrace.models.frames import varying_knobs
from jouletrace.models.labels import count, listed, quantity, setting_label
from jouletrace.models.metrics import metric

_BASIS_WORDS = {
    "borrowed": "A lone run takes its noise from other repeats",
    "rounding": "Nothing varies between runs, so the interval allows only for rounding",
}


def size_words(found: Change, name: str) -> str:
    """Such as "4.9% higher"."""
    if math.isnan(found.change_pct):
        return f"{quantity(found.b, metric(name).unit)} against none"
    size = f"{abs(found.change_pct):,.{found.decimals}f}%"
    return f"{size} {'lower' if found.change_pct < 0 else 'higher'}"


def with_interval(found: Change) -> str:
    return found.change_words + (f" ({found.interval_words})" if found.interval_words else "")


def answer(comparison: Comparison) -> list[str]:
    """Give the verdict on the first metric, or with no pair, on the sides' best settings."""
    a, b = comparison.names
    if not comparison.pairs:
        lead = "The sides have no setting in common"
        for pairing, found in zip(comparison.pairings, comparison.bests, strict=True):
            for bests in found:
                if bests.change:
                    at = f" at {bests.title}" if bests.title else ""
                    lead += f". Best against best{at}"
                    return _verdict(lead, bests.change, pairing.goal.cost, comparison)
        return [f"{lead}."]
    name = comparison.leading_metric
    change = comparison.changes[name]
    if not change.pairs:
        return [f"No setting has {metric(name).noun} for both {a} and {b}."]
    lead = f"Over {change.pairs:,} shared settings" if change.pairs > 1 else "At one shared setting"
    return _verdict(
        "Of these two settings" if comparison.by == SINGLE else lead, change, name, comparison
    )


def _verdict(lead: str, found: Change, name: str, comparison: Comparison) -> list[str]:
    place = {"campaign": "in", "workload": "in", "load": "at"}.get(comparison.by, "with")
    a, b = (f"{'for' if comparison.by == SINGLE else place} {side}" for side in comparison.names)
    lead, interval = f"{lead}, {metric(name).noun} is ", f"95% interval {found.interval_words}"
    if found.is_real:
        end = f" ({interval})." if found.interval_words else "."
        return [lead, size_words(found, name), f" {b} than {a}{end}"]
    if found.basis is None:
        end = ": one run on each side cannot tell that from noise."
        return [f"{lead}{size_words(found, name)} {b} than {a}, but this is ", "unclear", end]
    end = f": {found.change_words}, {interval}." if found.interval_words else "."
    if found.depends_on_setting:
        return [lead, "not consistently different", f" {b} than {a}{end}"]
    return [lead, "not clearly different", f" {b} than {a}{end}"]


def advice(found: Change) -> str:
    """Say what would settle an unclear change, or what a real one rests on."""
    if not found.pairs:
        return "No setting has it on both sides"
    if found.basis is None:
        return "There are no repeats to show the noise; 2 more on each side would give an interval"
    if found.is_real or found.basis == "rounding":
        return _BASIS_WORDS.get(found.basis, "")
    each = "of each setting on each side" if found.pairs > 1 else "on each side"
    if found.more_repeats:
        return f"About {count(found.more_repeats, 'more repeat')} {each} would settle it"
    if found.depends_on_setting:
        return "More repeats would not settle it, since the change depends on the setting"
    return f"Any change is too small for even {MOST_MORE_REPEATS:,} more repeats to show"


def metric_line(name: str, found: Change) -> str:
    verdict = f" is {found.verdict}: {with_interval(found)}" if found.pairs else " is unclear"
    return " ".join(filter(None, [f"{name}{verdict}.", advice(found) and f"{advice(found)}."]))


def where_words(plane: Plane) -> str:
    """Say where among the settings the change lies. Empty if there is nothing to add."""
    sentences, signs, noun = [], plane.beyond_noise(), metric(plane.name).noun
    if len(plane.a) < 2:
        return ""
    if region := plane.region:
        inside, outside = region.inside, region.outside
        is_opposed = {inside.verdict, outside.verdict} == {"lower", "higher"}
        sentences.append(
            f"The change in {noun} {'goes both ways' if is_opposed else 'is uneven'}: "
            f"{inside.change_words} where {region.words} ({count(inside.pairs, 'setting')}), and "
            f"{outside.change_words} elsewhere."
        )
    if signs is not None and signs.any():
        tally = {"lower": int((signs < 0).sum()), "higher": int((signs > 0).sum())}
        words = listed([f"{way} in {amount:,}" for way, amount in tally.items() if amount])
        sentences.append(
            f"Beyond the noise of repeats, {noun} is {words} of {len(signs):,} settings."
        )
    return " ".join(sentences)


def winner_words(bests: Bests, side: int) -> str:
    """Name a side's best setting by what sets it apart from the side's others."""
    points, winner = bests.points[side], bests.winners[side]
    system = [str(winner["system"])] if points.system.nunique() > 1 else []
    setting = setting_label(winner, varying_knobs(points), otherwise="")
    return ", ".join(filter(None, [*system, setting])) or setting_label(winner, None, "its setting")


def best_words(pairing: Pairing, bests: Bests, names: tuple[str, str]) -> str:
    goal, told = pairing.goal, []
    for side in (1, 0):
        winner = bests.winners[side]
        result = goal.cost_text(winner[goal.cost])
        if not winner["can_win"]:
            result = f"nothing that qualifies; its nearest miss {goal.miss_words(winner)}"
        about = "; ".join([winner_words(bests, side), *bests.cautions[side]])
        told.append(f"{names[side]} has {result} ({about})")
    found, end = bests.change, "."
    if found and found.basis:
        end = f": {with_interval(found)}, {found.verdict}, allowing for the luck of being picked."
    elif found:
        end = f": {found.change_words}, unclear, with no repeats to show the noise."
    at = f" at {bests.title}" if bests.title else ""
    return f"Best against best{at}: {', and '.join(told)}{end}"


def no_pair_words(comparison: Comparison) -> str:
    """Say why no setting could be paired."""
    blocks = [found for found in comparison.pairings[0].differences if found.blocks]
    if blocks:
        words = listed([*map(difference_words, blocks)])
        hint = " Choose one campaign for each side." if blocks[0].column == "campaign" else ""
        return f"No setting is paired, since the sides differ in {words}.{hint}"
    return "The sides share no setting."


def details(comparison: Comparison) -> Iterator[str]:
    """Tell, for each workload, where the change lies and how the best settings compare."""
    if not comparison.pairs:
        yield no_pair_words(comparison)
    is_mixed = sum(bool(len(each)) for each in comparison.pairings) > 1
    each_workload = zip(comparison.pairings, comparison.planes, comparison.bests, strict=True)
    for pairing, planes, found in each_workload:
        lead = f"{pairing.workload.title}: " if comparison.pairings[1:] else ""
        for name in comparison.metrics:
            if is_mixed and (own := change_over([pairing], name)).pairs:
                yield f"{lead}{name} is {own.verdict}: {with_interval(own)}."
            if where := where_words(planes[name]):
                yield lead + where
        yield from (lead + best_words(pairing, bests, comparison.names) for bests in found)
