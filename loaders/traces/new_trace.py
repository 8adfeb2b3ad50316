"""The folder of a trace that is being written or copied."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jouletrace.loaders.locations import Location, relative_name
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.traces.checksums import CHECKSUMS_FILE, checked_files, write_checksums
from jouletrace.loaders.traces.files import MACHINE_FILE
from jouletrace.loaders.writing import sync, unique_name


class NewTrace:
    """`folder` is local: the trace's place in the store, or for S3 a temporary one."""

    def __init__(self, store: Store) -> None:
        store.create()
        name = unique_name()
        self.trace_path = f"runs/{name[:2]}/{name}"
        self._home = store.path(self.trace_path)
        if isinstance(self._home, Path):
            self.folder = self._home
            self.folder.mkdir(parents=True)
        else:
            self.folder = Path(tempfile.mkdtemp(prefix="jouletrace-trace-"))

    def keep(self) -> None:
        """Make it last, so that a commit may name it."""
        if isinstance(self._home, Path):
            for path in (*self.folder.rglob("*"), self.folder, *self.folder.parents[:2]):
                sync(path)
            return
        for file in filter(Path.is_file, self.folder.rglob("*")):
            (self._home / relative_name(file, self.folder)).upload(file)
        shutil.rmtree(self.folder)

    def discard(self) -> None:
        """What a failed upload left in S3 is for `compact`: the server may be out of reach."""
        shutil.rmtree(self.folder, ignore_errors=True)


def copy_trace(
    trace: Location, store: Store, edit_machine: Callable[[Any], Any] | None = None
) -> str:
    """Check a trace, copy it into a store, and return its path there."""
    files = checked_files(trace)
    copy = NewTrace(store)
    try:
        for file in files:
            target = copy.folder / relative_name(file, trace)
            target.parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink, 1 << 20)
        if edit_machine and (path := copy.folder / MACHINE_FILE).exists():
            machine = json.loads(path.read_bytes())
            if (edited := edit_machine(machine)) != machine:
                path.write_text(json.dumps(edited, indent=1) + "\n", encoding="utf-8")
                (copy.folder / CHECKSUMS_FILE).unlink()
                write_checksums(copy.folder)
        copy.keep()
    except BaseException:
        copy.discard()
        raise
    return copy.trace_path
