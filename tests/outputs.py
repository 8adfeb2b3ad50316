"""Read what the product gives back: CSV, plotly's typed arrays and pictures."""

import base64
import csv
import io
import struct

import numpy as np


def csv_rows(content):
    text = content.decode() if isinstance(content, bytes) else content
    return list(csv.DictReader(io.StringIO(text, newline="")))


def values(array):
    """A figure's typed array, flattened."""
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"])


def png_width_and_dpi(png):
    (width_px,) = struct.unpack(">I", png[16:20])
    (per_metre,) = struct.unpack_from(">I", png, png.index(b"pHYs") + 4)
    return width_px, round(per_metre * 0.0254)
