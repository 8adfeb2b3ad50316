"""Read a file's bytes or text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from charset_normalizer import from_bytes

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.locations import Location
from jouletrace.loaders.settings import DEFAULTS, Settings

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# For each compression, how its files begin and what opens them.
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", zstd.open),
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_TEXT = "not a text file in UTF-8, Windows-1252, or UTF-16 with a byte order mark"
_HEAD_BYTES = 1 << 17
_NOT_ASCII = bytes(range(0x80, 0x100))
# A small file may well be one line over and over.
_HARMLESS_UNPACKED_BYTES = 2 << 20


class CutOffError(FormatError):
    """The file ends early. What came before is sound, unlike data that fails its checksum."""


def check_growth(unpacked_bytes: int, packed_bytes: int, settings: Settings) -> None:
    ratio = settings.limit("max_unpack_ratio")
    if unpacked_bytes > max(_HARMLESS_UNPACKED_BYTES, ratio.most * packed_bytes):
        raise FormatError(ratio.refusal("it unpacks to far more than any log would"))


def pieces(path: Location, size: int, settings: Settings) -> Iterator[bytes]:
    """Yield a file's unpacked bytes, about `size` at a time."""
    with path.open("rb") as file:
        start = file.peek(8)
        name = next((n for n, (mark, _) in _COMPRESSIONS.items() if re.match(mark, start)), None)
        if name is None:
            yield from iter(lambda: file.read(size), b"")
            return
        gathered = bytearray()
        with _COMPRESSIONS[name][1](file) as unpacked:
            try:
                # read1 hands over what precedes a damaged spot, where read would discard it.
                while piece := unpacked.read1(size):
                    check_growth(unpacked.tell(), file.tell(), settings)
                    gathered += piece
                    if len(gathered) >= size:
                        yield bytes(gathered)
                        gathered.clear()
            except EOFError as error:
                if gathered:
                    yield bytes(gathered)
                cause = f"the {name} data is cut off; the rest of the file is lost"
                raise CutOffError(cause) from error
            except (zlib.error, lzma.LZMAError, zstd.ZstdError, OSError) as error:
                if getattr(error, "errno", None):  # The disk's fault, and not the data's.
                    raise
                raise FormatError(f"the {name} data is damaged: {error}") from error
        yield bytes(gathered)


def _encoding(data: bytes) -> str:
    # Figures and colour codes fail the library's test for prose, so it judges next to no text.
    # It still decodes all of the data before it names an encoding.
    match = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise FormatError(_NOT_TEXT)
    return match.encoding


def decode(data: bytes) -> str:
    return data.decode(_encoding(data)).removeprefix("\ufeff")


def _whole_characters(start: bytes) -> bytes:
    """Shorten the start of a file, so that it does not end in the middle of a character."""
    while start and (len(start) % 2 or start[-1] in _NOT_ASCII):
        start = start[:-1]
    return start


def read_start(path: Location, settings: Settings = DEFAULTS) -> bytes:
    """Read enough of a file's unpacked bytes to tell its format."""
    return next(pieces(path, _HEAD_BYTES, settings), b"")


def head_of(start: bytes) -> str:
    """Give the whole lines in the start of a file."""
    is_part = len(start) >= _HEAD_BYTES // 4
    head = decode(_whole_characters(start) if is_part else start)
    # A C program that sends a short string may send its terminator too.
    if head.count("\0") > len(head) // 2 or "\0" in head[:-1][:64]:
        raise FormatError(_NOT_TEXT)
    head = head.replace("\r\n", "\n").replace("\r", "\n")
    return (head[: head.rfind("\n") + 1] or head) if is_part else head


def read_head(path: Location, settings: Settings = DEFAULTS) -> str:
    return head_of(read_start(path, settings))


def read_bytes(
    path: Location, settings: Settings, on_cut: Callable[[int, str], None] | None = None
) -> bytes:
    """Read a whole file, unpacked.

    With `on_cut`, which is told the line and the cause, a cut-off file gives its whole lines.
    """
    size, data = settings.limit("max_table_mb"), bytearray()
    try:
        for piece in pieces(path, 1 << 20, settings):
            data += piece
            if len(data) > size.most << 20:
                raise FormatError(size.refusal(f"holds over {size.most:,} MB"))
    except CutOffError as error:
        if on_cut is None:
            raise
        lines = decode(_whole_characters(bytes(data))).split("\n")[:-1]
        on_cut(len(lines) + 1, str(error))
        return "\n".join(lines).encode()
    return bytes(data)


def read_text(path: Location, settings: Settings) -> str:
    return decode(read_bytes(path, settings))


def line_chunks(path: Location, size: int, settings: Settings) -> Iterator[bytes]:
    """Yield a log in runs of whole lines, with Unix line ends. Only the last may lack its own."""
    rest, length = b"", settings.limit("max_line_kb")

    def whole_lines(piece: bytes) -> bytes:
        nonlocal rest
        data = rest + piece
        # A final CR may be half of a CRLF, so it waits for the next piece.
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        rest = data[end:]
        if len(rest) > length.most << 10:
            raise FormatError(length.refusal("reading stops at a line that is too long"))
        return _unix_line_ends(data[:end])

    yield from filter(None, map(whole_lines, _as_utf_8(pieces(path, size, settings))))
    if rest:
        yield _unix_line_ends(rest)


def _as_utf_8(raw: Iterator[bytes]) -> Iterator[bytes]:
    first = next(raw, b"")
    encoding = _encoding(_whole_characters(first[:_HEAD_BYTES]))
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    yield decoder.decode(first).removeprefix("\ufeff").encode()
    # Decoding gigabytes of digits only to encode them again would slow the import.
    yield from raw if encoding == "utf_8" else (decoder.decode(piece).encode() for piece in raw)


def _unix_line_ends(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
