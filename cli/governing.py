"""govern: run a power policy on this machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from jouletrace.cli.machine import MACHINE_SETTINGS, check_duration, open_host
from jouletrace.cli.options import Format, FormatOption, StoreOption, open_store, with_settings
from jouletrace.loaders.settings import flag_of
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from jouletrace.collector.governing.standalone import GovernOptions
    from jouletrace.models.runs import Run

Spec = TypeVar("Spec", bound="BaseModel")

govern_app = typer.Typer(help="Run a power policy on this machine.", no_args_is_help=True)


def _optional(help_text: str, default: object) -> Any:
    return typer.Option(help=f"{help_text} Default: {default}.")


InterfaceOption = Annotated[str, typer.Option(help="The interface that requests arrive on.")]
DurationOption = Annotated[float | None, typer.Option(help="Stop after this long. Else Ctrl-C.")]
DecisionsOption = Annotated[
    Path | None, typer.Option(metavar="FILE.csv", help="Write every decision here.")
]
LatencyCommand = Annotated[
    list[str] | None, typer.Argument(help="After --, a command that prints latencies in µs.")
]
LatencyFileOption = Annotated[
    str | None, typer.Option(help="In place of the command: a file or named pipe to follow.")
]


def _spec(model: type[Spec], context: typer.Context, **more: Any) -> Spec:
    """Flags are checked as the sweep file's keys of the same names are."""
    from pydantic import ValidationError

    from jouletrace.loaders.formats.toml_files import cause_of

    given = {name: context.params.get(name) for name in model.model_fields} | more
    try:
        return model.model_validate({n: v for n, v in given.items() if v is not None})
    except ValidationError as error:
        faults = [
            "".join(f"{flag_of(str(name))}: " for name in each["loc"][:1]) + cause_of(model, each)
            for each in error.errors()
        ]
        raise UserError("\n".join(faults)) from error


def _options(
    context: typer.Context, interface: str, duration_s: float | None, decisions: Path | None
) -> "GovernOptions":
    from jouletrace.cli.output import remark
    from jouletrace.collector.governing.standalone import GovernOptions

    check_duration(duration_s)
    return GovernOptions(open_host(context), interface, duration_s, decisions, remark)


def _print(row: "Run", form: Format) -> None:
    import pandas as pd

    from jouletrace.cli.output import print_rows

    print_rows(pd.DataFrame([row]), form)


@govern_app.command()
@with_settings(*MACHINE_SETTINGS)
def plan(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PLAN.toml", help="From `jouletrace plan -o`.")],
    interface: InterfaceOption,
    command: LatencyCommand = None,
    latency_file: LatencyFileOption = None,
    packets_per_request: Annotated[float | None, _optional("As received.", "the plan's")] = None,
    epoch_ms: Annotated[float | None, _optional("Between decisions.", 1000)] = None,
    hysteresis_pct: Annotated[float | None, _optional("The room a slower step needs.", 10)] = None,
    hold_s: Annotated[float | None, _optional("How long it must have that room.", 30)] = None,
    backoff_s: Annotated[float | None, _optional("At stock after a broken SLA.", 300)] = None,
    allow_resets: Annotated[
        bool, typer.Option("--allow-resets", help="Make even changes that take the link down.")
    ] = False,
    record: Annotated[
        str | None, typer.Option(metavar="CAMPAIGN", help="Also store a trace with the decisions.")
    ] = None,
    duration_s: DurationOption = None,
    decisions: DecisionsOption = None,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Follow a plan's schedule as the load changes, and go back to stock when it cannot hold."""
    from jouletrace.api.applying import schedule_warnings
    from jouletrace.collector.applying.setting import hardware_warning
    from jouletrace.collector.governing.spec import ScheduleSpec
    from jouletrace.collector.governing.standalone import govern_plan
    from jouletrace.loaders.formats.plan_files import read_plan

    if command and latency_file:
        raise UserError("Give one latency feed: --latency-file, or a command after --.")
    spec, saved = _spec(ScheduleSpec, context, latency_command=command or None), read_plan(path)
    options = _options(context, interface, duration_s, decisions)
    hardware = hardware_warning(options.host, interface, saved.hardware)
    for warning in filter(None, [*schedule_warnings(saved), hardware]):
        options.say(f"warning: {warning}.")
    _print(
        govern_plan(saved, spec, options, (open_store(context), record) if record else None), form
    )


@govern_app.command()
@with_settings(*MACHINE_SETTINGS)
def nmap(
    context: typer.Context,
    interface: InterfaceOption,
    ni_packets: Annotated[
        float, typer.Option(help="NI_TH: more polling-mode packets per interrupt start a burst.")
    ],
    cu_ratio: Annotated[
        float, typer.Option(help="CU_TH: a lower ratio of polling to interrupt mode ends it.")
    ],
    period_ms: Annotated[float | None, _optional("Between tests of CU_TH.", 10)] = None,
    governor: Annotated[str | None, _optional("The one to fall back to.", "as found")] = None,
    duration_s: DurationOption = None,
    decisions: DecisionsOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Hold a core at its top frequency while NAPI polls heavily on it."""
    from jouletrace.collector.governing.spec import NmapSpec
    from jouletrace.collector.governing.standalone import govern_nmap

    spec, options = _spec(NmapSpec, context), _options(context, interface, duration_s, decisions)
    _print(govern_nmap(spec, governor or "governor", options), form)


@govern_app.command()
@with_settings(*MACHINE_SETTINGS)
def carb(
    context: typer.Context,
    interface: InterfaceOption,
    command: LatencyCommand = None,
    pid: Annotated[int | None, typer.Option(help="The server's process.")] = None,
    pid_file: Annotated[str | None, typer.Option(help="A file that holds its id.")] = None,
    latency_file: LatencyFileOption = None,
    cpus: Annotated[
        str | None, _optional("As in 0-3,8. The last are given up first.", "the process's")
    ] = None,
    min_cores: Annotated[int | None, _optional("The fewest to run on.", 2)] = None,
    step_cores: Annotated[int | None, _optional("How many to add or take.", 1)] = None,
    epoch_ms: Annotated[float | None, _optional("Between decisions.", 1000)] = None,
    percentile: Annotated[float | None, _optional("Of an epoch's latencies.", 95)] = None,
    rate_margin_rps: Annotated[float | None, _optional("A smaller change is noise.", 5000)] = None,
    burst_rps: Annotated[float | None, _optional("A larger rise takes all cores.", 20000)] = None,
    latency_margin: Annotated[float | None, _optional("The share that is noise.", 0.1)] = None,
    packets_per_request: Annotated[float | None, _optional("As received.", 1)] = None,
    duration_s: DurationOption = None,
    decisions: DecisionsOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Keep a process on the number of cores that gives the lowest tail latency."""
    from jouletrace.collector.governing.spec import CarbSpec
    from jouletrace.collector.governing.standalone import govern_carb

    if bool(command) == bool(latency_file):
        raise UserError("Give one latency feed: --latency-file, or a command after --.")
    spec = _spec(CarbSpec, context, latency_command=command or None)
    _print(govern_carb(spec, _options(context, interface, duration_s, decisions)), form)


@govern_app.command()
def metronome(
    arguments: Annotated[
        list[str] | None, typer.Argument(help="After --, the program's own. Try: -- --help")
    ] = None,
    build: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only compile the program, to this file.")
    ] = None,
) -> None:
    """Run the reference UDP echo server. Metronome is a way to write a receiver, not a knob."""
    from jouletrace.collector.echo.building import become_echo, build_echo

    if build and arguments:
        raise UserError("--build takes no arguments for the program.")
    if build:
        build_echo(build)
    else:
        become_echo(["serve", *(arguments or ())])
