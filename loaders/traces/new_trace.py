"""The folder of a trace that is being written."""

import shutil
import tempfile
from pathlib import Path

from jouletrace.loaders.locations import relative_name
from jouletrace.loaders.store.store import Store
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
