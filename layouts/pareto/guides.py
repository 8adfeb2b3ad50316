"""What is written and ruled on a panel: the SLA, the baseline, and the names of the best points."""

from collections import defaultdict
from typing import Any

import numpy as np

from jouletrace.layouts.figures import guide_line, suffix, text
from jouletrace.layouts.pareto.frame import Frame
from jouletrace.layouts.pareto.marks import BASELINE_LINE, SLA_LINE
from jouletrace.layouts.pareto.naming import RING_PX, label_offsets
from jouletrace.layouts.theme import INK, MUTED, mix, translucent
from jouletrace.models.arrays import Floats
from jouletrace.models.bounds import Bound
from jouletrace.models.pareto.answers import change_words
from jouletrace.models.pareto.best import MOST_SYSTEMS_NAMED
from jouletrace.models.runs import Run

Options = dict[str, Any]

# The sizes that the browser or the paper may give a panel, from the smallest to the usual one.
_LARGE_PANELS_PX = ((290, 370), (600, 400), (900, 430))
_SMALL_PANELS_PX = ((190, 150), (220, 300))
# Of a letter and of a line, as shares of the type's size.
_LETTER_WIDTH, _LINE_HEIGHT = 0.58, 1.32
# Points closer than this share of the panel look like one, and share a label.
_SAME_PLACE = 0.006
_MOST_LABELS_WITH_SAVINGS = 5
_STEPS_A_SEGMENT = 12


def guide_shapes(frame: Frame, at: int, colours: dict[str, str]) -> list[Options]:
    """Rule the SLA's limits and the baseline's cost across the panel at this place in the grid."""
    pareto, reference = frame.pareto, frame.panel.reference
    shapes = [
        guide_line(at, along, bound.limit) | {"line": SLA_LINE, "layer": "above"}
        for along, name in (("x", pareto.x), ("y", pareto.y))
        for bound in frame.bounds_on(name)
    ]
    if reference:
        line = BASELINE_LINE | {"color": colours[reference["system"]]}
        shapes.append(guide_line(at, "y", reference[pareto.y]) | {"line": line, "layer": "above"})
    return shapes


def sla_labels(frame: Frame, at: int) -> list[Options]:
    """Name the SLA above its line, or in the corner if the line is out of sight."""
    pareto, x, y = frame.pareto, f"x{suffix(at)}", f"y{suffix(at)}"
    if not pareto.goal.bounds:
        return []
    words = f"<b>SLA</b>: {text(pareto.goal.bounds_words)}"
    label = {"text": words, "font": {"size": 12, "color": INK}, "showarrow": False}
    label |= {"xref": f"{x} domain", "x": 1, "xanchor": "right"}
    label |= {"yref": f"{y} domain", "y": 1, "yanchor": "bottom"}
    lines: list[Bound] = frame.bounds_on(pareto.x)
    if lines:
        place = [lines[0].limit, frame.ys[0]]
        if 0 <= (share := frame.shares(place)[0, 0]) <= 1:
            side = "right" if share > 0.5 else "left"
            label |= {"xref": x, "x": frame.in_axis_units(place)[0, 0], "xanchor": side}
        elif share > 1:
            label["text"] = f"{words} →"
    return [label]


def point_labels(frame: Frame, at: int, colours: dict[str, str], is_large: bool) -> list[Options]:
    """Name each system's best point. A small panel names only systems of one point, as policies."""
    named = _large_labels(frame) if is_large else _small_labels(frame)
    font_px = 12 if is_large else 10
    groups: dict[int, list[tuple[Run, list[str]]]] = defaultdict(list)
    places = [place for _, place, _ in named]
    shares = frame.shares(places)
    for own, (point, _, lines) in enumerate(named):
        if ((shares[own] >= 0) & (shares[own] <= 1)).all():
            is_same = (np.abs(shares - shares[own]) < _SAME_PLACE).all(axis=1)
            groups[int(is_same.argmax())].append((point, lines))
    if not groups:
        return []
    sizes_px = [
        (
            max(map(len, lines)) * _LETTER_WIDTH * font_px + 4,
            len(lines) * _LINE_HEIGHT * font_px + 2,
        )
        for lines in map(_plain_lines, groups.values())
    ]
    panels_px = _LARGE_PANELS_PX if is_large else _SMALL_PANELS_PX
    dots = frame.shares(np.column_stack([frame.xs, frame.ys]))
    dots = np.concatenate([dots, *_along_fronts(frame, dots)])
    offsets_px = label_offsets(sizes_px, shares[list(groups)], panels_px, dots)
    return [
        {
            "text": _markup(group, colours),
            "font": {"size": font_px, "color": INK},
            "bgcolor": translucent("#ffffff", 0.82),
            "borderpad": 0,
            **dict(zip("xy", frame.in_axis_units(places[own])[0].tolist(), strict=True)),
            "xref": f"x{suffix(at)}",
            "yref": f"y{suffix(at)}",
            "ax": across,
            "ay": -up,
            "arrowhead": 0,
            "arrowwidth": 1,
            "arrowcolor": MUTED,
            "standoff": RING_PX / 2,
        }
        for (own, group), (across, up) in zip(groups.items(), offsets_px.tolist(), strict=True)
    ]


def _along_fronts(frame: Frame, dots: Floats) -> list[Floats]:
    """Give places along each front's line, so that a label keeps off that too."""
    found = []
    for members in frame.fronts.values():
        steps = np.linspace(0, len(members) - 1, _STEPS_A_SEGMENT * len(members))
        corners = np.arange(len(members))
        found.append(np.column_stack([np.interp(steps, corners, each) for each in dots[members].T]))
    return found


def _plain_lines(group: list[tuple[Run, list[str]]]) -> list[str]:
    """In a label that systems share, each has one line."""
    return [", ".join(lines) for _, lines in group] if group[1:] else group[0][1]


def _markup(group: list[tuple[Run, list[str]]], colours: dict[str, str]) -> str:
    found = []
    for point, lines in group:
        (name, *rest), ink = map(text, lines), mix(colours[point["system"]], "#000000", 0.3)
        named = f"<span style='color:{ink}'><b>{name}</b></span>"
        found.append((", " if group[1:] else "<br>").join([named, *rest]))
    return "<br>".join(found)


def _small_labels(frame: Frame) -> list[tuple[Run, tuple[float, float], list[str]]]:
    lone = set(frame.panel.points.system.drop_duplicates(keep=False))
    points = [best.point for best in frame.panel.best if best.point["system"] in lone]
    if len(points) < 2 or not frame.pareto.goal.performance:
        return []
    return [(p, frame.place(p), [p["system"]]) for p in points[:MOST_SYSTEMS_NAMED] if p["can_win"]]


def _large_labels(frame: Frame) -> list[tuple[Run, tuple[float, float], list[str]]]:
    """Give each label's point, place and lines."""
    panel, found = frame.panel, []
    for best in panel.named:
        point, said = best.point, []
        if not point["can_win"]:
            said.append("nearest miss")
        elif len(panel.named) <= _MOST_LABELS_WITH_SAVINGS:
            if panel.is_tied_for_best(point):
                said.append("tied for best" if panel.tied_systems[1:] else "best")
            if best.changes_pct[0] is not None:
                said.append(change_words(best.changes_pct[0]))
        lines = [point["system"], ", ".join(said)] if said else [point["system"]]
        found.append((point, frame.place(point), lines))
    if reference := panel.reference:
        x, y = frame.place(reference)
        is_drawn = any(panel.is_baseline(best.point) for best in panel.best)
        if not (is_drawn and 0 <= frame.shares([x, y])[0, 0] <= 1):
            # With its point out of sight, the label goes to its line.
            x = float(np.interp(0.5, [0, 1], frame.ranges[0]))
            x = 10**x if frame.is_log and frame.pareto.goal.performance else x
        fault = [panel.baseline_fault] if panel.baseline_fault else []
        found.insert(
            min(1, len(found)), (reference, (x, y), [reference["system"], "baseline", *fault])
        )
    return found
