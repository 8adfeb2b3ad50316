"""The pages, in the order of the top bar, and how to find the one that an address names."""

import re
from difflib import get_close_matches
from urllib.parse import urlsplit

from jouletrace.callbacks.forms import Link
from jouletrace.callbacks.page import Page
from jouletrace.callbacks.pages import (
    compare,
    explore,
    model,
    pareto,
    plan,
    query,
    runs,
    timeline,
    tune,
)
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.errors import UserError

PAGES = (
    pareto.PAGE,
    compare.PAGE,
    plan.PAGE,
    explore.PAGE,
    timeline.PAGE,
    model.PAGE,
    tune.PAGE,
    query.PAGE,
    runs.PAGE,
)


def page_at(path: str) -> Page | None:
    return next((page for page in PAGES if page.path == path), None)


def view_of(link: str, settings: Settings = DEFAULTS) -> tuple[Page, Link]:
    """Find the view that a copied link stands for. Its host and path prefix play no part."""
    link = link.strip()
    # Without its http://, a host would be read as a scheme or as a path.
    is_bare = "://" not in link.partition("?")[0] and re.match(
        r"[^/?]+[.:](?!csv|tex\b|md\b)", link
    )
    try:
        parts = urlsplit(f"//{link}" if is_bare else link)
    except ValueError as error:
        raise UserError(f"{link!r} is not a link: {error}.") from error
    read, last = Link.parse(parts.query, settings), parts.path.rstrip("/").rpartition("/")[2]
    endings = ("", ".csv", ".tex", ".md")
    pages = {page.name + ending: page for page in PAGES for ending in endings}
    pages |= {page.path: page for page in PAGES}
    if last in pages:
        return pages[last], read
    # What is left is the front page under a prefix.
    if parts.path.endswith("/"):
        return pages[""], read
    close = get_close_matches(last, [page.name for page in PAGES], 1)
    advice = f"Did you mean {close[0]}?" if close else "If it is a path prefix, end it with /."
    paths = ", ".join(f"/{page.path}" for page in PAGES)
    raise UserError(f"There is no page {last!r}; the pages are {paths}. {advice}")
