"""The waterfall from one setting's energy to another's."""

import re
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from jouletrace.layouts import figures
from jouletrace.layouts.compare.changes import HIGHER, LOWER
from jouletrace.layouts.figures import Figure, Trace, axis, text
from jouletrace.layouts.theme import FADED, INK, MUTED, RULE, mix
from jouletrace.models.explain.causes import Part
from jouletrace.models.explain.story import signed_joules
from jouletrace.models.labels import quantity

BASIS_WORDS = {
    "measured": "Measured",
    "priced": "Measured change, priced by the fit",
    "fitted": "From the fit alone",
    "unexplained": "Unexplained",
}
# A bar is the fainter, the more it rests on the fit.
_WHITENESS = {"measured": 0, "priced": 0, "fitted": 0.6}
_TOTAL: dict[str, Any] = {"color": FADED}
_LABEL_CHARS = 24
_ROW_PX = 46


def _marker(basis: str, colour: str) -> dict[str, Any]:
    if basis == "unexplained":
        return {"color": "#ffffff", "line": {"color": MUTED, "width": 1.2}}
    return {
        "color": mix(colour, "#ffffff", _WHITENESS[basis]),
        "line": {"color": colour, "width": 1},
    }


def _wrapped(name: str) -> str:
    """Break a setting's name between its knobs, and never between a number and its unit."""
    phrases = re.split(r"(?<=,) |(?<= with) ", name)
    lines = textwrap.wrap(" ".join(each.replace(" ", "\N{NBSP}") for each in phrases), _LABEL_CHARS)
    return "<br>".join(map(text, lines))


def waterfall_figure(
    names: tuple[str, str],
    energy_j: tuple[float, float],
    parts: Sequence[Part],
    title: str,
) -> Figure:
    """Draw a row for each setting's energy, and between them a step for each part."""
    edges_j = list(accumulate((part.energy_j for part in parts), initial=energy_j[0]))
    rows = [(0.0, energy_j[0], quantity(energy_j[0], "J"), "Measured", _TOTAL)]
    for part, from_j in zip(parts, edges_j, strict=False):
        marker = _marker(part.basis, LOWER if part.energy_j < 0 else HIGHER)
        words = signed_joules(part.energy_j, max(map(abs, energy_j)))
        rows.append((from_j, part.energy_j, words, BASIS_WORDS[part.basis], marker))
    rows.append((0, energy_j[1], quantity(energy_j[1], "J"), "Measured", _TOTAL))
    traces: list[Trace] = []
    notes = []
    for place, (from_j, step_j, words, basis, marker) in enumerate(rows):
        is_total = place in (0, len(rows) - 1)
        traces.append(
            {"type": "bar", "orientation": "h", "y": [place], "base": [from_j], "x": [step_j]}
            | {"marker": marker, "width": 0.62, "showlegend": False}
            | {"hovertemplate": f"<b>{words}</b><br>{basis}<extra></extra>"}
        )
        notes.append(
            {"x": max(from_j, from_j + step_j), "y": place, "xanchor": "left", "xshift": 4}
            | {"text": f"<b>{words}</b>" if is_total else words, "showarrow": False}
        )
    for basis in dict.fromkeys(part.basis for part in parts):
        key = _marker(basis, LOWER) | {"symbol": "square", "size": 11}
        traces.append(figures.legend_entry("", BASIS_WORDS[basis], marker=key))
        del traces[-1]["legendgroup"], traces[-1]["legendgrouptitle"]
    joins = [
        {"type": "line", "x0": edge_j, "x1": edge_j, "y0": place + 0.31, "y1": place + 0.69}
        | {"line": {"color": RULE, "width": 1}}
        for place, edge_j in enumerate(edges_j)
    ]
    ends = [f"<b>{_wrapped(name)}</b>" for name in names]
    labels = [ends[0], *(part.name.capitalize() for part in parts), ends[1]]
    drawing = figures.figure(
        traces,
        100 + _ROW_PX * len(rows),
        barmode="overlay",
        xaxis=axis(title, range=[min(0, *edges_j), 1.25 * max(edges_j)]),
        yaxis=axis(tickvals=list(range(len(rows))), ticktext=labels, range=[len(rows) - 0.4, -0.6])
        | {
            "showgrid": False,
            "ticks": "",
            "tickfont": {"size": 12, "color": INK},
            "ticklabelstandoff": 6,
        },
        annotations=notes,
        shapes=joins,
    )
    return figures.with_legend_above(drawing)
