"""The jouletrace command."""

import io
import sys
from typing import Annotated

import typer

from jouletrace.cli import (
    doctor,
    exporting,
    fitting,
    governing,
    importing,
    queries,
    recording,
    serving,
    simulating,
    sweeping,
    tuning,
    upkeep,
)
from jouletrace.cli.options import with_settings
from jouletrace.loaders.settings import LIMITS
from jouletrace.models.errors import UserError

app = typer.Typer(
    help="Find the interrupt delay and CPU frequency that use the least energy, and see why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("jouletrace", version("jouletrace"))
        raise typer.Exit


@app.callback()
@with_settings(*LIMITS)
def _limits(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print it and exit."
        ),
    ] = False,
) -> None:
    """These hold for any verb, so they come before it."""


app.command()(serving.demo)
app.command()(serving.serve)
app.command("import")(importing.import_)
app.command()(importing.fetch_study)
app.command()(simulating.simulate)
app.command()(queries.runs)
app.command()(queries.pareto)
app.command()(queries.timeline)
app.command()(fitting.fit)
app.command()(tuning.tune)
app.command()(exporting.export)
app.command()(doctor.doctor)
app.command()(recording.record)
app.command()(sweeping.sweep)
app.add_typer(governing.govern_app, name="govern")
app.command()(sweeping.restore)
app.command()(queries.sql)
app.add_typer(upkeep.store_app, name="store")


def main() -> None:
    # An export must be the same file whatever the locale of the shell that made it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (UserError, OSError) as error:
        from jouletrace.cli.output import remark

        for line in f"error: {error}".split("\n"):
            remark(line)
        sys.exit(1)
