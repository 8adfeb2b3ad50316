"""Measure a printed figure's text without a browser, and shrink titles that would be cut off."""

import html
import re
import unicodedata
from typing import Any

from jouletrace.layouts.figures import Figure

# Faces with Helvetica's widths. Chromium embeds TrueType in a PDF as such, but turns OpenType
# faces into Type 3 fonts, which publishers refuse.
PRINT_FONT = "Arial, 'Liberation Sans', Helvetica, 'DejaVu Sans', sans-serif"

_NARROW, _WIDE = " .,:;·'!|()[]/-fijlrtI", "mwMW%@"
_LEAST_FONT_PX = 8
_EDGE_PX = 4


def _ems(letter: str) -> float:
    if letter in _WIDE or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    return 0.3 if letter in _NARROW else 0.72 if letter.isupper() else 0.57


def width_px(markup: str, font_px: float) -> float:
    """Of the longest line. It errs on the wide side."""
    lines = (html.unescape(re.sub(r"<[^>]*>", "", line)) for line in markup.split("<br>"))
    return max(sum(map(_ems, line)) for line in lines) * font_px


def _shrunk(title: dict[str, Any], room_px: float) -> dict[str, Any]:
    font_px = title.get("font", {}).get("size", 12)
    share = room_px / (width_px(title.get("text", ""), font_px) or 1)
    if share >= 1:
        return title

    def smaller(size_px: float) -> float:
        return round(min(size_px, max(font_px * share, _LEAST_FONT_PX)), 1)

    markup = re.sub(
        r"font-size:([\d.]+)px",
        lambda size: f"font-size:{smaller(float(size[1]))}px",
        title["text"],
    )
    return title | {"text": markup, "font": title.get("font", {}) | {"size": smaller(font_px)}}


def fit_text(figure: Figure) -> Figure:
    """For titles that have the figure's width to themselves; panels side by side fit their own."""
    layout = dict(figure["layout"])
    width, margin = layout["width"] - _EDGE_PX, layout["margin"]
    if "annotations" in layout:
        layout["annotations"] = [
            _shrunk(note, width - margin["l"]) if note.get("x") == 0 else note
            for note in layout["annotations"]
        ]
    if "title" in layout.get("xaxis", {}):
        # It is centred under the panels, so it overhangs each side alike.
        room_px = width - abs(margin["l"] - margin["r"])
        layout["xaxis"] = layout["xaxis"] | {"title": _shrunk(layout["xaxis"]["title"], room_px)}
    return figure | {"layout": layout}
