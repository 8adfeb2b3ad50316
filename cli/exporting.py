"""export and report."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from jouletrace.api.questions import ExportQuestion
from jouletrace.cli.options import StoreOption, asks, existing_store, settings_of
from jouletrace.models.errors import UserError


@asks(ExportQuestion)
def export(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="A link to a view, in quotes. It is never fetched.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .png, .svg, .pdf, .csv, .tex or .md file.")
    ],
    figure: Annotated[
        str | None, typer.Option(help="Which of the view's figures. By default, its first.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail if any part of the link had to be ignored.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Save a view's figure or data, from a copied link, with no server running."""
    from jouletrace.api.exporting import TABLE_FORMATS, format_of, image_bytes
    from jouletrace.callbacks.exports import Export
    from jouletrace.callbacks.pages import view_of
    from jouletrace.cli.output import warn
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.writing import write_whole

    form = format_of(output)
    if form in TABLE_FORMATS and figure:
        raise UserError("--figure picks an image; a view has one table.")
    flags = {name: context.params[name] for name in ExportQuestion.options()}
    page, link = view_of(url, settings_of(context))
    catalog = Catalog(existing_store(context))
    if not len(catalog):
        raise UserError(f"The store in {catalog.store.root} has no runs.")
    asked = Export.of(page, catalog, link, flags)
    # They come first, since they may explain a failure.
    for notice in (early := list(asked.notices)):
        warn(notice)
    pieces: Iterable[bytes]
    if form in TABLE_FORMATS:
        pieces = map(str.encode, asked.table(form))
    else:
        pieces = [image_bytes(asked.figure(figure, ExportQuestion.parse(flags, True).size), form)]
    for notice in asked.notices[len(early) :]:
        warn(notice)
    if strict and asked.notices:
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
