"""runs, pareto, timeline and sql."""

from pathlib import Path
from typing import Annotated

import typer

from jouletrace.api.questions import ParetoQuestion, RunsQuestion, TimelineQuestion
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    asks,
    filters_of,
    open_catalog,
    question_of,
)


@asks(RunsQuestion)
def runs(
    context: typer.Context, store: StoreOption = None, form: FormatOption = Format.table
) -> None:
    """List runs, failed ones included."""
    from jouletrace.api.runs import stream_runs
    from jouletrace.cli.output import print_rows

    question, is_brief = question_of(context, RunsQuestion), form is Format.table
    frames, brief = stream_runs(open_catalog(context), question, is_brief)
    print_rows(frames, form, () if is_brief else brief)


@asks(ParetoQuestion)
def pareto(
    context: typer.Context,
    every_point: Annotated[
        bool, typer.Option("--all", help="Print the points behind the front too.")
    ] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Print each system's Pareto front, and say which setting is best."""
    from jouletrace.api.pareto import listing
    from jouletrace.cli.output import print_rows, remark

    question, catalog = question_of(context, ParetoQuestion), open_catalog(context)
    listed = listing(catalog, question, every_point)
    for line in listed.report:
        remark(line)
    print_rows(listed.rows, form, listed.brief)


@asks(TimelineQuestion)
def timeline(
    context: typer.Context,
    run_id: Annotated[list[str], typer.Argument(help="One run with a trace, or several.")],
    perfetto: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Save the window as a Perfetto trace, and print no rows."
        ),
    ] = None,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Print the buckets that the timeline page draws: a row per bucket and core."""
    from jouletrace.api.timeline import BRIEF, open_window, save_perfetto, timeline_rows
    from jouletrace.cli.output import print_rows

    question = question_of(context, TimelineQuestion)
    opened = open_window(open_catalog(context), run_id, question)
    if perfetto:
        save_perfetto(opened, perfetto)
    else:
        print_rows(timeline_rows(opened, question), form, () if question.raw else BRIEF)


@asks(RunsQuestion)
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="DuckDB SQL over runs, events and samples.")],
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Query the store. Only the traces that the filters and the WHERE clause select are opened."""
    from jouletrace.cli.output import print_rows, warn
    from jouletrace.loaders.store.database import disconnect
    from jouletrace.loaders.store.sql import run_sql

    catalog = open_catalog(context)
    frames = run_sql(catalog, query, filters_of(context, catalog), warn)
    # Or the process would hold a wide catalog's footers twice.
    disconnect()
    print_rows(frames, form)
