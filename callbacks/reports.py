"""Answer a list of links as the pages would, for one report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import pandas as pd

from jouletrace.callbacks.pages import view_of
from jouletrace.callbacks.render import page_table, read_form, render
from jouletrace.layouts.report import Section, report_html
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.text import read_text
from jouletrace.loaders.resources import ASSETS
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count

_LINK = re.compile(r"https?://\S+|/\S*|[\w.-]+:\d+(/\S*)?|[\w./-]*\?\S+=\S*")
_MARKDOWN_LINK = re.compile(r"(?:[-*]|\d+\.)?\s*\[(.*)\]\((\S+)\)")
_STYLESHEETS = ("base.css", "content.css")


class Item(NamedTuple):
    link: str
    caption: str = ""


def read_items(words: Sequence[str], captions: Sequence[str], settings: Settings) -> list[Item]:
    """Each word is a link, a link with its caption, the caption of the link before, or a list."""
    items: list[Item] = []
    for word in words:
        if _is_file(word):
            items += _listed(Path(word), settings)
        elif item := _item(word):
            items.append(item)
        elif items and not items[-1].caption and re.search(r"\s", word.strip()):
            items[-1] = Item(items[-1].link, word.strip())
        else:
            items.append(Item(word))
    if len(captions) > len(items):
        raise UserError(f"There are {len(captions)} captions for {count(len(items), 'link')}.")
    items[: len(captions)] = [Item(i.link, text) for i, text in zip(items, captions, strict=False)]
    return items


def _is_file(word: str) -> bool:
    try:
        return Path(word).is_file()
    except OSError:
        return False  # A long link is no valid name.


def _item(line: str) -> Item | None:
    if found := _MARKDOWN_LINK.fullmatch(line.strip()):
        return Item(found[2], found[1])
    link, *caption = line.split(maxsplit=1) or [""]
    return Item(link, "".join(caption).strip()) if _LINK.fullmatch(link) else None


def _listed(path: Path, settings: Settings) -> Iterator[Item]:
    try:
        lines = read_text(path, settings).splitlines()
    except FormatError as error:
        raise UserError(f"{path}: {error}") from error
    wanted = [(n, line) for n, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")]
    if not wanted:
        raise UserError(f"{path} lists no link.")
    for number, line in wanted:
        if not (item := _item(line)):
            raise UserError(f"{path}, line {number}: expected a link, and then its caption.")
        yield item


def _section(catalog: Catalog, item: Item, most_rows: int) -> Section:
    page, link = view_of(item.link, catalog.settings)
    form = read_form(page, catalog, link)
    view = render(page, catalog, form)
    figure = next(iter(view.figures.values()), None)
    if figure and figure["layout"]["meta"].get("is_excerpt"):
        # On the page, a click leads to the rest.
        figure, *_ = render(page, catalog, replace(form, print_size="page")).figures.values()
    pieces, row_count = [], 0
    for piece in page_table(page, catalog, form):
        if row_count < most_rows:
            pieces.append(piece.head(most_rows - row_count))
        row_count += len(piece)
    query = urlencode(link.given, doseq=True)
    return Section(
        item.caption or page.question,
        f"/{page.path}?{query}" if query else f"/{page.path}",
        view.parts.get("headline"),
        [*form.notices, *view.notices],
        view.is_simulated,
        figure,
        pd.concat(pieces) if pieces else pd.DataFrame(),
        row_count,
    )


def build_report(
    catalog: Catalog, items: Sequence[Item], title: str, most_rows: int
) -> tuple[str, list[str]]:
    """The file's text, and whatever the pages had to ignore in the links."""
    sections, notices = [], []
    for number, item in enumerate(items, 1):
        try:
            sections.append(_section(catalog, item, most_rows))
        except UserError as error:
            raise UserError(f"Link {number} ({item.link}): {error}") from error
        notices += [f"link {number}: {notice}" for notice in sections[-1].notices]
    if catalog.damage:
        raise UserError("\n".join(catalog.damage))
    about = (
        f"Made on {date.today()} by jouletrace {version('jouletrace')}, from a store of "
        f"{count(len(catalog), 'run')} as of its change {catalog.manifest.generation}."
    )
    styles = "".join((ASSETS / name).read_text(encoding="utf-8") for name in _STYLESHEETS)
    return report_html(title, about, sections, styles), notices
