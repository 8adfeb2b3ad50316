"""From a page and a URL's parameters to its view, for the browser and the command line alike."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd
from flask import current_app

from jouletrace.api.exporting import styling_notices
from jouletrace.callbacks.cache import cached
from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.presets import name_preset
from jouletrace.layouts.components import Stage, empty_store, split_links
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.links import href
from jouletrace.layouts.printing import PLAIN, Styling, for_print, with_goal_of
from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.parsing import finite

Value = TypeVar("Value")


def current_store() -> Store:
    """The store of the app that is answering this request."""
    store: Store = current_app.config["STORE"]
    return store


def current_catalog() -> Catalog:
    """A store that is yet to be made is empty. One that was there and has gone is an outage."""
    store = current_store()
    catalog = Catalog(store)
    if catalog.manifest.generation or store.exists():
        current_app.config["HAS_SEEN_STORE"] = True
    elif current_app.config["HAS_SEEN_STORE"] or store.has_remains():
        raise StorageError(
            f"The store in {store.root} is gone, or has lost its format.json. Put it back, or run "
            "`jouletrace store repair`."
        )
    return catalog


def missing_runs(catalog: Catalog) -> list[str]:
    """Say which runs an answer lacks: those found damaged so far, and the demo's still to come."""
    if len(catalog) >= (whole := current_app.config["DEMO_RUN_COUNT"]):
        return catalog.damage
    unfinished = (
        f"The demo has simulated {len(catalog):,} of its {whole:,} runs, and this answer is about "
        "those. The other loads and workloads will appear by themselves."
    )
    return [*catalog.damage, unfinished]


def read_form(page: Page, catalog: Catalog, link: Link) -> Form:
    """Read a link as a page does. This never fails: a problem waits in the form for `render`."""
    plain_link = link.replace(zoom=())

    def read() -> Form:
        readings: dict[str, Reading[Any]] = {}
        try:
            for reading in page.read(catalog, plain_link):
                readings[reading.name] = reading
        except StorageError:
            raise
        except UserError as error:
            return Form(plain_link, readings, error)
        return Form(plain_link, readings)

    form = _remembered(page, catalog, ("form", sorted(plain_link.given.items())), read)
    readings = {**form.readings, "zoom": link.many("zoom", _parse_zoom)}
    return replace(form, link=link, readings=readings, unknown=link.unknown(page.parameters))


def _remembered(page: Page, catalog: Catalog, key: object, compute: Callable[[], Value]) -> Value:
    if not page.is_cached:
        return compute()
    return cached(catalog, (page.name, page.watch(catalog), key), compute)


def render(page: Page, catalog: Catalog, form: Form, stage: Stage = "first") -> View:
    build = page.stages[stage]
    if not len(catalog) or not build:
        return View({"headline": empty_store()})
    if form.problem:
        raise form.problem
    key = stage, form.print_size, sorted(form.link.replace(zoom=()).given.items())
    view = _remembered(
        page, catalog, key, lambda: _completed(page, catalog, form, build(catalog, form))
    )
    for name, axis_name, limits in form["zoom"]:
        layout = view.figures.get(name, {}).get("layout", {})
        if axis_name in layout:
            layout[axis_name] = layout[axis_name] | {"range": limits, "autorange": False}
    return view


def _completed(page: Page, catalog: Catalog, form: Form, view: View) -> View:
    """Put under the answer its preset, and a link for each column in which repeats are unlike."""
    name_preset(catalog, page.path, form, view)
    knobs = form.readings.get("knob")
    if knobs and knobs.suggested and isinstance(view.parts.get("headline"), list):
        links = {
            column: href(page.path, form.parameters, knob=[*knobs.value, column])
            for column in knobs.suggested
        }
        view.parts["headline"].append(split_links(links))
    return view


def page_table(page: Page, catalog: Catalog, form: Form) -> Iterable[pd.DataFrame]:
    if form.problem:
        raise form.problem
    return page.table(catalog, form)


def _parse_zoom(text: str) -> tuple[str, str, list[float]]:
    match = re.fullmatch(r"(\w+):([xy])(\d*):([^:]+):([^:]+)", text)
    if not match:
        raise ValueError("expected FIGURE:AXIS:FROM:TO, such as fronts:x:50:200")
    return match[1], f"{match[2]}axis{match[3]}", [finite(match[4]), finite(match[5])]


def print_figure(
    page: Page, catalog: Catalog, form: Form, name: str | None, size: str, style: Styling = PLAIN
) -> tuple[Figure, list[str]]:
    """Make a view's named figure, else its first, ready for a manuscript. Also give its notices."""
    form = replace(form, print_size=size)
    view = render(page, catalog, form)
    figures = view.figures
    for stage in ("late", "last"):
        if figures and name and name not in figures:
            figures = figures | render(page, catalog, form, stage).figures
    if not figures:
        raise UserError("This view has no figure.")
    if name and name not in figures:
        raise UserError(f"This view has no figure {name!r}; it has {', '.join(figures)}.")
    main = next(iter(figures.values()))
    chosen = with_goal_of(main, figures[name] if name else main)
    notices = [*view.notices, *styling_notices(chosen, style)]
    return for_print(chosen, size, view.is_simulated, style), notices
