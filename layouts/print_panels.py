"""Lay a figure's panels out again for paper, leaving each title and label the room that it needs.

plotly finds room only at a figure's edges, and none between its panels. So every length is worked
out here, in pixels, from the measured text.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from string import ascii_lowercase

import numpy as np

from jouletrace.layouts.figures import Figure, Trace, padded_range, panel_title
from jouletrace.layouts.print_axes import Options, PrintAxis, fit_colour_bar, numbers_of
from jouletrace.layouts.print_labels import Box, Labels, has_text
from jouletrace.layouts.print_text import height_px, no_larger, wrapped

_EDGE_PX, _GAP_PX = 3, 7
# A panel's height over its width, and the bounds of that height.
_ASPECT, _LOWEST_PX, _HIGHEST_PX, _HIGHEST_STACKED_PX = 0.62, 46, 270, 190
# Below these widths, gutters included, a panel gets smaller type, and then no more neighbours.
_NARROW_PX, _NARROWEST_PX = 180, 100
_LONGEST_BAR_PX, _OVERHANG_PX, _LOWEST_TRACK_PX = 200, 60, 28


@dataclass
class Panel:
    x: PrintAxis
    y: PrintAxis
    title: str
    notes: list[Options]
    traces: list[Trace]
    # A second scale on its right, if it has one.
    twins: list[PrintAxis] = field(default_factory=list)
    row: int = 0
    column: int = 0
    # The height that the figure gave it, or None where that follows from its width.
    wanted_px: float | None = None

    @property
    def bars(self) -> list[Options]:
        """The markers whose colour bar stands beside it."""
        holders = (trace.get("marker", {}) | trace for trace in self.traces)
        return [each for each in holders if each.get("colorbar") and each.get("showscale", True)]

    def labels(self, size_px: tuple[float, float]) -> Labels:
        return Labels(self.x, self.y, size_px, self.notes, list(filter(has_text, self.traces)))


def find_panels(figure: Figure) -> list[Panel]:
    """List the panels in reading order, and take their titles out of the annotations."""
    layout, traces = figure["layout"], figure["data"]
    stacks = layout.get("barmode") in ("stack", "relative")
    axes: dict[str, PrintAxis] = {}

    def axis(reference: str) -> PrintAxis:
        name = f"{reference[0]}axis{reference[1:]}"
        if name not in axes:
            axes[name] = PrintAxis.of(name, layout.setdefault(name, {}), traces, stacks)
        return axes[name]

    numbers = sorted(int(name[5:] or 1) for name in layout if name.startswith("yaxis")) or [1]
    ys = [axis(f"y{number if number > 1 else ''}") for number in numbers]
    panels, notes = [], layout.setdefault("annotations", [])
    for y in (y for y in ys if "overlaying" not in y.options):
        own = [trace for trace in traces if trace.get("yaxis", "y") == y.reference]
        drawn_on = (t.get("xaxis", "x") for t in own if "grid" not in layout)
        x = axis(y.options.get("anchor") or next(drawn_on, "x" + y.reference[1:]))
        mine = [n for n in notes if n.get("yref", "y").removesuffix(" domain") == y.reference]
        titles = sorted(filter(_is_title, mine), key=lambda note: -note.get("yshift", 0))
        notes[:] = [note for note in notes if not any(note is title for title in titles)]
        title = "<br>".join(note["text"].removesuffix("<br> ") for note in titles)
        twins = [each for each in ys if each.options.get("overlaying") == y.reference]
        panels.append(Panel(x, y, title, [n for n in mine if not _is_title(n)], own, twins))
    if "grid" not in layout and len(panels) + ("domain" in ys[0].options) > 1:
        _keep_places(panels, layout["height"] - layout["margin"]["t"] - layout["margin"]["b"])
    return sorted(panels, key=lambda panel: (panel.row, panel.column))


def _is_title(note: Options) -> bool:
    is_on_top = note.get("y") == 1 and note.get("yref", "").endswith("domain")
    is_at_left = note.get("x") == 0 and note.get("xref", "").endswith(("domain", "paper"))
    return is_on_top and is_at_left and note.get("yanchor") == "bottom"


def _keep_places(panels: list[Panel], inner_px: float) -> None:
    """Read the rows and columns of a figure that placed its own panels."""
    lefts = [round(panel.x.options.get("domain", (0, 1))[0], 3) for panel in panels]
    spans = [panel.y.options.get("domain", (0, 1)) for panel in panels]
    tops = [round(-top, 4) for _, top in spans]
    for panel, left, top, span in zip(panels, lefts, tops, spans, strict=True):
        panel.row, panel.column = sorted(set(tops)).index(top), sorted(set(lefts)).index(left)
        panel.wanted_px = (span[1] - span[0]) * inner_px
    # Such a figure leaves out the titles that a neighbour has.
    x_titles = {panel.x.title for panel in panels} - {""}
    for before, panel in zip([None, *panels], panels, strict=False):
        if before and panel.column and not panel.y.title:
            panel.y.title = before.y.title
        if len(x_titles) == 1:
            [panel.x.title] = x_titles


def share_axes(panels: list[Panel]) -> None:
    """Give one range to the axes that show the same quantity."""
    alike: dict[object, list[PrintAxis]] = defaultdict(list)
    for axis in (axis for panel in panels for axis in (panel.x, panel.y)):
        if axis.title and axis.is_visible:
            # A place on an axis of categories means nothing on one with other categories.
            categories = None if axis.is_log else tuple(axis.chosen)
            alike[axis.letter, axis.title, axis.is_log, categories].append(axis)
    for axes in alike.values():
        ends = [end for axis in axes for end in axis.limits]
        limits = [min(ends), max(ends)]
        # The margin that each range had is too little for the marks on a longer one.
        if any(sorted(axis.limits) != limits for axis in axes):
            limits = padded_range(limits, share=0.04)
        limits.sort(reverse=axes[0].limits[0] > axes[0].limits[1])
        for axis in axes if len(axes) > 1 else ():
            axis.limits, axis.chosen = limits, [] if axis.is_log else axis.chosen
            axis.options |= {"range": limits, "autorange": False}


def letter_panels(panels: list[Panel]) -> None:
    for at, panel in enumerate(panels):
        letters = ascii_lowercase[at % 26] * (at // 26 + 1)
        panel.title = f"<b>({letters})</b> {panel.title}".rstrip()


@dataclass
class _Sheet:
    """The panels in their rows and columns, and the gutters on each side of those."""

    panels: list[Panel]
    layout: Options
    room_px: float
    shares_axes: bool

    def __post_init__(self) -> None:
        self.rows = max(panel.row for panel in self.panels) + 1
        self.columns = max(panel.column for panel in self.panels) + 1
        self.at = {(panel.row, panel.column): panel for panel in self.panels}
        self.font_px = 11 if self.layout["width"] / self.columns >= _NARROW_PX else 10
        self.left, self.right = np.full(self.columns, 40.0), np.zeros(self.columns)
        self.above, self.below = np.full(self.rows, 16.0), np.full(self.rows, 24.0)
        self.bar_px, self.titles = 0.0, dict[int, str]()
        # Sizes depend on the gutters, and the gutters on what fits at those sizes.
        for _ in range(3):
            self._size()
            self._measure()
        self._size()
        self.is_cramped = self.height_px > self.room_px + 20 or self._is_flattened

    def _size(self) -> None:
        gutters_px = self.left.sum() + self.right.sum() + _GAP_PX * (self.columns - 1)
        inner_px = self.layout["width"] - 2 * _EDGE_PX - gutters_px - self.bar_px
        self.width_px = max(inner_px / self.columns, 20)
        highest_px = _HIGHEST_PX if self.rows == 1 else _HIGHEST_STACKED_PX
        wanted, least = np.zeros(self.rows), np.zeros(self.rows)
        for panel in self.panels:
            own_px = panel.wanted_px or min(self.width_px * _ASPECT + 20, highest_px)
            floor_px = min(own_px, _LOWEST_TRACK_PX) if panel.wanted_px else _LOWEST_PX
            floor_px = max(floor_px, panel.y.least_length_px(self.font_px))
            wanted[panel.row] = max(wanted[panel.row], own_px, floor_px)
            least[panel.row] = max(least[panel.row], floor_px)
        spare_px = self.room_px - self._gutters_px - least.sum()
        share = np.clip(spare_px / ((wanted - least).sum() or 1), 0, 1)
        self.heights = least + (wanted - least) * share
        self._is_flattened = bool(share < 1 and self.heights.max() < 0.45 * self.width_px)

    @property
    def _gutters_px(self) -> float:
        return float(self.above.sum() + self.below.sum() + _GAP_PX * (self.rows - 1))

    @property
    def height_px(self) -> float:
        return self._gutters_px + float(self.heights.sum())

    def _measure(self) -> None:
        left, right, above, below = (np.zeros(n) for n in [self.columns] * 2 + [self.rows] * 2)
        for panel in self.panels:
            row, column, size_px = panel.row, panel.column, self._size_px(panel)
            has_x = self._fit_axes(panel)
            overhang_px = panel.x.overhang_px
            beside_px = sum(twin.depth_px for twin in panel.twins)
            for holder in panel.bars:
                holder["colorbar"] |= self._asked(holder["colorbar"])
                limits = _colour_limits(holder)
                beside_px += fit_colour_bar(holder["colorbar"], limits, size_px[1], self.font_px)
            reach = panel.labels(size_px).reach()
            if panel.y.is_visible:
                # Labels may overhang only on the right, where there are no ticks.
                most_px = size_px[0] + (0 if beside_px else min(size_px[0] / 5, _OVERHANG_PX))
                reach = Box(0, 0, min(reach.right + 1, most_px), size_px[1])
            title = no_larger(panel.title, self.font_px + 1)
            self.titles[id(panel)] = title = wrapped(
                title, self._title_px, self.width_px + beside_px + 2
            )
            title_px = height_px(title, self._title_px) + (7 if panel.bars else 3) if title else 0
            left[column] = max(left[column], panel.y.depth_px, overhang_px, -reach.left)
            right[column] = max(right[column], overhang_px, beside_px + reach.right - size_px[0])
            above[row] = max(above[row], title_px, panel.y.overhang_px, 6 if panel.bars else 0)
            under_px = panel.x.depth_px if has_x else 0
            below[row] = max(below[row], under_px, panel.y.overhang_px, -reach.bottom)
        self.left, self.right, self.above, self.below = left, right, above, below
        if bar := self._shared_bar:
            bar |= self._asked(bar)
            length_px = min(self.height_px - above[0] - below[-1], _LONGEST_BAR_PX)
            limits = _colour_limits(self.layout["coloraxis"])
            self.bar_px = fit_colour_bar(bar, limits, length_px, self.font_px)

    @staticmethod
    def _asked(bar: Options) -> Options:
        """Give what the figure first asked of a colour bar, since fitting takes from it."""
        first = {key: bar[key] for key in ("title", "tickvals", "ticktext") if key in bar}
        asked: Options = bar.setdefault("asked", first)
        return asked

    @property
    def _shared_bar(self) -> Options:
        scale = self.layout.get("coloraxis", {})
        return scale.get("colorbar", {}) if scale.get("showscale", True) else {}

    @property
    def _title_px(self) -> int:
        return 12 if self.font_px > 10 else 10

    def _size_px(self, panel: Panel) -> tuple[float, float]:
        return self.width_px, float(self.heights[panel.row])

    def _fit_axes(self, panel: Panel) -> bool:
        """Leave out titles that a neighbour repeats. Says whether the x axis is drawn here."""
        under = self.at.get((panel.row + 1, panel.column))
        before = self.at.get((panel.row, panel.column - 1))
        has_x = not (under and under.x is panel.x)
        x_title = "" if under and has_x and under.x.title == panel.x.title else panel.x.title
        y_title = "" if before and before.y.title == panel.y.title else panel.y.title
        if self.shares_axes and panel.y.title and not panel.y.chosen:
            panel.y.has_labels = bool(y_title) or not before or before.y.limits != panel.y.limits
        width_px, tall_px = self._size_px(panel)
        clear_px = min(self.left[panel.column], self.right[panel.column] + _GAP_PX / 2)
        panel.x.fit(width_px, self.font_px, x_title, width_px + 2 * min(clear_px, 10))
        panel.y.fit(tall_px, self.font_px, y_title, tall_px + 14)
        for twin in panel.twins:
            twin.fit(tall_px, self.font_px, twin.title, tall_px + 14)
        return has_x

    def apply(self) -> None:
        """Write the places into the layout, whose margins then hold the outer gutters."""
        steps_px = self.width_px + self.right[:-1] + _GAP_PX + self.left[1:]
        lefts = np.concatenate([[0], steps_px.cumsum()])
        drops_px = self.heights[:-1] + self.below[:-1] + _GAP_PX + self.above[1:]
        tops = np.concatenate([[0], drops_px.cumsum()])
        # plotly rounds its margins.
        margin = {"l": math.ceil(self.left[0] + _EDGE_PX), "t": math.ceil(self.above[0])}
        across_px, down_px = round(lefts[-1] + self.width_px), round(tops[-1] + self.heights[-1])
        margin |= {"r": max(self.layout["width"] - margin["l"] - across_px, 0)}
        margin |= {"b": math.ceil(self.below[-1] + _EDGE_PX)}
        self.layout.pop("grid", None)
        self.layout["margin"] = margin | {"autoexpand": False}
        self.layout["height"] = margin["t"] + down_px + margin["b"]
        for panel in self.panels:
            (width_px, tall_px), left, top = (
                self._size_px(panel),
                lefts[panel.column],
                tops[panel.row],
            )
            across = np.clip(np.array([left, left + width_px]) / across_px, 0, 1).tolist()
            up = np.clip(1 - np.array([top + tall_px, top]) / down_px, 0, 1).tolist()
            panel.x.options |= {"domain": across, "anchor": panel.y.reference}
            panel.y.options |= {"domain": up, "anchor": panel.x.reference}
            for holder in panel.bars:
                _place_bar(holder["colorbar"], across[1], up[1])
            self._write_text(panel)
        if self._shared_bar:
            _place_bar(self._shared_bar, 1 + self.right[-1] / across_px, 1)

    def _write_text(self, panel: Panel) -> None:
        room = Box(0, 0, *self._size_px(panel))
        if not (panel.bars or panel.twins):
            room = room._replace(right=room.right + self.right[panel.column])
        if not panel.y.is_visible:
            below_px = 0 if panel.x.is_visible else self.below[panel.row]
            room = Box(-self.left[panel.column], -below_px, room.right, room.top + 4)
        panel.labels(self._size_px(panel)).settle(room)
        notes = self.layout["annotations"]
        notes += panel.y.title_as_note(panel.x.reference, self.left[panel.column])
        if title := self.titles[id(panel)]:
            place = {f"{a.letter}ref": f"{a.reference} domain" for a in (panel.x, panel.y)}
            style = {
                "font": {"size": self._title_px},
                "borderpad": 0,
                "yshift": 5 if panel.bars else 1,
            }
            notes.append(panel_title(0, title) | place | style)


def _colour_limits(holder: Options) -> list[float]:
    if "cmin" in holder and "cmax" in holder:
        return [holder["cmin"], holder["cmax"]]
    shades = numbers_of(holder.get("color", holder.get("z", [0, 1])))
    return [np.nanmin(shades), np.nanmax(shades)] if np.isfinite(shades).any() else [0, 1]


def _place_bar(bar: Options, x: float, y: float) -> None:
    del bar["asked"]
    bar |= {"x": x, "xanchor": "left", "y": y, "yanchor": "top"}


def _can_flow(panels: list[Panel]) -> bool:
    """Say whether the panels are a plain list, whose rows and columns mean nothing."""
    is_alike = len({(panel.y.title, bool(panel.bars)) for panel in panels}) == 1
    return is_alike and len({panel.x.name for panel in panels}) == len(panels)


def lay_out(panels: list[Panel], layout: Options, room_px: float, shares_axes: bool) -> float:
    """Fit the panels into the layout's width and if possible this height. Gives their width."""
    is_placed, count = panels[0].wanted_px is not None, len(panels)
    if is_placed:
        columns = max(panel.column for panel in panels) + 1
    else:
        most = 3 if layout["width"] > 3 * _NARROW_PX else 1 if count <= 3 else 2
        columns = math.ceil(count / math.ceil(count / most))
        _flow(panels, columns)
    sheet = _Sheet(panels, layout, room_px, shares_axes)
    # Names along the x axis need a line's height each, even when they are turned.
    named_px = max(12 * len(panel.x.names) + 60 for panel in panels)
    narrowest_px = max(_NARROWEST_PX, named_px)
    while sheet.is_cramped and (not is_placed or _can_flow(panels)):
        columns += 1
        if columns > min(count, layout["width"] / narrowest_px):
            break
        _flow(panels, columns)
        sheet = _Sheet(panels, layout, room_px, shares_axes)
    sheet.apply()
    return sheet.width_px


def _flow(panels: list[Panel], columns: int) -> None:
    for at, panel in enumerate(panels):
        (panel.row, panel.column), panel.wanted_px = divmod(at, columns), None
