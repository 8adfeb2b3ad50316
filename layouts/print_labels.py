"""Keep the labels inside a printed panel off one another: each moves aside, or else gives way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jouletrace.layouts.figures import Trace
from jouletrace.layouts.print_axes import Options, PrintAxis, numbers_of
from jouletrace.layouts.print_text import height_px, width_px, wrapped

_ACROSS = {"left": -1, "center": 0, "right": 1}
_UP = {"bottom": -1, "middle": 0, "top": 1}
_SIDES = [f"{up} {across}" for up in ("middle", "top", "bottom") for across in _ACROSS]
# An annotation's padding and border.
_FRAME_PX = 2


class Box(NamedTuple):
    """In pixels from a panel's lower left corner."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    def touches(self, other: "Box") -> bool:
        is_across = self.left < other.right and other.left < self.right
        return is_across and self.bottom + 1 < other.top and other.bottom + 1 < self.top

    def step_into(self, other: "Box") -> tuple[float, float]:
        """Give the shortest move that brings it inside."""
        return (
            max(0, other.left - self.left) + min(0, other.right - self.right),
            max(0, other.bottom - self.bottom) + min(0, other.top - self.top),
        )

    def moved(self, x: float, y: float) -> "Box":
        return Box(self.left + x, self.bottom + y, self.right + x, self.top + y)


@dataclass(frozen=True)
class Labels:
    """The annotations and the traces with text that belong to one panel, at one size."""

    x: PrintAxis
    y: PrintAxis
    size_px: tuple[float, float]
    notes: Sequence[Options]
    traces: Sequence[Trace]

    def reach(self) -> Box:
        """Give the box around the panel and its labels, but for those that an arrow lets move."""
        fixed = [n for n in self.notes if not n.get("showarrow", True) and self._is_in_view(n)]
        boxes = [Box(0, 0, *self.size_px), *map(self._note_box, fixed)]
        boxes += [
            _text_box(trace, at, point, _side(trace, at))
            for trace in self.traces
            for at, point in self._texts(trace)
        ]
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        return Box(min(lefts), min(bottoms), max(rights), max(tops))

    def settle(self, room: Box) -> None:
        """Place annotations, then the traces' text, each in the order that it was drawn."""
        taken: list[Box] = []
        for note in self.notes:
            self._settle_note(note, room, taken)
        for trace in self.traces:
            self._settle_texts(trace, room, taken)

    def _anchor(self, note: Options) -> tuple[float, float]:
        def along(axis: PrintAxis, length_px: float) -> float:
            place = note.get(axis.letter, 0.5)
            if note.get(f"{axis.letter}ref", axis.letter) != axis.reference:
                return float(place * length_px)
            return axis.share(axis.place_of(place)) * length_px

        return along(self.x, self.size_px[0]), along(self.y, self.size_px[1])

    def _holds(self, x: float, y: float) -> bool:
        return -1 <= x <= self.size_px[0] + 1 and -1 <= y <= self.size_px[1] + 1

    def _is_in_view(self, note: Options) -> bool:
        return not self.x.is_visible or self._holds(*self._anchor(note))

    def _note_box(self, note: Options) -> Box:
        font_px, (x, y) = note.get("font", {}).get("size", 12), self._anchor(note)
        width, height = width_px(note["text"], font_px), height_px(note["text"], font_px) - 2
        width, height = (height, width) if note.get("textangle") else (width, height)
        frame_px = _FRAME_PX + 2 * note.get("borderpad", 0)
        x += note.get("xshift", 0) - _ACROSS.get(note.get("xanchor", ""), 0) * (
            width / 2 + _FRAME_PX
        )
        y += note.get("yshift", 0) - _UP.get(note.get("yanchor", ""), 0) * (height / 2 + _FRAME_PX)
        if note.get("showarrow", True):
            x, y = x + note.get("ax", -10), y - note.get("ay", -30)
        return Box.around(x, y, width + frame_px, height + frame_px - 1)

    def _settle_note(self, note: Options, room: Box, taken: list[Box]) -> None:
        x, y = self._anchor(note)
        if not self._is_in_view(note):
            note["visible"] = False
            return
        room_px = room.top - room.bottom if note.get("textangle") else room.right - room.left
        note["text"] = wrapped(note["text"], note.get("font", {}).get("size", 12), room_px - 6)
        box = self._note_box(note)
        width, height = box.right - box.left, box.top - box.bottom
        # Its own place, then mirrored about the point that it names, then a line up or down.
        across, up = 2 * x - box.left - box.right, 2 * y - box.bottom - box.top
        tries = [(0.0, 0.0), (across, 0), (0, up), (across, up), (0, height), (0, -height)]
        fitting = [step for step in tries[:4] if box.moved(*step).step_into(room) == (0, 0)]
        for step in [*fitting, *tries, (width, 0), (-width, 0)]:
            step_x, step_y = np.add(step, box.moved(*step).step_into(room)).tolist()
            placed = box.moved(step_x, step_y)
            if placed.step_into(room) == (0, 0) or max(map(abs, placed.step_into(room))) < 1:
                if any(map(placed.touches, taken)):
                    continue
                taken.append(placed)
                if note.get("showarrow", True):
                    note |= {"ax": note.get("ax", -10) + step_x, "ay": note.get("ay", -30) - step_y}
                else:
                    note["xshift"] = note.get("xshift", 0) + step_x
                    note["yshift"] = note.get("yshift", 0) + step_y
                return
        note["visible"] = False

    def _texts(self, trace: Trace) -> Iterator[tuple[int, tuple[float, float]]]:
        """Yield the number and the place of each point in view that has text."""
        places = []
        for axis, length_px in zip((self.x, self.y), self.size_px, strict=True):
            given = trace[axis.letter]
            values = numbers_of(
                list(map(axis.place_of, given)) if isinstance(given, list) else given
            )
            values = np.log10(values.clip(1e-300)) if axis.is_log else values
            places.append([axis.share(value) * length_px for value in values])
        for at, (x, y) in enumerate(zip(*places, strict=True)):
            if _at(trace["text"], at) and self._holds(x, y):
                yield at, (x, y)

    def _settle_texts(self, trace: Trace, room: Box, taken: list[Box]) -> None:
        count = len(numbers_of(trace["x"]) if isinstance(trace["x"], dict) else trace["x"])
        own: list[Box] = []
        texts, sides = [""] * count, [_side(trace, at) for at in range(count)]
        points = list(self._texts(trace))
        for at, point in points:
            # Text on its mark would mean something else beside it.
            others = [] if sides[at] == "middle center" else _SIDES
            for side in [sides[at], *(each for each in others if each != "middle center")]:
                box = _text_box(trace, at, point, side)
                is_inside = not others or box.step_into(room) == (0, 0)
                if is_inside and not any(map(box.touches, [*taken, *own])):
                    texts[at], sides[at] = _at(trace["text"], at), side
                    own.append(box)
                    break
        if trace["mode"] == "text" and len(own) < len(points) and set(sides) == {"middle center"}:
            # A heat map with only some of its values would seem to lack the rest.
            texts, own = [""] * count, []
        taken += own
        trace |= {"text": texts, "textposition": sides, "cliponaxis": False}


def has_text(trace: Trace) -> bool:
    return "text" in trace.get("mode", "") and bool(len(trace.get("text", "")))


def _at(values: Any, at: int) -> Any:
    values = numbers_of(values) if isinstance(values, dict) else values
    return values[at] if isinstance(values, list | tuple | np.ndarray) else values


def _side(trace: Trace, at: int) -> str:
    return str(_at(trace.get("textposition", "middle center"), at))


def _text_box(trace: Trace, at: int, point: tuple[float, float], side: str) -> Box:
    words, font_px = str(_at(trace["text"], at)), _at(trace.get("textfont", {}).get("size", 12), at)
    width, height = width_px(words, font_px), height_px(words, font_px) - 1
    size_px = _at(trace.get("marker", {}).get("size", 6), at) if "markers" in trace["mode"] else 0
    # plotly's distance from a point to its text.
    clear_px = size_px / 1.6 + 1 if size_px else 0
    up, across = side.split()
    x = point[0] + _ACROSS[across] * (clear_px + width / 2)
    return Box.around(x, point[1] + _UP[up] * (clear_px + font_px / 2), width, height)
