"""An object as a file, read by ranges."""

import io
import os
from collections.abc import Callable
from typing import Any

_FIRST_AHEAD_BYTES = 1 << 17
# An import holds one of these for every core's log.
_MOST_AHEAD_BYTES = 1 << 22


class RangeReader(io.RawIOBase):
    """`fetch` gives the bytes from a start to an end.

    Parquet readers know what they need, and get just that. For text, `reads_ahead` fetches ever
    more, so that telling a log's format is cheap and converting it takes few requests.
    """

    def __init__(
        self, fetch: Callable[[int, int], bytes], size_bytes: int, reads_ahead: bool
    ) -> None:
        self._fetch, self._size_bytes = fetch, size_bytes
        self._ahead_bytes = _FIRST_AHEAD_BYTES if reads_ahead else 0
        self._position = self._held_from = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size_bytes)[whence]
        if position < 0:
            raise OSError("seek before the start of the object")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        start = self._position
        end = min(start + len(buffer), self._size_bytes)
        if start >= end:
            return 0
        held_to = self._held_from + len(self._held)
        # A buffered reader asks again after a short read. Parquet readers do not.
        if not self._held_from <= start < held_to or (end > held_to and not self._ahead_bytes):
            until = min(max(end, start + self._ahead_bytes), self._size_bytes)
            self._held, self._held_from = self._fetch(start, until), start
            self._ahead_bytes = min(4 * self._ahead_bytes, _MOST_AHEAD_BYTES)
        piece = memoryview(self._held)[start - self._held_from : end - self._held_from]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
