"""A run as the timeline shows it: its window, its name and its colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from jouletrace.layouts.theme import PALETTE
from jouletrace.models.labels import load_label, setting_label
from jouletrace.models.runs import Run
from jouletrace.models.trace.window import Window


@dataclass(frozen=True)
class Lane:
    run: Run
    name: str
    colour: str
    window: Window
    end_ns: int


def _short_names(runs: Sequence[Run]) -> list[str]:
    """As few words as tell the runs apart."""
    names = [run["system"] for run in runs]
    for words in (
        [run["workload"] for run in runs],
        [load_label(run["workload"], run["load"], False) for run in runs],
        [setting_label(run) for run in runs],
        [run["run_id"][:6] for run in runs],
        [run["run_id"] for run in runs],
    ):
        longer = [f"{name} {word}" for name, word in zip(names, words, strict=True)]
        if len(set(longer)) > len(set(names)):
            names = longer
    return names


def names_and_colours(runs: Sequence[Run], colours: dict[str, str]) -> list[tuple[str, str]]:
    """A system's first run has the system's colour; its others take spare ones."""
    own = [colours[run["system"]] for run in runs]
    others = (*reversed(PALETTE[:7]), *PALETTE[7:])
    spare = cycle([colour for colour in others if colour not in own] or others)
    chosen = [next(spare) if colour in own[:at] else colour for at, colour in enumerate(own)]
    return list(zip(_short_names(runs), chosen, strict=True))
