"""Measure and wrap plotly's marked-up text without a browser."""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

# Faces with Helvetica's widths. Chromium embeds TrueType in a PDF as such, but turns OpenType
# faces into Type 3 fonts, which publishers refuse.
PRINT_FONT = "Arial, 'Liberation Sans', Helvetica, 'DejaVu Sans', sans-serif"
# plotly's distance from one line to the next, in ems.
LINE_HEIGHT = 1.3

_NARROW, _WIDE = " .,:;·'!|()[]/-fijlrtI", "mwMW%@…—"
_BOLD = 1.09
_PIECES = re.compile(r"<[^>]*>|&#?\w+;|.", re.DOTALL)
_FONT_SIZE = re.compile(r"font-size:\s*([\d.]+)px")


@lru_cache(maxsize=1024)
def _ems(letter: str) -> float:
    if letter in _WIDE or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in _NARROW:
        return 0.31
    return 0.57 if letter in "µ−–≤≥×±" or (letter.isascii() and not letter.isupper()) else 0.75


def _pieces(markup: str, font_px: float) -> Iterator[tuple[str, float]]:
    """Yield each tag and each letter with its width."""
    styles = [(font_px, 1.0)]
    for piece in _PIECES.findall(markup):
        size_px, weight = styles[-1]
        if not (piece.startswith("<") and piece.endswith(">")):
            yield piece, _ems(html.unescape(piece)[:1] or " ") * size_px * weight
            continue
        if piece.startswith("</"):
            styles = styles[:-1] or styles
        elif piece != "<br>":
            size, is_bold = _FONT_SIZE.search(piece), piece == "<b>" or "weight" in piece
            styles.append((float(size[1]) if size else size_px, _BOLD if is_bold else weight))
        yield piece, 0


def width_px(markup: str, font_px: float) -> float:
    """Give the width of the longest line. It errs on the wide side."""
    lines_px = [0.0]
    for piece, piece_px in _pieces(markup, font_px):
        if piece == "<br>":
            lines_px.append(0)
        lines_px[-1] += piece_px
    return max(lines_px)


def height_px(markup: str, font_px: float) -> float:
    return (markup.count("<br>") + 1) * LINE_HEIGHT * font_px if markup else 0


def plain_text(markup: str) -> str:
    return html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<br>", " ")))


def no_larger(markup: str, font_px: float) -> str:
    """Bring down the sizes that the markup sets for parts of itself."""

    def capped(tag: re.Match[str]) -> str:
        return _FONT_SIZE.sub(lambda size: f"font-size:{min(float(size[1]), font_px):g}px", tag[0])

    return re.sub(r"<[^>]*>", capped, markup)


def wrapped(markup: str, font_px: float, room_px: float) -> str:
    """Break lines that are too long: after a phrase, else at a space, else inside a word."""
    done: list[str] = []
    line: list[tuple[str, float]] = []
    for piece, piece_px in _pieces(markup, font_px):
        line.append((piece, piece_px))
        if piece == "<br>":
            done, line = [*done, *(each for each, _ in line)], []
        while piece_px and piece != " " and sum(px for _, px in line) > room_px:
            if not (end := _line_end(line, room_px)):
                break
            done += ["".join(each for each, _ in line[:end]).rstrip(" ·"), "<br>"]
            line = line[end:]
    return "".join([*done, *(each for each, _ in line)])


def _line_end(line: list[tuple[str, float]], room_px: float) -> int:
    """Count the pieces that stay on a line whose last letter does not fit. 0 if none can."""
    letters = [at for at, (_, px) in enumerate(line) if px]
    spaces = [(at, before) for before, at in pairwise(letters) if line[at][0] == " "]
    phrases = [
        at
        for at, before in spaces
        if line[before][0] in ",:;·" and sum(px for _, px in line[:at]) > room_px / 3
    ]
    joints = [at for at in letters[1:-1] if line[at][0] in "_-/"]
    ends = phrases or [at for at, _ in spaces] or joints or letters[:-1]
    return ends[-1] + 1 if ends else 0
