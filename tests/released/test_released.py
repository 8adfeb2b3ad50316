"""What users stored and shared under a release keeps opening.

store-1.zip is a store of simulated runs in format 1, beside what it then answered. Never write it
again, and never take a line out of links.txt.
"""

import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from callbacks.pages import PAGES, page_at
from callbacks.query import Query
from callbacks.render import render
from loaders.store.catalog import Catalog
from loaders.store.store import Store

HERE = Path(__file__).parent
LINKS = [line[1:].partition("?")[::2] for line in (HERE / "links.txt").read_text().split()]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    shutil.unpack_archive(HERE / "store-1.zip", folder := tmp_path_factory.mktemp("released"))
    return folder / "store"


def test_the_store_opens_whole(jouletrace, store):
    expected = json.loads((store.parent / "runs.json").read_text())
    query = f"SELECT {', '.join(expected[0])} FROM runs ORDER BY run_id"
    assert jouletrace("sql", query, "--store", store, "--format", "json").rows == expected
    assert jouletrace("store", "verify", "--store", store).exit_code == 0


@pytest.mark.parametrize(("path", "search"), LINKS)
def test_a_link_opens_with_nothing_ignored(store, path, search):
    page, catalog, query = page_at(path), Catalog(Store(store)), Query(search)
    view = render(page, catalog, query)
    assert view.is_simulated and (view.figures or path == "runs")
    assert sum(map(len, page.table(catalog, query))) > 0
    assert query.notices == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_parameter_is_in_some_link(page):
    used = {name for path, search in LINKS if path == page.path for name in parse_qs(search)}
    assert set(page.parameters) - used == set()
