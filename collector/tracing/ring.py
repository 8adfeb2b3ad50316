"""Drain a BPF ring buffer of equally long records, with no work in Python per record."""

import mmap
from collections.abc import Callable

import numpy as np

_BEING_WRITTEN = 1 << 31


class Ring:
    def __init__(self, descriptor: int, size_bytes: int, record: np.dtype[np.void]) -> None:
        self._size_bytes, self._record = size_bytes, record
        page = mmap.PAGESIZE
        self._read_to = np.frombuffer(mmap.mmap(descriptor, page), np.uint64, 1)
        # The kernel maps the data twice in a row, so that a stretch over the end is whole.
        shared = mmap.mmap(descriptor, page + 2 * size_bytes, prot=mmap.PROT_READ, offset=page)
        self._written_to = np.frombuffer(shared, np.uint64, 1)
        self._data = np.frombuffer(shared, np.uint8, offset=page)

    def drain(self, keep: Callable[[memoryview], None]) -> None:
        read_to = int(self._read_to[0])
        start = read_to % self._size_bytes
        waiting = self._data[start : start + int(self._written_to[0]) - read_to]
        unfinished = np.flatnonzero(waiting.view(self._record)["length"] & _BEING_WRITTEN)
        if len(unfinished):
            waiting = waiting[: unfinished[0] * self._record.itemsize]
        if len(waiting):
            keep(waiting.data)
            self._read_to[0] = read_to + len(waiting)
