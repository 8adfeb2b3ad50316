"""Draw a figure as PNG, SVG or PDF at its physical size, with kaleido and the system's Chromium."""

import asyncio
import re
import struct
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jouletrace.models.errors import UserError

FORMATS = ("png", "svg", "pdf")

_CSS_PX_PER_INCH = 96
_METRES_PER_INCH = 0.0254
# Chromium refuses a larger canvas. assets/actions.js has the same limit.
_LONGEST_CANVAS_PX = 16_000
_PNG_HEADER_BYTES = 33
_OFFLINE_FLAGS = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")


def figure_bytes(figure: dict[str, Any], form: str, px_per_inch: int, dpi: int) -> bytes:
    width_px, height_px = figure["layout"]["width"], figure["layout"]["height"]
    dpi = min(dpi, _LONGEST_CANVAS_PX * px_per_inch // max(width_px, height_px))
    scale = {"png": dpi, "svg": px_per_inch, "pdf": _CSS_PX_PER_INCH}[form] / px_per_inch
    drawn = _draw(figure, {"format": form, "width": width_px, "height": height_px, "scale": scale})
    if form == "png":
        return _png_at_dpi(drawn, dpi)
    return _svg_in_inches(drawn, width_px, height_px, px_per_inch) if form == "svg" else drawn


def _draw(figure: dict[str, Any], options: dict[str, Any]) -> bytes:
    try:
        import kaleido
        from choreographer import errors
        from choreographer.browsers import Chromium
    except ImportError as error:
        raise UserError(
            "Saving a figure needs the `figures` extra, which holds kaleido. Install jouletrace "
            'again with it, as in: uv tool install ".[figures]". Or use the page\'s buttons.'
        ) from error

    class OfflineChromium(Chromium):
        def get_cli(self) -> Sequence[str]:
            return [*super().get_cli(), *_OFFLINE_FLAGS]

    class MarginlessPage(kaleido.PageGenerator):
        """kaleido's margins would shrink a PDF's figure, and cut the foot off a low one."""

        def generate_index(self) -> str:
            style = "<style>@page { margin: 0 } img { display: block }</style>"
            return str(super().generate_index()).replace("</head>", f"{style}</head>")

    async def draw() -> bytes:
        page = MarginlessPage(mathjax=False)
        async with kaleido.Kaleido(page_generator=page, browser_cls=OfflineChromium) as browser:
            return bytes(await browser.calc_fig(figure, opts=options))

    try:
        # In a thread of its own, since a notebook's thread already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, draw()).result()
    except errors.ChromeNotFoundError as error:
        raise UserError(
            "Saving a figure needs Chromium or Chrome. Install one (apt install chromium), or "
            "set BROWSER_PATH to its program."
        ) from error
    except (errors.BrowserFailedError, kaleido.errors.KaleidoError, TimeoutError) as error:
        raise UserError(f"Chromium could not draw the figure: {error or 'timed out'}") from error


def _png_at_dpi(png: bytes, dpi: int) -> bytes:
    """A pHYs chunk makes LaTeX and Word place the image at its intended width."""
    per_metre = round(dpi / _METRES_PER_INCH)
    body = b"pHYs" + struct.pack(">IIB", per_metre, per_metre, 1)
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    return png[:_PNG_HEADER_BYTES] + chunk + png[_PNG_HEADER_BYTES:]


def _svg_in_inches(svg: bytes, width_px: int, height_px: int, px_per_inch: int) -> bytes:
    opening, rest = svg.split(b">", 1)
    size = (
        f' width="{width_px / px_per_inch:g}in" height="{height_px / px_per_inch:g}in"'
        f' viewBox="0 0 {width_px} {height_px}">'
    )
    return re.sub(rb' (width|height|viewBox)="[^"]*"', b"", opening) + size.encode() + rest
