"""Results that the workers share. Keys hold the catalog's version, so none is ever stale."""

import atexit
import hashlib
import os
import pickle
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from flask import Flask, current_app, has_app_context
from flask_caching import Cache

from jouletrace.loaders.store.catalog import Catalog

Value = TypeVar("Value")

_cache = Cache()


def attach_cache(server: Flask) -> None:
    # The files are pickles, so the folder must be one that only this user can write.
    folder, owner = tempfile.mkdtemp(prefix="jouletrace-cache-"), os.getpid()

    @atexit.register
    def remove_folder() -> None:
        # A forked worker that ends must leave it to the others.
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    settings = {"CACHE_DIR": folder, "CACHE_THRESHOLD": 300, "CACHE_DEFAULT_TIMEOUT": 86_400}
    _cache.init_app(server, {"CACHE_TYPE": "FileSystemCache", **settings})
    server.config["CACHE_DIR"] = folder


def _is_still_private(folder: str) -> bool:
    """A cleaner may remove a temporary folder, and anyone may then make one of its name."""
    try:
        found = os.lstat(folder)
    except OSError:
        return False
    return found.st_uid == os.getuid() and not found.st_mode & 0o077


def cached(catalog: Catalog, key: object, compute: Callable[[], Value]) -> Value:
    """`key` must have a repr that tells it from every other. Outside a server, just compute."""
    if not has_app_context() or not _is_still_private(current_app.config["CACHE_DIR"]):
        return compute()
    name = hashlib.sha256(repr((catalog.version, key)).encode()).hexdigest()
    # A file that is damaged in any way is a miss. A flipped bit would unpickle as another number.
    with suppress(Exception):
        checksum, content = _cache.get(name)
        if checksum == zlib.crc32(content):
            return cast(Value, pickle.loads(content))
    value = compute()
    if not catalog.damage:
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with suppress(Exception):
            _cache.set(name, (zlib.crc32(content), content))
    return value
