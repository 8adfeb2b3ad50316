"""export."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.cli.options import StoreOption, existing_store, settings_of
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.callbacks.page import Page
    from jouletrace.callbacks.query import Query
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
    from jouletrace.callbacks.copied_links import view_of
    from jouletrace.cli.output import warn
    from jouletrace.loaders.figure_files import FORMATS
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.writing import write_whole

    form = output.suffix.lower().removeprefix(".")
    if form not in (*FORMATS, "csv"):
        raise UserError(f"-o {output}: the name must end in .png, .svg, .pdf or .csv.")
    if form == "csv" and figure:
        raise UserError("--figure picks an image; a view has one CSV.")
    page, query = view_of(url, settings_of(context))
    catalog = Catalog(existing_store(context))
    if not len(catalog):
        raise UserError(f"The store in {catalog.store.root} has no runs.")

    def checked(pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Notices are known only once the last piece is made, and they may explain a failure."""
        try:
            yield from pieces
        finally:
            for notice in query.notices:
                if notice not in catalog.damage:
                    warn(notice)
        if catalog.damage:
            raise UserError("\n".join(catalog.damage))
        if strict and query.notices:
            raise UserError(f"{output} was not written, because of --strict.")

    if form == "csv":
        write_whole(output, checked(_table(page, catalog, query)))
    else:
        write_whole(output, checked(_image(page, catalog, query, figure, size, form)))


def _table(page: "Page", catalog: "Catalog", query: "Query") -> Iterator[bytes]:
    from jouletrace.loaders.formats.tables.writing import csv_text

    query.reject_unknown(page.parameters)
    yield from map(str.encode, csv_text(page.table(catalog, query)))


def _image(
    page: "Page", catalog: "Catalog", query: "Query", name: str | None, size: str, form: str
) -> Iterator[bytes]:
    import json

    from plotly.io.json import to_json_plotly

    from jouletrace.callbacks.render import print_figure
    from jouletrace.layouts.printing import PRINT_DPI, PX_PER_INCH
    from jouletrace.loaders.figure_files import figure_bytes

    # Through the browser's encoder, so that both draw exactly the same figure.
    drawn = json.loads(to_json_plotly(print_figure(page, catalog, query, name, size)))
    yield figure_bytes(drawn, form, PX_PER_INCH, PRINT_DPI)
