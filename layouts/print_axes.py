"""Choose a printed axis's ticks, so that their labels are known and never touch."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from jouletrace.layouts.figures import Trace, with_arrays
from jouletrace.layouts.print_text import height_px, plain_text, width_px, wrapped
from jouletrace.layouts.theme import MUTED
from jouletrace.models.arrays import Floats

Options = dict[str, Any]

# From the axis to its labels, and from those to its title.
_TICK_PX, _STANDOFF_PX = 6, 3
# How far apart ticks stand where there is room, by the axis's letter.
_EASY_SPACING_PX = {"x": 48, "y": 28}
_LONGEST_LABEL_PX = 125
_NUMBER = re.compile(r"(cpu )?[-−+]?[\d.,]+(e[-+]?\d+)? ?\S{0,3}")


@dataclass
class PrintAxis:
    """An axis's options, which `fit` rewrites, and what was asked of it before."""

    # As in the layout, such as "xaxis2".
    name: str
    options: Options
    title: str
    # In plotly's units: exponents on a log axis, and places from 0 among categories.
    limits: list[float]
    # The place and the label of each tick that the figure chose itself.
    chosen: list[tuple[Any, float, str]]
    has_labels: bool
    # Whether it counts something, such as trials.
    has_whole_ticks: bool
    # The room that labels and title take across the axis, and past its ends.
    depth_px: float = 0
    overhang_px: float = 0

    @classmethod
    def of(cls, name: str, options: Options, traces: Sequence[Trace], stacks: bool) -> "PrintAxis":
        letter = name[0]
        own = [t for t in traces if t.get(f"{letter}axis", letter) == letter + name[5:]]
        words = (v for t in own if isinstance(t.get(letter), list | tuple) for v in t[letter])
        categories = list(dict.fromkeys(v for v in words if isinstance(v, str)))
        categories = list(options.get("categoryarray", categories))
        is_log = options.get("type") == "log"
        values = [] if is_log and "ticktext" not in options else options.get("tickvals", categories)
        labels = options.get("ticktext") or [
            v if isinstance(v, str) else f"{options.get('tickprefix', '')}{v:g}" for v in values
        ]
        places = [categories.index(v) if v in categories else float(v) for v in values]
        places = np.log10(places).tolist() if is_log else places
        limits = options.get("range")
        if limits is None or None in limits:
            limits = (
                [-0.5, len(categories) - 0.5]
                if categories
                else _extent(letter, options, own, stacks)
            )
        chosen = list(zip(values, places, map(str, labels), strict=False))
        title = options.get("title", {}).get("text", "")
        is_whole = isinstance(options.get("dtick"), int)
        has_labels = options.get("visible", True) and options.get("showticklabels", True)
        return cls(name, options, title, list(limits), chosen, has_labels, is_whole)

    @property
    def letter(self) -> str:
        return self.name[0]

    @property
    def reference(self) -> str:
        """Its name in traces and annotations, such as "x2"."""
        return self.letter + self.name[5:]

    @property
    def is_log(self) -> bool:
        return self.options.get("type") == "log"

    @property
    def is_visible(self) -> bool:
        return bool(self.options.get("visible", True))

    @property
    def names(self) -> list[str]:
        """The labels that are words, and so cannot be guessed from their neighbours."""
        return [words for _, _, words in self.chosen if self.has_labels and not _is_number(words)]

    def place_of(self, value: Any) -> Any:
        """Give a category's number. Any other value is its own place."""
        return next(
            (at for own, at, _ in self.chosen if isinstance(own, str) and own == value), value
        )

    def share(self, place: float) -> float:
        """Say how far along the axis a place lies, from 0 to 1."""
        low, high = self.limits
        return (place - low) / (high - low or 1)

    def least_length_px(self, font_px: float) -> float:
        """Rows that have names cannot do without any of them."""
        if not (names := self.names):
            return 0
        tallest_px = max(height_px(wrapped(n, font_px, _LONGEST_LABEL_PX), font_px) for n in names)
        shares = sorted(self.share(at) for _, at, label in self.chosen if label in names)
        return (tallest_px + 1) / min((b - a for a, b in pairwise(shares) if b > a), default=1)

    def fit(self, length_px: float, font_px: float, title: str, title_room_px: float) -> None:
        """Set the ticks and the title for this length, and work out the room that they take."""
        self.depth_px = self.overhang_px = 0
        if not self.is_visible:
            return
        ticks = self._ticks(length_px, font_px)
        labels = [label for _, label in ticks] if self.has_labels else []
        widest_px = max((width_px(label, font_px) for label in labels), default=0)
        tallest_px = max((height_px(label, font_px) for label in labels), default=0)
        is_across = (self.letter == "x") == (self.options["tickangle"] == 0)
        self.depth_px = _TICK_PX + (tallest_px if is_across else widest_px)
        for place, label in ticks if self.has_labels else ():
            half_px = (width_px if is_across else height_px)(label, font_px) / 2
            past_px = half_px - min(self.share(place), 1 - self.share(place)) * length_px
            self.overhang_px = max(self.overhang_px, past_px)
        title_px = font_px + 1 if font_px > 10 else font_px
        title = wrapped(title, title_px, title_room_px)
        self.depth_px += height_px(title, title_px) + _STANDOFF_PX if title else 0
        heading = self.options.get("title", {})
        font = {"color": MUTED} | heading.get("font", {}) | {"size": title_px}
        self.options |= {
            "title": heading | {"text": title, "font": font, "standoff": _STANDOFF_PX},
            "tickfont": self.options.get("tickfont", {}) | {"size": font_px},
            "showticklabels": self.has_labels,
            "automargin": False,
        }

    def title_as_note(self, x_reference: str, depth_px: float) -> list[Options]:
        """Move a y axis's title to an annotation, at the outer edge of a gutter this deep.

        plotly throws a title of its own across the figure if it comes near the left edge.
        """
        heading = self.options.pop("title", {}) if self.is_visible else {}
        if not heading.get("text"):
            return []
        note = {"text": heading["text"], "font": heading["font"], "textangle": -90}
        note |= {
            "xref": f"{x_reference} domain",
            "x": 0,
            "xanchor": "left",
            "xshift": -depth_px - 2,
        }
        note |= {"yref": f"{self.reference} domain", "y": 0.5, "yanchor": "middle"}
        return [note | {"showarrow": False, "borderpad": 0}]

    def _ticks(self, length_px: float, font_px: float) -> list[tuple[float, str]]:
        self.options["tickangle"] = 0
        if not self.chosen and not self.is_log:
            even = self._even_ticks(length_px, font_px, (1, 2, 5))
            # One tick gives no scale, so a short axis makes do with a step that is less round.
            return even if len(even) > 1 else self._even_ticks(length_px, font_px, range(1, 10))
        ticks = [tick for tick in self.chosen if -1e-9 <= self.share(tick[1]) <= 1 + 1e-9]
        if self.is_log and (not self.chosen or len(ticks) < 2):
            ticks = _log_ticks(min(self.limits), max(self.limits), length_px)
        places_px = [self.share(place) * length_px for _, place, _ in ticks]
        labels = [wrapped(label, font_px, _LONGEST_LABEL_PX) for _, _, label in ticks]
        kept = _spaced(places_px, labels, self.letter == "x", font_px)
        is_lost = [at not in kept for at in range(len(ticks))]
        if self.letter == "x" and any(is_lost) and not all(map(_is_number, labels)):
            # Names cannot be guessed from their neighbours, so they wrap or turn.
            pitch_px = min(b - a for a, b in pairwise(sorted(places_px))) - 5
            words = (word for label in labels for word in plain_text(label).split())
            if max(width_px(word, font_px) for word in words) * 1.09 <= pitch_px:
                labels = [wrapped(label, font_px, pitch_px) for label in labels]
            else:
                self.options["tickangle"] = -90
                labels = [label.replace("<br>", " ") for _, _, label in ticks]
            kept = _spaced(places_px, labels, self.options["tickangle"] == 0, font_px)
        self.options |= {
            "tickmode": "array",
            "tickprefix": "",
            "tickvals": [ticks[at][0] for at in kept],
            "ticktext": [labels[at] for at in kept],
        }
        return [(ticks[at][1], labels[at]) for at in kept]

    def _even_ticks(
        self, length_px: float, font_px: float, digits: Sequence[int]
    ) -> list[tuple[float, str]]:
        """Take the widest round step that gives enough ticks, or else the first that fits."""
        low, high = sorted(self.limits)
        span, found = high - low or 1, list[tuple[float, str]]()
        is_whole = self.has_whole_ticks
        for step in _round_steps(span * 10 / max(length_px, 10), digits):
            if is_whole and step % 1:
                continue
            counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
            ticks = [(n * step, self._label(n * step, step)) for n in counts]
            spacing_px = step / span * length_px
            sizes_px = [
                width_px(label, font_px) if self.letter == "x" else font_px for _, label in ticks
            ]
            if spacing_px < max(sizes_px, default=0) + (6 if self.letter == "x" else 3):
                continue
            if found and len(ticks) < (3 if length_px > 70 else 2):
                break
            found = ticks
            self.options |= {"tickmode": "linear", "tick0": 0, "dtick": step}
            if spacing_px >= _EASY_SPACING_PX[self.letter] or len(ticks) < 3:
                break
        return found

    def _label(self, value: float, step: float) -> str:
        """Write a tick as plotly will, or a little longer."""
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        digits = f"{value:,.{decimals}f}" if abs(value) >= 1e4 else f"{value:.{decimals}f}"
        exponent = math.floor(math.log10(max(map(abs, self.limits)) or 1))
        if self.options.get("exponentformat") != "none" and abs(exponent) > 4:
            digits = f"{value / 1000 ** (exponent // 3):.10g}M"
        if form := self.options.get("tickformat"):
            digits = ("+" if "+" in form else "") + digits + ("00%" if "%" in form else "")
        around = self.options.get("tickprefix", "") + self.options.get("ticksuffix", "")
        return digits.replace("-", "−") + around


def _is_number(label: str) -> bool:
    return bool(_NUMBER.fullmatch(plain_text(label)))


def numbers_of(values: Any) -> Floats:
    """Read a trace's coordinates, with NaN for gaps."""
    return np.array(with_arrays(values), dtype=float).ravel()


def _extent(letter: str, options: Options, traces: Sequence[Trace], stacks: bool) -> list[float]:
    """Estimate the range that plotly will choose."""
    found, stacked = [np.empty(0)], np.zeros(2)
    for trace in traces:
        values = numbers_of(trace.get(letter, []))
        bars = trace.get(f"error_{letter}", {})
        if "array" in bars:
            below = numbers_of(bars.get("arrayminus", bars["array"]))
            found += [values + numbers_of(bars["array"]), values - below]
        if trace.get("type") == "bar" and (trace.get("orientation") == "h") == (letter == "x"):
            ends = np.array([np.nanmin([0, *values]), np.nanmax([0, *values])])
            stacked = stacked + ends if stacks else ends
            found += [stacked, values + numbers_of(trace.get("base", 0))]
        found.append(values)
    values = np.concatenate([*found, [0] if options.get("rangemode") == "tozero" else []])
    values = values[np.isfinite(values)]
    values = np.log10(values[values > 0]) if options.get("type") == "log" else values
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    margin = (high - low) * 0.06 or 1
    is_floor = low == 0 and options.get("rangemode") == "tozero"
    return [float(low if is_floor else low - margin), float(high + margin)]


def _round_steps(least: float, digits: Sequence[int] = (1, 2, 5)) -> Iterator[float]:
    first = math.floor(math.log10(least))
    for exponent in range(first, first + 5):
        yield from (float(f"{digit}e{exponent}") for digit in digits)


def _log_ticks(low: float, high: float, length_px: float) -> list[tuple[Any, float, str]]:
    """Mark powers of ten, and round values between them where a decade is long enough."""
    decade_px = length_px / (high - low or 1)
    digits = (1, 2, 5) if decade_px > 70 else (1,)
    exponents = range(math.floor(low), math.ceil(high) + 1)
    values = [float(f"{digit}e{exponent}") for exponent in exponents for digit in digits]
    values = [value for value in values if low - 1e-9 <= math.log10(value) <= high + 1e-9]
    if len(values) < 3 and high - low < 1:
        step = next(
            s for s in _round_steps((10**high - 10**low) / 6) if s * 6 >= 10**high - 10**low
        )
        values = [n * step for n in range(math.ceil(10**low / step), int(10**high / step) + 1)]
    return [(value, math.log10(value), _short(value)) for value in values]


def _short(value: float) -> str:
    for letter, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= max(size, 1e4):
            return f"{value / size:.6g}{letter}"
    return f"{value:.6g}"


def _spaced(
    places_px: Sequence[float], labels: Sequence[str], by_width: bool, font_px: float
) -> list[int]:
    """Choose labels that leave room for one another: names, then every nth of the numbers."""
    sizes_px = [
        width_px(label, font_px) + 4 if by_width else height_px(label, font_px) - 2
        for label in labels
    ]

    def is_clear(at: int, others: Sequence[int]) -> bool:
        return all(
            abs(places_px[at] - places_px[o]) >= (sizes_px[at] + sizes_px[o]) / 2 for o in others
        )

    numeric = [at for at, label in enumerate(labels) if _is_number(label)]
    strides = (numeric[::stride] for stride in range(1, len(numeric) + 1))
    even = next((s for s in strides if all(is_clear(a, [b]) for a, b in pairwise(s))), [])
    kept: list[int] = []
    for at in [*sorted(set(range(len(labels))) - set(numeric)), *even]:
        if is_clear(at, kept):
            kept.append(at)
    return sorted(kept)


def fit_colour_bar(
    bar: Options, limits: Sequence[float], length_px: float, font_px: float
) -> float:
    """Thin a colour bar's ticks and wrap its title. Returns the width that it takes."""
    widest_px = width_px("−0.000", font_px)
    if "ticktext" in bar:
        low, high = limits
        ticks = [
            t for t in zip(bar["tickvals"], bar["ticktext"], strict=True) if low <= t[0] <= high
        ]
        places_px = [(value - low) / (high - low or 1) * length_px for value, _ in ticks]
        kept = [ticks[at] for at in _spaced(places_px, [t for _, t in ticks], False, font_px + 1)]
        bar |= {"tickvals": [value for value, _ in kept], "ticktext": [t for _, t in kept]}
        widest_px = max((width_px(label, font_px) for _, label in kept), default=0)
    heading = bar.get("title", {})
    title = wrapped(heading.get("text", ""), font_px, length_px + 10)
    font = heading.get("font", {}) | {"size": font_px}
    bar |= {"title": heading | {"text": title, "font": font, "side": "right"}}
    bar |= {"tickfont": bar.get("tickfont", {}) | {"size": font_px}}
    bar |= {"lenmode": "pixels", "len": length_px, "thickness": 8, "xpad": 5, "ypad": 0}
    return 18 + widest_px + (height_px(title, font_px) + 10 if title else 0)
