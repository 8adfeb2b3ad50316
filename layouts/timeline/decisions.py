"""A policy's decisions, as marks on the row of the core that they are about."""

import numpy as np

from jouletrace.layouts.figures import Trace
from jouletrace.layouts.theme import INK
from jouletrace.layouts.timeline.lanes import Lane
from jouletrace.layouts.timeline.steps import dots
from jouletrace.models.labels import number
from jouletrace.models.policies.carb import Action
from jouletrace.models.policies.schedule import Move
from jouletrace.models.trace import markers as kinds
from jouletrace.models.trace.marks import NO_CPU
from jouletrace.models.trace.policy_tracks import Decisions

_UP, _DOWN = ("triangle-up", "▲"), ("triangle-down-open", "▽")
# Plotly's symbol, the same as a character, and what the marker's value is.
_LOOKS = {
    kinds.NMAP_INTENSIVE: (*_UP, "{}"),
    kinds.NMAP_FALLBACK: (*_DOWN, "polling ratio {}"),
    kinds.CARB_KINDS[Action.UP]: (*_UP, "tail latency {} µs"),
    kinds.CARB_KINDS[Action.DOWN]: (*_DOWN, "tail latency {} µs"),
    kinds.CARB_KINDS[Action.BURST]: ("star", "★", "tail latency {} µs"),
    kinds.METRONOME_SLEEP_US: ("diamond", "◆", "{} µs"),
    kinds.SCHEDULE_KINDS[Move.FASTER]: (*_UP, "at {} requests/s"),
    kinds.SCHEDULE_KINDS[Move.SLOWER]: (*_DOWN, "at {} requests/s"),
    kinds.SCHEDULE_KINDS[Move.OUTSIDE]: ("star", "★", "at {} requests/s"),
    kinds.SCHEDULE_KINDS[Move.SLA_BROKEN]: ("x", "✖", "at {} requests/s"),
}


def decision_keys(lane: Lane, found: list[Decisions]) -> list[str]:
    return [
        f"<span style='color:{lane.colour}'>{_LOOKS[kind][1]}</span> {kinds.DECISIONS[kind]}"
        for kind in dict.fromkeys(each.kind for each in found)
    ]


def decision_marks(lane: Lane, found: Decisions, row: int) -> Trace:
    symbol, character, meaning = _LOOKS[found.kind]
    meaning = "{} in this bucket" if found.are_counts else meaning
    where = "all cores" if found.cpu == NO_CPU else f"core {found.cpu}"
    trace = dots(found.t_ns, np.full(len(found.t_ns), row), lane.colour, 8)
    trace["marker"] |= {"symbol": symbol, "line": {"width": 0.8, "color": INK}}
    # What the readout under the pointer needs to know.
    texts = [
        where if np.isnan(value) else f"{where}, {meaning.format(number(value, 3))}"
        for value in found.values.tolist()
    ]
    about = {"mark": kinds.DECISIONS[found.kind], "texts": texts, "run": lane.name}
    return trace | {"meta": about | {"character": character}}
