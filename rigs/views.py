"""The dashboard in this process, with no browser."""

import json
from types import SimpleNamespace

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


def _words(node):
    """The text in a slot's children, as they are sent."""
    if isinstance(node, list):
        return "".join(map(_words, node))
    if not isinstance(node, dict):
        return "" if node is None else str(node)
    props = node.get("props", {})
    return _words(node.get("inside") or props.get("tree") or props.get("children"))


def _heading(node):
    if isinstance(node, dict) and node.get("tag") == "h1":
        return _words(node)
    inside = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return "".join(map(_heading, inside))


def asked_as_a_browser(client, link, before=None):
    """A view's `answer`, all the `words` with it, its `notices`, and what its script is `shown`."""
    path, mark, search = link.removeprefix("/").partition("?")
    asked = {"id": "request", "property": "data"}
    (callback,) = (c for c in client.get("/_dash-dependencies").json if c["inputs"] == [asked])
    slots = [{"slot": name, "stage": "first"} for name in ("headline", "notices")]
    outputs = [{"id": slot, "property": "children"} for slot in slots]
    body = {
        "output": callback["output"],
        "outputs": [outputs, [], [], {"id": "shown", "property": "data"}],
        "inputs": [asked | {"value": {"path": path, "search": mark + search, "before": before}}],
        "changedPropIds": ["request.data"],
    }
    parts = client.post("/_dash-update-component", json=body).json["response"]
    headline, notices = (parts[json.dumps(s, separators=",:")]["children"] for s in slots)
    return SimpleNamespace(
        answer=_heading(headline),
        words=_words(headline),
        notices=_words(notices),
        shown=parts["shown"]["data"],
    )
