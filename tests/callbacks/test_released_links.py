"""A parameter that is added must join the links that later releases have to keep opening."""

from urllib.parse import parse_qs, urlsplit

import pytest

from jouletrace.callbacks.pages import PAGES
from jouletrace.loaders.resources import ROOT

LINKS = [urlsplit(link) for link in (ROOT / "tests/released/links.txt").read_text().split()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_parameter_is_in_some_link(page):
    used = {name for link in LINKS if link.path == f"/{page.path}" for name in parse_qs(link.query)}
    assert set(page.parameters) - used == set()
