"""Drain a BPF ring buffer of equally long records, with no work in Python per record."""

import mmap
from collections.abc import Callable

import numpy as np

_BEING_WRITTEN = 1 << 31


class Ring:
    def __init__(self, descriptor: int, size_bytes: int, record: np.dtype[np.void]) -> None:
        self._size_bytes, self._record = size_bytes, record
        page = mmap.PAGESIZE
        self._read_to = memoryview(mmap.mmap(descriptor, page)).cast("Q")
        # The kernel maps the data twice in a row, so that a stretch over the end is whole.
        shared = mmap.mmap(descriptor, page + 2 * size_bytes, prot=mmap.PROT_READ, offset=page)
        self._written_to = memoryview(shared).cast("Q")
        self._data = memoryview(shared)[page:]

    def take(self) -> bytes | None:
        """One record, soon: after a sleep, numpy's cold code would take over 100 µs."""
        read_to, size_bytes = self._read_to[0], self._record.itemsize
        waiting = self._waiting(read_to)
        if not waiting or waiting.cast("I")[0] & _BEING_WRITTEN:
            return None
        record = bytes(waiting[:size_bytes])
        self._read_to[0] = read_to + size_bytes
        return record

    def drain(self, keep: Callable[[memoryview], None]) -> None:
        read_to = self._read_to[0]
        waiting = np.frombuffer(self._waiting(read_to), np.uint8)
        unfinished = np.flatnonzero(waiting.view(self._record)["length"] & _BEING_WRITTEN)
        if len(unfinished):
            waiting = waiting[: unfinished[0] * self._record.itemsize]
        if len(waiting):
            keep(waiting.data)
            self._read_to[0] = read_to + len(waiting)

    def _waiting(self, read_to: int) -> memoryview:
        start = read_to % self._size_bytes
        return self._data[start : start + self._written_to[0] - read_to]
