"""The jouletrace command."""

import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from jouletrace.cli import (
    applying,
    attaching,
    comparing,
    doctor,
    exporting,
    fitting,
    governing,
    importing,
    planning,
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

_GROUPS = {
    "view": "See the dashboard",
    "add": "Add runs to a store",
    "ask": "Ask about the runs",
    "machine": "Measure and tune this machine",
    "keep": "Keep and share",
}


class _CommandsFirst(TyperGroup):
    """Help that lists the commands in their groups, above the limits that few people change."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for group, title in _GROUPS.items():
            rows = [
                (name.ljust(width), command.get_short_help_str(limit=200))
                for name, command in self.commands.items()
                if getattr(command, "rich_help_panel", None) == group
            ]
            with formatter.section(title):
                formatter.write_dl(rows)
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Write nothing: typer calls this after the options."""


app = typer.Typer(
    cls=_CommandsFirst,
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


def _add(group: str, verb: Callable[..., None] | typer.Typer, name: str | None = None) -> None:
    """Register a command, or a family of them, under one of the help's groups."""
    assert group in _GROUPS, group
    if isinstance(verb, typer.Typer):
        app.add_typer(verb, name=name, rich_help_panel=group)
    else:
        app.command(name, rich_help_panel=group)(verb)


_add("view", serving.demo)
_add("view", serving.serve)

_add("add", importing.import_, "import")
_add("add", attaching.attach)
_add("add", importing.fetch_study)
_add("add", simulating.simulate)

_add("ask", queries.pareto)
_add("ask", comparing.compare)
_add("ask", comparing.explain)
_add("ask", planning.plan)
_add("ask", queries.runs)
_add("ask", queries.timeline)
_add("ask", fitting.fit)
_add("ask", queries.sql)

_add("machine", doctor.doctor)
_add("machine", recording.record)
_add("machine", sweeping.init)
_add("machine", sweeping.testbed)
_add("machine", sweeping.sweep)
_add("machine", tuning.tune)
_add("machine", applying.apply)
_add("machine", sweeping.restore)
_add("machine", governing.govern_app, "govern")

_add("keep", exporting.export)
_add("keep", exporting.report)
_add("keep", upkeep.store_app, "store")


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
