"""The dashboard in this process, with no browser."""

import pandas as pd

from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.forms import Link
from jouletrace.callbacks.render import page_table, read_form, render
from jouletrace.loaders.settings import read_settings


def form_of(page, catalog, search):
    return read_form(page, catalog, Link.parse(search, catalog.settings))


def view_and_notices(page, catalog, search, stage="first"):
    form = form_of(page, catalog, search)
    view = render(page, catalog, form, stage)
    return view, [*form.notices, *view.notices]


def rendered(page, catalog, search, stage="first"):
    """A page ignores what it cannot read, so a mistyped link would test its default view."""
    view, notices = view_and_notices(page, catalog, search, stage)
    assert notices == [], notices
    return view


def exported(page, catalog, search):
    """The rows of a view's CSV."""
    form = form_of(page, catalog, search)
    assert form.notices == [], form.notices
    first, *rest = page_table(page, catalog, form)
    return pd.concat([first, *rest]) if rest else first


def app_client(**settings):
    return create_app(read_settings(**settings)).server.test_client()
