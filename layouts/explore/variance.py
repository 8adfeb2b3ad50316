"""The shares of a metric's variance: a bar for each load and system."""

from itertools import cycle
from typing import Any

from dash import html

from jouletrace.layouts.components import card, caution, note, table
from jouletrace.layouts.explore.sheet import width_px
from jouletrace.layouts.figures import Figure, Trace, axis, figure, text, with_legend_above
from jouletrace.layouts.theme import CAUTION, INK, mix
from jouletrace.models.explore.fields import noun
from jouletrace.models.explore.variance import (
    EITHER,
    INTERACTIONS,
    NOISE,
    Part,
    Split,
    Variance,
    share_text,
)
from jouletrace.models.labels import count

# Tol's muted colours, lightened to bear text. The stronger ones stand for systems on every page.
_KNOB_COLOURS = ("#6699cc", "#ddcc77", "#44aa99", "#cc6677", "#aa4499", "#999933", "#88ccee")
_REST_COLOURS = {INTERACTIONS: "#aab2bd", EITHER: "#c9cfd8", NOISE: "#e6e9ee"}
_BAR_PX, _NAMES_PX, _CHARACTER_PX = 46, 150, 6.4


def variance_figure(plot: Variance, print_size: str | None) -> Figure:
    splits = plot.splits
    parts = {part.name: part for split in splits for part in split.parts}
    knobs = [name for name, part in parts.items() if part.is_knob]
    # A knob keeps its colour whichever metric is shown.
    hues = {n: mix(c, "#ffffff", 0.25) for n, c in zip(sorted(knobs), cycle(_KNOB_COLOURS))}
    hues |= _REST_COLOURS
    # On the screen, the legend stands above and leaves the bars the whole width.
    room_px = width_px(print_size) - _NAMES_PX
    order = [*knobs, *(name for name in _REST_COLOURS if name in parts)]
    traces = [_bars(splits, parts[name], hues[name], room_px) for name in order]
    rows: dict[str, Any] = {
        "tickvals": list(range(len(splits))),
        "ticktext": [_name(split, print_size) for split in splits],
    }
    title = f"Share of the variance in {noun(plot.metric)} (%)"
    drawn = figure(
        traces,
        _BAR_PX * len(splits) + (70 if print_size else 110),
        barmode="stack",
        bargap=0.25,
        dragmode=False,
        showlegend=True,
        margin={"l": _NAMES_PX, "r": 16, "t": 10 if print_size else 40, "b": 44},
        xaxis=axis(title, range=[0, 100], showgrid=False),
        yaxis=axis(range=[len(splits) - 0.5, -0.5], showgrid=False, showline=False, **rows),
    )
    return with_legend_above(drawn, traceorder="normal")


def method_card(plot: Variance) -> html.Section:
    """Say how to read the bars, and list the cautions of those that are marked."""
    rows = [
        [split.system, split.title, caution("; ".join(split.cautions))]
        for split in plot.splits
        if split.cautions
    ]
    method = note(
        "A knob's share is how much the metric moves with that knob alone, over the values that "
        "were tried. Interactions are effects of one knob that depend on another. Repeat noise is "
        "the scatter between runs of the same setting."
    )
    cautions = [table(["System", "Load", "* Cautions"], rows)] if rows else []
    return card("How to read the shares", method, *cautions)


def _name(split: Split, print_size: str | None) -> str:
    has_note = split.cautions and not print_size
    mark = f"<span style='color:{CAUTION}'> *</span>" if has_note else ""
    return "<br>".join(filter(None, [f"<b>{text(split.system)}</b>{mark}", text(split.title)]))


def _bars(splits: list[Split], part: Part, colour: str, room_px: float) -> Trace:
    rows = [(at, p.share) for at, s in enumerate(splits) for p in s.parts if p.name == part.name]

    def label(share: float) -> str:
        fitting = (f"{part.words} {share:.0%}", f"{share:.0%}", "")
        return text(
            next(w for w in fitting if not w or (len(w) + 1) * _CHARACTER_PX <= share * room_px)
        )

    def description(split: Split, share: float) -> str:
        among = count(split.shares.settings, "setting")
        return f"<b>{text(part.words)}: {share_text(share)}</b><br>among {among}"

    return {
        "type": "bar",
        "orientation": "h",
        "name": text(part.words),
        "x": [100 * share for _, share in rows],
        "y": [at for at, _ in rows],
        "marker": {"color": colour, "line": {"color": "#fff", "width": 1}},
        "text": [label(share) for _, share in rows],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": {"size": 11, "color": INK},
        "hovertext": [description(splits[at], share) for at, share in rows],
        "hoverinfo": "text",
    }
