"""What could not be read, and where."""

import os
from dataclasses import dataclass

from jouletrace.loaders.locations import Location, normalised
from jouletrace.models.errors import UserError


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    cause: str
    # How many lines or files this stands for.
    count: int = 1

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.cause}"


class FormatError(Exception):
    """A whole file, or the line being read, is not understood."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def printable(path: Location | str) -> str:
    """A file name need not be valid UTF-8, but stored text must."""
    return os.fsencode(str(path)).decode("utf-8", "replace")


def source_of(path: Location) -> str:
    """Enough to find a file, without putting one machine's paths into every export."""
    return printable(f"{normalised(path).parent.name}/{path.name}")


def quoted(text: str, limit: int = 60) -> str:
    return repr(text if len(text) <= limit else text[:limit] + "…")


class Problems:
    """Lists the first problems of each file and counts the rest, so a ruined log stays cheap."""

    LISTED_PER_FILE = 200

    def __init__(self) -> None:
        self._listed: list[Problem] = []
        self._counts: dict[str, int] = {}

    def add(self, path: Location, line: int | None, cause: str) -> None:
        file = printable(path)
        self._counts[file] = self._counts.get(file, 0) + 1
        if self._counts[file] <= self.LISTED_PER_FILE:
            self._listed.append(Problem(file, line, cause))

    def add_error(self, path: Location, error: FormatError | OSError | UserError) -> None:
        if isinstance(error, OSError):
            self.add(path, None, f"cannot be read: {error.strerror or error}")
        else:
            self.add(path, error.line if isinstance(error, FormatError) else None, str(error))

    def all(self) -> list[Problem]:
        unlisted = {file: count - self.LISTED_PER_FILE for file, count in self._counts.items()}
        return self._listed + [
            Problem(file, None, f"{count:,} more lines not understood", count)
            for file, count in unlisted.items()
            if count > 0
        ]
