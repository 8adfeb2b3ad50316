"""The dashboard in this process, with no browser."""

from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.query import Query
from jouletrace.callbacks.render import render
from jouletrace.loaders.settings import read_settings


def rendered(page, catalog, search, stage="first"):
    """A page ignores what it cannot read, so a mistyped link would test its default view."""
    query = Query(search, catalog.settings)
    view = render(page, catalog, query, stage)
    assert query.notices == [], query.notices
    return view


def app_client(**settings):
    return create_app(read_settings(**settings)).server.test_client()
