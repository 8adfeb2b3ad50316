"""Durable, all-or-nothing file creation."""

import os
import uuid
from pathlib import Path


def unique_name() -> str:
    return uuid.uuid4().hex


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def create_exclusively(path: Path, text: str) -> bool:
    """Make `path` appear whole, unless it exists. Of racing writers exactly one gets True."""
    draft = path.with_name(f".{unique_name()}.draft")
    try:
        draft.write_text(text, encoding="utf-8")
        sync(draft)
        os.link(draft, path)
    except FileExistsError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)
    return True
