"""Durable, all-or-nothing file creation, and deletion, in a folder or in S3."""

import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from jouletrace.loaders.locations import Location
from jouletrace.loaders.s3.exclusive import put_if_absent
from jouletrace.models.errors import UserError


def unique_name() -> str:
    return uuid.uuid4().hex


def draft_name() -> str:
    """Imports pass over such a file, and `compact` clears one that was left in the catalog."""
    return f".{unique_name()}.draft"


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Location) -> None:
    if isinstance(path, Path):
        path.mkdir(parents=True, exist_ok=True)


def write_durably(path: Location, content: bytes) -> None:
    path.write_bytes(content)
    if isinstance(path, Path):
        sync(path)


def move_durably(file: Path, path: Location) -> None:
    """Put a finished file in its place, on the same file system or in S3."""
    if isinstance(path, Path):
        sync(file)
        file.rename(path)
    else:
        path.upload(file)


def with_contents(path: Location) -> list[Location]:
    """A file, or a folder and all that is in it. In S3 there are only the files."""
    if isinstance(path, Path):
        return [path, *path.rglob("*")]
    return list(path.files()) or [path]


def delete(path: Location) -> None:
    """A file, or a folder and all that is in it."""
    if isinstance(path, Path):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    else:
        for file in with_contents(path):
            file.unlink()


def create_exclusively(path: Location, text: str) -> bool:
    """Make `path` appear whole, unless it exists. Of racing writers exactly one gets True."""
    if not isinstance(path, Path):
        return put_if_absent(path, text.encode())
    draft = path.with_name(draft_name())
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


def put_whole(path: Location, content: bytes | Iterable[bytes]) -> None:
    """Make a file or replace it. A failure leaves the old file, or none."""
    pieces = [content] if isinstance(content, bytes) else content
    if not isinstance(path, Path):
        path.write_bytes(b"".join(pieces))
        return
    draft = path.with_name(draft_name())
    try:
        with draft.open("xb") as file:
            file.writelines(pieces)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a user's file whole or not at all: make would take half a file for a finished one."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        put_whole(target, pieces)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
