"""Colours and type for figures. assets/base.css holds the same neutrals for pages."""

from collections.abc import Iterable
from itertools import cycle

FONT = "Inter, 'Helvetica Neue', Arial, 'DejaVu Sans', sans-serif"
INK = "#1c2430"
MUTED = "#5b6675"
RULE = "#c9cfd8"
GRID = "#edf0f4"
# Points that break the SLA.
FADED = "#c3c8d0"
CAUTION = "#b45309"
# The rim of a suspect point: no system has this colour.
SUSPECT = "#f2c200"

# Okabe and Ito's colours, then Tol's: both sets stay apart under colour blindness.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#44aa99"),
)
SEQUENTIAL = "Viridis"
DIVERGING = [[0, "#0072b2"], [0.5, "#f7f7f7"], [1, "#d55e00"]]

_STUDY_COLOURS = dict(
    zip(("linux_tuned", "linux_default", "ebbrt_tuned", "ebbrt_poll"), PALETTE, strict=False)
)
_POLICY_COLOURS = {
    "performance": "#882255",
    "ondemand": "#e69f00",
    "nmap": "#332288",
    "nmap-simple": "#56b4e9",
    "carb": "#44aa99",
    "metronome": "#999933",
    "busy_poll": "#555555",
}
_OWN_COLOURS = _STUDY_COLOURS | _POLICY_COLOURS
# More of Tol's, for when the systems above have taken the whole palette.
_SPARE_COLOURS = ("#aa4499", "#117733", "#cc6677", "#661100")


def system_colours(systems: Iterable[str]) -> dict[str, str]:
    """Give it all of a store's systems, so that each has one colour on every page."""
    names = sorted(set(systems))
    known = {name: _OWN_COLOURS[name] for name in names if name in _OWN_COLOURS}
    free = cycle(colour for colour in (*PALETTE, *_SPARE_COLOURS) if colour not in known.values())
    return {name: known.get(name) or next(free) for name in names}


def _channels(colour: str) -> list[int]:
    return [int(colour[at : at + 2], 16) for at in (1, 3, 5)]


def mix(colour: str, other: str, share_of_other: float) -> str:
    pairs = zip(_channels(colour), _channels(other), strict=True)
    return "#" + "".join(f"{round(a + (b - a) * share_of_other):02x}" for a, b in pairs)


def translucent(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*_channels(colour), opacity)


def shades(colour: str) -> list[list[float | str]]:
    """A colour scale of one hue, from dark to light."""
    return [[0, mix(colour, "#000000", 0.55)], [0.5, colour], [1, mix(colour, "#ffffff", 0.68)]]


def shade(colour: str, share: float) -> str:
    """Give the colour at this share of the way along `shades`."""
    darkest, _, lightest = (str(stop[1]) for stop in shades(colour))
    return mix(colour, darkest if share < 0.5 else lightest, abs(2 * share - 1))
