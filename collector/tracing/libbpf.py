"""Load and attach a BPF object through the system's libbpf, and read its ring buffers."""

import ctypes
import errno
import mmap
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import CFUNCTYPE, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy as np

from jouletrace.collector.distribution import Distribution
from jouletrace.models.errors import UserError

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "libbpf_set_print": (c_void_p, c_void_p),
    "bpf_object__open_mem": (c_void_p, c_char_p, c_size_t, c_void_p),
    "bpf_object__load": (c_int, c_void_p),
    "bpf_object__close": (None, c_void_p),
    "libbpf_get_error": (ctypes.c_long, c_void_p),
    "bpf_object__find_map_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_program__name": (c_char_p, c_void_p),
    "bpf_program__set_autoload": (c_int, c_void_p, ctypes.c_bool),
    "bpf_program__fd": (c_int, c_void_p),
    "bpf_program__attach": (c_void_p, c_void_p),
    "bpf_link__destroy": (c_int, c_void_p),
    "bpf_map__fd": (c_int, c_void_p),
    "bpf_map__max_entries": (c_uint32, c_void_p),
    "bpf_map__set_max_entries": (c_int, c_void_p, c_uint32),
    "bpf_map_update_elem": (c_int, c_int, c_void_p, c_char_p, c_uint64),
    "bpf_map_lookup_elem": (c_int, c_int, c_void_p, c_void_p),
    "bpf_prog_test_run_opts": (c_int, c_int, c_void_p),
}
_OBJECT_NAME = "trace"
# The map that holds the program's global variables.
GLOBALS = f"{_OBJECT_NAME}.bss"
_RUN_ON_CPU = 1
_WARNING = 0
_warnings: list[str] = []
_BEING_WRITTEN = 1 << 31


class _OpenOptions(ctypes.Structure):
    """The start of struct bpf_object_open_opts."""

    _fields_ = (("size", c_size_t), ("object_name", c_char_p))


class _RunOptions(ctypes.Structure):
    """struct bpf_test_run_opts."""

    _fields_ = (
        ("size", c_size_t),
        *((name, c_void_p) for name in ("data_in", "data_out")),
        *((name, c_uint32) for name in ("data_size_in", "data_size_out")),
        *((name, c_void_p) for name in ("ctx_in", "ctx_out")),
        *((name, c_uint32) for name in ("ctx_size_in", "ctx_size_out", "retval", "repeat")),
        *((name, c_uint32) for name in ("duration", "flags", "cpu", "batch_size")),
    )


@CFUNCTYPE(c_int, c_int, c_char_p, c_void_p)
def _keep_warning(level: int, template: bytes, arguments: int) -> int:
    if level == _WARNING:
        text = ctypes.create_string_buffer(1 << 20)
        ctypes.CDLL(None).vsnprintf(text, c_size_t(len(text)), template, c_void_p(arguments))
        _warnings.extend(text.value.decode(errors="replace").splitlines())
    return 0


@cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL("libbpf.so.1", use_errno=True)
    except OSError:
        loaded = _library_0()
    for name, (result, *arguments) in _SIGNATURES.items():
        getattr(loaded, name).restype, getattr(loaded, name).argtypes = result, arguments
    loaded.libbpf_set_print(_keep_warning)
    return loaded


def _library_0() -> ctypes.CDLL:
    """Load the older libbpf, which is all that Ubuntu 22.04 and Debian 11 have."""
    try:
        loaded = ctypes.CDLL("libbpf.so.0", use_errno=True)
        loaded["bpf_prog_test_run_opts"]
    except (OSError, AttributeError) as error:
        advice = Distribution().install("libbpf1")
        raise UserError(f"Recording needs libbpf 0.3 or later: {advice}") from error
    # Before Linux 5.11 maps count against this limit, which only libbpf 1 lifts by itself.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
    return loaded


def _next_program(handle: int, program: int | None) -> int | None:
    is_new = hasattr(library(), "bpf_object__next_program")
    call = library()["bpf_object__next_program" if is_new else "bpf_program__next"]
    call.restype, call.argtypes = c_void_p, (c_void_p, c_void_p)
    following: int | None = call(handle, program) if is_new else call(program, handle)
    return following


def _made(pointer: int | None, action: str) -> int:
    """libbpf 0 returns an error's number in place of a pointer."""
    if not pointer:
        raise _refusal(action)
    if code := library().libbpf_get_error(pointer):
        raise _refusal(action, -code)
    return pointer


def _refusal(action: str, code: int = 0) -> UserError:
    code = code or ctypes.get_errno()
    if code == errno.EPERM:
        return UserError(f"Cannot {action}: it needs root, or CAP_BPF and CAP_PERFMON.")
    lines = [f"Cannot {action}: {os.strerror(code)}.", *_warnings[-12:]]
    if library()._name.endswith(".0") and any("BTF" in line for line in _warnings):
        lines.append(
            "libbpf 0 cannot read the types of newer kernels. Boot the distribution's first "
            "kernel series, or build libbpf 1 from https://github.com/libbpf/libbpf."
        )
    return UserError("\n".join(lines))


class BpfObject:
    """The kernel detaches everything when this is closed, or when the process dies."""

    def __init__(
        self, compiled: bytes, map_sizes: dict[str, int], is_wanted: Callable[[str], bool]
    ) -> None:
        """Only the programs with a wanted name go into the kernel."""
        self._bpf = bpf = library()
        self._links: list[int] = []
        self._programs: dict[str, int] = {}
        _warnings.clear()
        options = ctypes.byref(_OpenOptions(ctypes.sizeof(_OpenOptions), _OBJECT_NAME.encode()))
        opened = bpf.bpf_object__open_mem(compiled, len(compiled), options)
        self._handle = _made(opened, "open the BPF program")
        for name, entries in map_sizes.items():
            bpf.bpf_map__set_max_entries(self._map(name), entries)
        program = None
        while program := _next_program(self._handle, program):
            name = bpf.bpf_program__name(program).decode()
            bpf.bpf_program__set_autoload(program, is_wanted(name))
            self._programs[name] = program
        if code := bpf.bpf_object__load(self._handle):
            refusal = _refusal("load the BPF program", -code)
            self.close()
            raise refusal

    def attach(self, prefixes: tuple[str, ...]) -> None:
        for name in (name for name in self._programs if name.startswith(prefixes)):
            link = self._bpf.bpf_program__attach(self._programs[name])
            self._links.append(_made(link, f"attach {name}"))

    def run_on(self, cpu: int, name: str) -> int | None:
        """Interrupt a core to run a program there. None if the core has gone offline."""
        options = _RunOptions(size=ctypes.sizeof(_RunOptions), flags=_RUN_ON_CPU, cpu=cpu)
        descriptor = self._bpf.bpf_program__fd(self._programs[name])
        if not self._bpf.bpf_prog_test_run_opts(descriptor, ctypes.byref(options)):
            return int(options.retval)
        if ctypes.get_errno() == errno.ENXIO:
            return None
        raise _refusal(f"run {name} on core {cpu}")

    def descriptor(self, name: str) -> int:
        return int(self._bpf.bpf_map__fd(self._map(name)))

    def entries(self, name: str) -> int:
        return int(self._bpf.bpf_map__max_entries(self._map(name)))

    def put(self, name: str, key: int, value: bytes) -> None:
        where = ctypes.byref(c_uint32(key))
        if self._bpf.bpf_map_update_elem(self.descriptor(name), where, value, 0):
            raise _refusal(f"write to the BPF map {name}")

    def get(self, name: str, key: int, size_bytes: int) -> bytes:
        where, value = ctypes.byref(c_uint32(key)), ctypes.create_string_buffer(size_bytes)
        if self._bpf.bpf_map_lookup_elem(self.descriptor(name), where, value):
            raise _refusal(f"read the BPF map {name}")
        return value.raw

    def count(self, name: str, key: int) -> int:
        return int.from_bytes(self.get(name, key, 8), sys.byteorder)

    def detach(self) -> None:
        while self._links:
            self._bpf.bpf_link__destroy(self._links.pop())

    def close(self) -> None:
        self.detach()
        self._bpf.bpf_object__close(self._handle)
        self._handle = 0

    def _map(self, name: str) -> int:
        return int(self._bpf.bpf_object__find_map_by_name(self._handle, name.encode()))


class Ring:
    """A ring buffer of equally long records, drained with no work in Python per record."""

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
