"""export and report."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.cli.options import StoreOption, existing_store, settings_of
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.callbacks.forms import Form
    from jouletrace.callbacks.page import Page
    from jouletrace.loaders.store.catalog import Catalog


class Size(StrEnum):
    page = "page"
    column = "column"


def export(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="A link to a view, in quotes. It is never fetched.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .png, .svg, .pdf or .csv file to write.")
    ],
    figure: Annotated[
        str | None, typer.Option(help="Which of the view's figures. By default, its first.")
    ] = None,
    size: Annotated[Size, typer.Option(help="7 in wide, or 3.5 in.")] = Size.page,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail if any part of the link had to be ignored.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Save a view's figure or data, from a copied link, with no server running."""
    from jouletrace.callbacks.pages import view_of
    from jouletrace.callbacks.render import page_table, read_form
    from jouletrace.cli.output import warn
    from jouletrace.loaders.figure_files import FORMATS
    from jouletrace.loaders.formats.tables.writing import csv_text
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.writing import write_whole

    form = output.suffix.lower().removeprefix(".")
    if form not in (*FORMATS, "csv"):
        raise UserError(f"-o {output}: the name must end in .png, .svg, .pdf or .csv.")
    if form == "csv" and figure:
        raise UserError("--figure picks an image; a view has one CSV.")
    page, link = view_of(url, settings_of(context))
    catalog = Catalog(existing_store(context))
    if not len(catalog):
        raise UserError(f"The store in {catalog.store.root} has no runs.")
    asked = read_form(page, catalog, link)
    # They come first, since they may explain a failure.
    for notice in asked.notices:
        warn(notice)
    pieces: Iterable[bytes]
    notices: list[str]
    if form == "csv":
        pieces, notices = map(str.encode, csv_text(page_table(page, catalog, asked))), []
    else:
        pieces, notices = _image(page, catalog, asked, figure, size, form)
    for notice in notices:
        warn(notice)
    if strict and (asked.notices or notices):
        raise UserError(f"{output} was not written, because of --strict.")

    def whole() -> Iterator[bytes]:
        """Damage is known only once the last piece is made."""
        yield from pieces
        if catalog.damage:
            raise UserError("\n".join(catalog.damage))

    write_whole(output, whole())


def report(
    context: typer.Context,
    links: Annotated[
        list[str],
        typer.Argument(
            metavar="LINK...",
            help="'LINK CAPTION' in quotes, or a file with one such line for each view.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
    caption: Annotated[
        list[str] | None, typer.Option(help="A caption for each link in turn. May be repeated.")
    ] = None,
    title: Annotated[str, typer.Option(help="The report's heading.")] = "jouletrace report",
    rows: Annotated[int, typer.Option(min=0, help="The most rows of each table.")] = 1000,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail if any part of a link had to be ignored.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Turn links and captions into one HTML file that opens offline."""
    from jouletrace.callbacks.reports import build_report, read_items
    from jouletrace.cli.output import warn
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.writing import write_whole

    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"-o {output}: the name must end in .html.")
    catalog = Catalog(existing_store(context))
    items = read_items(links, caption or (), catalog.settings)
    text, notices = build_report(catalog, items, title, rows)
    for notice in notices:
        warn(notice)
    if strict and notices:
        raise UserError(f"{output} was not written, because of --strict.")
    write_whole(output, [text.encode(errors="replace")])


def _image(
    page: "Page", catalog: "Catalog", asked: "Form", name: str | None, size: str, form: str
) -> tuple[list[bytes], list[str]]:
    import json

    from plotly.io.json import to_json_plotly

    from jouletrace.callbacks.render import print_figure
    from jouletrace.layouts.printing import PRINT_DPI, PX_PER_INCH
    from jouletrace.loaders.figure_files import figure_bytes

    figure, notices = print_figure(page, catalog, asked, name, size)
    # Through the browser's encoder, so that both draw exactly the same figure.
    drawn = json.loads(to_json_plotly(figure))
    return [figure_bytes(drawn, form, PX_PER_INCH, PRINT_DPI)], notices
