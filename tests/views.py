"""The dashboard in this process, with no browser."""

from callbacks.application import create_app
from callbacks.query import Query
from callbacks.render import render
from loaders.settings import override


def rendered(page, catalog, search, stage="first"):
    """A page ignores what it cannot read, so a mistyped link would test its default view."""
    query = Query(search)
    view = render(page, catalog, query, stage)
    assert query.notices == [], query.notices
    return view


def app_client(**settings):
    """The settings last until the test ends."""
    override(**settings)
    return create_app().server.test_client()
