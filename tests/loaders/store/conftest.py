import pytest

from jouletrace.loaders.store.store import Store


@pytest.fixture
def store(tmp_path):
    # Quotes and wildcards in a folder's name mean something to DuckDB.
    return Store(tmp_path / "Ann's [1]*")
