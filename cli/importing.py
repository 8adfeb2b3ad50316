"""import and fetch-study."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.cli.options import Format, FormatOption, StoreOption, open_store
from jouletrace.loaders.settings import user_folder
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.loaders.importing.report import Report

_PROBLEMS_SHOWN_PER_FILE = 20


def import_(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(help="Files, folders or stores, here or in S3.")],
    campaign: Annotated[str | None, typer.Option(help="Else its column, else the folder.")] = None,
    workload: Annotated[str | None, typer.Option(help="The workload of every run.")] = None,
    system: Annotated[str | None, typer.Option(help="The system of every run.")] = None,
    tsc_khz: Annotated[
        float | None, typer.Option(help="The logs' TSC rate. Default: the study's 2899999.")
    ] = None,
    knob: Annotated[
        list[str] | None, typer.Option(help="A column that is part of the setting.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, help="How many processes convert files.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(help="Convert on the workers of this Dask scheduler.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on any bad line or file.")] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Add run summaries, raw logs, benchmark results or another store's runs."""
    from jouletrace.cli.output import progress_bar
    from jouletrace.loaders.formats.options import ImportOptions
    from jouletrace.loaders.importing.importer import import_paths
    from jouletrace.loaders.locations import locate

    if scheduler and jobs > 1:
        raise UserError("Give --jobs or --scheduler, not both: a cluster's workers set its pace.")
    if tsc_khz is not None and not 1e4 <= tsc_khz <= 1e8:
        raise UserError(f"--tsc-khz {tsc_khz:g} is not a TSC rate in kHz; 2.9 GHz is 2900000.")
    options = ImportOptions(campaign, workload, system, tsc_khz, tuple(knob or ()))
    located = [locate(path) for path in paths]
    with progress_bar("Importing") as progress:
        report = import_paths(open_store(context), located, options, jobs, progress, scheduler)
    _print_report(report, form)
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


def _print_report(report: "Report", form: Format) -> None:
    from itertools import groupby

    import pandas as pd

    from jouletrace.cli.output import print_rows, remark, warn

    for file, group in groupby(report.problems, key=lambda problem: problem.file):
        problems = list(group)
        for problem in problems[:_PROBLEMS_SHOWN_PER_FILE]:
            warn(str(problem))
        if more := sum(problem.count for problem in problems[_PROBLEMS_SHOWN_PER_FILE:]):
            warn(f"{file}: {more:,} more; --format csv gives a longer list")
    for path in report.fruitless_paths:
        remark(f"error: {path}: nothing in it could be imported")
    counts = {name: value for name, value in asdict(report).items() if isinstance(value, int)}
    counts["not_understood"] = sum(problem.count for problem in report.problems)
    if form is Format.table:
        for name, value in counts.items():
            print(f"{value:>9,} {'runs ' * (name == 'added')}{name.replace('_', ' ')}")
    else:
        rows = [counts, *map(asdict, report.problems)]
        print_rows(pd.DataFrame(rows, columns=[*counts, "file", "line", "cause"]), form)
