"""Find the files that an import should look at, in folders and in S3."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from jouletrace.loaders.formats.logs.names import is_part_folder
from jouletrace.loaders.formats.problems import FormatError, Problems
from jouletrace.loaders.formats.text import read_head
from jouletrace.loaders.locations import Location, normalised, relative_name
from jouletrace.loaders.s3.paths import S3Path
from jouletrace.loaders.store.store import FORMAT_FILE


def marks_a_store(path: Location) -> bool:
    try:
        return path.name == FORMAT_FILE and path.is_file() and '"jouletrace"' in read_head(path)
    except (FormatError, OSError):
        return False


def files_under(path: Location, skip: Location, problems: Problems) -> Iterator[Location]:
    """In a stable order, without hidden files or the store that is being written.

    Another store yields only its marker.
    """
    if not path.is_dir():
        yield path
        return
    if path.resolve() == skip.resolve():
        problems.add(path, None, "is the store itself; give --store another folder")
    if isinstance(path, S3Path):
        yield from _objects_under(path, skip)
        return
    visited = {skip.resolve()}

    def unreadable(error: OSError) -> None:
        problems.add_error(Path(error.filename), error)

    for folder, subfolders, names in os.walk(path, onerror=unreadable, followlinks=True):
        if Path(folder).resolve() in visited:
            subfolders.clear()
            continue
        visited.add(Path(folder).resolve())
        if marks_a_store(Path(folder, FORMAT_FILE)):
            subfolders[:], names = [], [FORMAT_FILE]
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _objects_under(prefix: S3Path, skip: Location) -> Iterator[Location]:
    """One listing for the whole tree, put in the order of a walk through folders."""

    def parts(file: S3Path) -> list[str]:
        return relative_name(file, prefix).split("/")

    files = [f for f in prefix.files() if not any(part.startswith(".") for part in parts(f))]
    stores = {file.parent for file in files if marks_a_store(file)}
    for file in sorted(files, key=lambda file: (parts(file)[:-1], file.name)):
        folders = set(file.parents[: len(parts(file))])
        is_marker = file.name == FORMAT_FILE and folders & stores == {file.parent}
        if skip not in folders and (is_marker or not folders & stores):
            yield file


def entries_of(folder: Location) -> list[Location]:
    if isinstance(folder, S3Path):
        return sorted(folder.iterdir())
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK) and folder.is_dir() else []


def neighbourhood(named: Sequence[Location]) -> list[Location]:
    """The folders that can hold other files of the runs named."""
    absolute = [normalised(path) for path in named]
    folders = {path.parent for path in absolute if not path.is_dir()}
    for home in {path.parent for path in (*absolute, *folders) if is_part_folder(path)}:
        folders.update(filter(is_part_folder, entries_of(home)))
    return sorted(folders, key=str)
