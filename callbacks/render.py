"""From a page and a URL's parameters to its view, for the browser and the command line alike."""

import re

from flask import current_app

from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.query import Query
from jouletrace.layouts.components import Stage, empty_store
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.printing import for_print
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.parsing import finite


def current_store() -> Store:
    """The store of the app that is answering this request."""
    store: Store = current_app.config["STORE"]
    return store


def current_catalog() -> Catalog:
    return Catalog(current_store())


def render(page: Page, catalog: Catalog, query: Query, stage: Stage = "first") -> View:
    """Leaves the notices and the controls' state in `query`, even if the view fails."""
    build = page.stages[stage]
    query.reject_unknown(page.parameters)
    if not len(catalog) or not build:
        return View({"headline": empty_store()})
    zooms = query.many("zoom", _parse_zoom)
    given = sorted(item for item in query.given.items() if item[0] != "zoom")
    key = page.name, stage, query.print_size, given

    def compute() -> tuple[View, Query]:
        return build(catalog, query), query

    view, read = cached(catalog, key, compute) if page.is_cached else compute()
    query.shown, query.options, query.pinned = read.shown, read.options, read.pinned
    others = [notice for notice in read.notices if not notice.startswith("Ignored zoom=")]
    query.notices = list(dict.fromkeys([*query.notices, *others, *catalog.damage]))
    for name, axis_name, limits in zooms:
        layout = view.figures.get(name, {}).get("layout", {})
        if axis_name in layout:
            layout[axis_name] = layout[axis_name] | {"range": limits, "autorange": False}
    return view


def _parse_zoom(text: str) -> tuple[str, str, list[float]]:
    match = re.fullmatch(r"(\w+):([xy])(\d*):([^:]+):([^:]+)", text)
    if not match:
        raise ValueError("expected FIGURE:AXIS:FROM:TO, such as fronts:x:50:200")
    return match[1], f"{match[2]}axis{match[3]}", [finite(match[4]), finite(match[5])]


def print_figure(page: Page, catalog: Catalog, query: Query, name: str | None, size: str) -> Figure:
    """The named figure of a view, else its first, ready for a manuscript."""
    query.print_size = size
    view = render(page, catalog, query)
    figures = view.figures
    for stage in ("late", "last"):
        if figures and name and name not in figures:
            figures = figures | render(page, catalog, query, stage).figures
    if not figures:
        raise UserError("This view has no figure.")
    if name and name not in figures:
        raise UserError(f"This view has no figure {name!r}; it has {', '.join(figures)}.")
    return for_print(figures[name or next(iter(figures))], size, view.is_simulated)
