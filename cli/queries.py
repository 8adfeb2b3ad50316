"""runs, pareto, timeline and sql."""

from enum import StrEnum
from typing import Annotated

import typer

from jouletrace.cli import options as shared
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    filters_of,
    open_catalog,
    parsed,
    workload_runs,
)

_SETTING = (
    "campaign",
    "workload",
    "load",
    "system",
    "itr_mode",
    "itr_us",
    "dvfs_ghz",
    "power_cap_w",
)
_RESULTS = ("time_s", "p99_us", "energy_j")


class Per(StrEnum):
    setting = "setting"
    run = "run"


class Loop(StrEnum):
    open = "open"
    closed = "closed"


@shared.with_filters
def runs(
    context: typer.Context,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """List runs, failed ones included."""
    from jouletrace.cli.output import print_rows
    from jouletrace.models.runs import own_knobs, setting_fields

    found = open_catalog(context).runs(filters_of(context))
    found = found.sort_values([*setting_fields(found.columns), "repeat", "run_id"])
    brief = ["run_id", *_SETTING, *own_knobs(found.columns), *_RESULTS]
    print_rows(found, form, [*brief, "status", "origin", "has_trace"])


@shared.with_filters
def pareto(
    context: typer.Context,
    per: Annotated[
        Per, typer.Option(help="A point per setting (means), or per run.")
    ] = Per.setting,
    sla_us: Annotated[str, typer.Option(help="The highest p99 allowed, or off.")] = "500",
    baseline: Annotated[str | None, typer.Option(help="The system to compare with.")] = None,
    hide_suspect: Annotated[
        bool, typer.Option("--hide-suspect", help="Leave suspect runs out.")
    ] = False,
    loop: Annotated[
        Loop | None, typer.Option(help="open plots p99, closed plots time. Default: from the data.")
    ] = None,
    every_point: Annotated[
        bool, typer.Option("--all", help="Print the points behind the front too.")
    ] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Print each system's Pareto front, and say which setting is best."""
    import pandas as pd

    from jouletrace.cli.output import print_rows, remark
    from jouletrace.models import parsing
    from jouletrace.models.errors import UserError
    from jouletrace.models.pareto import answers, best
    from jouletrace.models.pareto.points import ParetoQuery, compute
    from jouletrace.models.repeats import by_workload
    from jouletrace.models.runs import own_knobs

    filters, sla = filters_of(context), parsed("--sla-us", sla_us, parsing.sla_us)
    query = ParetoQuery(
        filters, per.value, sla, hide_suspect, baseline, loop.value if loop else None
    )
    found = workload_runs(context)
    if baseline and len(found) and baseline not in set(found.system):
        raise UserError(f"--baseline {baseline!r}: the systems are {sorted(set(found.system))}.")
    tables = []
    for result in (compute(group, query) for group in by_workload(found)):
        if len(result.points):
            first = result.points.iloc[0]
            remark(f"{first.campaign} / {first.workload}: {' · '.join(answers.remarks(result))}")
            for panel in best.panels(result):
                cautions = f" ({'; '.join(panel.winner_cautions)})" if panel.winner_cautions else ""
                remark("  " + "".join(answers.answer(result, panel)) + cautions)
            tables.append(answers.rows(result))
    if not tables:
        remark("No run that matches has both an energy and a p99 or time.")
    table = pd.concat(tables, ignore_index=True) if tables else found.iloc[:0].assign(on_front=True)
    brief = ["run_id", *_SETTING, *own_knobs(table.columns), *_RESULTS, "repeats"]
    brief += ["cpu_busy_s", "energy_vs_baseline_pct", "busy_vs_baseline_pct", "status", "origin"]
    print_rows(table if every_point else table[table.on_front], form, brief)


def timeline(
    context: typer.Context,
    run_id: Annotated[list[str], typer.Argument(help="One run with a trace, or several.")],
    from_s: Annotated[str | None, typer.Option(help="The window's start, included.")] = None,
    to_s: Annotated[str | None, typer.Option(help="The window's end, left out.")] = None,
    buckets: Annotated[
        str | None, typer.Option(help="The most buckets to cut it into. Default: 600.")
    ] = None,
    cpu: Annotated[list[int] | None, typer.Option(help="Only this core. May be repeated.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Print every event, not buckets.")] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Print the buckets that the timeline page draws: a row per bucket and core."""
    from jouletrace.cli.output import print_rows
    from jouletrace.loaders.traces.timelines import open_timeline
    from jouletrace.models.parsing import seconds_to_ns, whole
    from jouletrace.models.trace.window import DEFAULT_BUCKETS

    view = open_timeline(
        open_catalog(context),
        run_id,
        None if from_s is None else parsed("--from-s", from_s, seconds_to_ns),
        None if to_s is None else parsed("--to-s", to_s, seconds_to_ns),
        cpu or (),
        parsed("--buckets", buckets, whole(1, 10**9)) if buckets else DEFAULT_BUCKETS,
    )
    if raw:
        print_rows(view.event_tables(), form)
    else:
        brief = ["start_s", "end_s", "cpu", "interrupts", "polls", "rx_bytes", "rx_bytes_max"]
        brief += ["tx_bytes", "gap_max_us", "instructions", "energy_j", "run_id", "origin"]
        print_rows(view.bucket_table(), form, brief)


@shared.with_filters
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="DuckDB SQL over runs, events and samples.")],
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Query the store. Only the traces that the filters and the WHERE clause select are opened."""
    from jouletrace.cli.output import print_rows, warn
    from jouletrace.loaders.store.sql import run_sql

    print_rows(run_sql(open_catalog(context), query, filters_of(context), warn), form)
