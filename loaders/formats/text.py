"""Files as UTF-8 bytes, whatever their compression and encoding."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.tables.workbooks import workbook_text
from jouletrace.loaders.locations import Location
from jouletrace.loaders.settings import DEFAULTS, Settings

_ZIP_MARK = b"PK\x03\x04"
_OLD_EXCEL_MARK = b"\xd0\xcf\x11\xe0"
# A small file may well be one line over and over.
_HARMLESS_UNPACKED_BYTES = 2 << 20
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class CutOffError(FormatError):
    """The file ends early. What came before is sound, unlike data that fails its checksum."""


def _raw_pieces(path: Location, size: int, settings: Settings) -> Iterator[bytes]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        if file.peek(2)[:2] != b"\x1f\x8b":
            yield from iter(lambda: file.read(size), b"")
            return
        unpacked = stack.enter_context(gzip.GzipFile(fileobj=file))
        gathered, ratio = bytearray(), settings.limit("max_unpack_ratio")
        try:
            # read1 hands over what precedes a damaged spot, where read would discard it.
            while piece := unpacked.read1(size):
                if unpacked.tell() > max(_HARMLESS_UNPACKED_BYTES, ratio.most * file.tell()):
                    raise FormatError(ratio.refusal("it unpacks to far more than any log would"))
                gathered += piece
                if len(gathered) >= size:
                    yield bytes(gathered)
                    gathered.clear()
        except EOFError as error:
            if gathered:
                yield bytes(gathered)
            raise CutOffError("the gzip data is cut off; the rest of the file is lost") from error
        except (zlib.error, gzip.BadGzipFile) as error:
            raise FormatError(f"the gzip data is damaged: {error}") from error
        yield bytes(gathered)


def pieces(path: Location, size: int, settings: Settings) -> Iterator[bytes]:
    decoder: codecs.IncrementalDecoder | None = None
    for number, piece in enumerate(_raw_pieces(path, size, settings)):
        if number == 0:
            names = [name for mark, name in _BYTE_ORDER_MARKS.items() if piece.startswith(mark)]
            if not names and len(piece) >= 4 and piece[1:4:2] == b"\0\0" and all(piece[0:4:2]):
                names = ["utf-16-le"]
            decoder = codecs.getincrementaldecoder(names[0])("replace") if names else None
        yield decoder.decode(piece).encode() if decoder else piece


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def read_head(path: Location, settings: Settings = DEFAULTS) -> str:
    """The first whole lines, enough to tell the format."""
    size = 1 << 17
    data = next(pieces(path, size, settings), b"")
    if data.startswith(_ZIP_MARK):
        return workbook_text(path, settings, only_head=True)
    if len(data) >= size // 4:
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1] or data
    # A C program that sends a short string may send its terminator too.
    if data.count(b"\0") > len(data) // 2 or b"\0" in data[:-1][:64]:
        is_excel = data.startswith(_OLD_EXCEL_MARK)
        raise FormatError(
            "an .xls or encrypted workbook; save it as .xlsx" if is_excel else "not a text file"
        )
    return decode(_unix_line_ends(data))


def read_text(
    path: Location, settings: Settings, on_cut: Callable[[int, str], None] | None = None
) -> str:
    """With `on_cut`, which is told the line and cause, a file cut off gives its whole lines."""
    size, data = settings.limit("max_table_mb"), bytearray()
    try:
        for piece in pieces(path, 1 << 20, settings):
            if not data and piece.startswith(_ZIP_MARK):
                return workbook_text(path, settings)
            data += piece
            if len(data) > size.most << 20:
                raise FormatError(size.refusal(f"over {size.most:,} MB of text"))
    except CutOffError as error:
        if on_cut is None:
            raise
        del data[data.rfind(b"\n") + 1 :]
        on_cut(data.count(b"\n") + 1, str(error))
    return decode(bytes(data))


def line_chunks(path: Location, size: int, settings: Settings) -> Iterator[bytes]:
    """The file in runs of whole lines, with Unix line ends. Only the last may lack its own."""
    rest, length = b"", settings.limit("max_line_kb")
    for piece in pieces(path, size, settings):
        data = rest + piece
        # A final CR may be half of a CRLF, so it waits for the next piece.
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        rest = data[end:]
        if len(rest) > length.most << 10:
            raise FormatError(length.refusal("reading stops at a line that is too long"))
        if end:
            yield _unix_line_ends(data[:end])
    if rest:
        yield _unix_line_ends(rest)


def _unix_line_ends(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
