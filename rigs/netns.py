"""Move the calling thread between network namespaces. `os` can do so only from Python 3.12."""

import ctypes
import os
from contextlib import contextmanager

_CLONE_NEWNET = 0x40000000
_LIBC = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def inside(namespace):
    """A namespace that `ip netns` made. A socket made inside stays there."""
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{namespace}") as away:
        _check(_LIBC.setns(away.fileno(), _CLONE_NEWNET))
        try:
            yield
        finally:
            _check(_LIBC.setns(home.fileno(), _CLONE_NEWNET))


def enter_new_namespace():
    """For good. It has only a loopback interface, which is down."""
    _check(_LIBC.unshare(_CLONE_NEWNET))
