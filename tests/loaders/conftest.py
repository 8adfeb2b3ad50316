import pytest

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Store
from tests.loaders.formats.samples import write


class Lab:
    """A folder of files, and a store to import them into."""

    def __init__(self, root):
        self.folder = root / "a" / "b" / "sweep"
        self.store = Store(root / "store")

    def add(self, files=(), paths=None, jobs=1, **options):
        write(self.folder, dict(files))
        named = [self.folder / path for path in paths or ["."]]
        return import_paths(self.store, named, ImportOptions(**options), jobs)

    def overwrite(self, **fields):
        """Change the only run, as if an earlier release had stored it so."""
        run = self.run | fields
        commit(self.store, lambda _: Change([run], {run["run_id"]}))

    @property
    def runs(self):
        return Catalog(self.store).query("FROM runs ORDER BY source").to_pylist()

    @property
    def run(self):
        [only] = self.runs
        return only


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def other_lab(tmp_path):
    return Lab(tmp_path / "other")
