"""The commands import and fetch-study."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.api.importing import ImportQuestion, import_into
from jouletrace.cli.options import Format, FormatOption, StoreOption, asks, open_store, question_of
from jouletrace.loaders.settings import user_folder
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.loaders.importing.report import Report

_PROBLEMS_SHOWN_PER_FILE = 20
_COUNTS = ("added", "replaced", "already_present", "with_trace", "suspect", "failed")
_READING_COLUMNS = ["file", "column", "field", "unit", "how"]


@asks(ImportQuestion)
def import_(
    context: typer.Context,
    paths: Annotated[
        list[str], typer.Argument(help="Files, folders, archives or stores, here or in S3.")
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Fail on any bad line or file.")] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Add run summaries, raw logs, benchmark results or another store's runs."""
    from jouletrace.cli.output import progress_bar

    question = question_of(context, ImportQuestion)
    with progress_bar("Importing") as progress:
        report = import_into(open_store(context), paths, question, progress)
    _print_report(report, form, question.dry_run)
    report.require_whole_copies()
    if report.fruitless_paths or (strict and report.problems):
        raise typer.Exit(1)


def fetch_study(
    context: typer.Context,
    download_to: Annotated[
        Path | None, typer.Option(help="Where to keep the files. Default: your data folder.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="A mirror of raw.githubusercontent.com.")
    ] = None,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Download the study's public data (10 MB), check it, and import it."""
    from jouletrace.cli.output import progress_bar
    from jouletrace.loaders.importing.importer import import_paths
    from jouletrace.loaders.importing.study_download import download, study_files

    folder, files = download_to or user_folder("study"), study_files(base_url)
    with progress_bar("Downloading") as progress:
        failures = download(files, folder, progress)
    campaigns = [folder / name for name in dict.fromkeys(file.campaign for file in files)]
    with progress_bar("Importing") as progress:
        report = import_paths(open_store(context), campaigns, progress=progress)
    report.problems += failures
    _print_report(report, form)
    if failures:
        raise UserError(f"{len(failures)} of {len(files)} files could not be downloaded.")


def _print_report(report: "Report", form: Format, is_dry_run: bool = False) -> None:
    import pandas as pd

    from jouletrace.cli.output import print_rows, remark, warn

    if is_dry_run:
        print_rows(pd.DataFrame(map(asdict, report.columns), columns=_READING_COLUMNS), form)
    else:
        for line in report.column_lines():
            remark(line)
    for file, group in groupby(report.problems, key=lambda problem: problem.file):
        problems = list(group)
        for problem in problems[:_PROBLEMS_SHOWN_PER_FILE]:
            warn(str(problem))
        if more := sum(problem.count for problem in problems[_PROBLEMS_SHOWN_PER_FILE:]):
            warn(f"{file}: {more:,} more; --format csv gives a longer list")
    for caution in report.cautions:
        warn(str(caution))
    for path in report.fruitless_paths:
        remark(f"error: {path}: nothing in it could be imported")
    if is_dry_run:
        return
    counts = {name: getattr(report, name) for name in _COUNTS}
    counts["not_understood"] = sum(problem.count for problem in report.problems)
    if form is Format.table:
        for name, value in (
            counts | ({"removed": report.removed} if report.removed else {})
        ).items():
            print(f"{value:>9,} {'runs added' if name == 'added' else name.replace('_', ' ')}")
    else:
        rows = [counts | {"removed": report.removed}, *map(asdict, report.problems)]
        print_rows(pd.DataFrame(rows, columns=[*counts, "file", "line", "cause", "removed"]), form)
