"""tune."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jouletrace.api.questions import GoalQuestion
from jouletrace.cli import options as shared
from jouletrace.cli.machine import MACHINE_SETTINGS
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    filters_of,
    open_catalog,
    parsed,
    with_settings,
)
from jouletrace.models.errors import UserError


def _watch_option(help_text: str) -> Any:
    return typer.Option(help=f"With --watch: {help_text}")


@with_settings("ring_mb", *MACHINE_SETTINGS)
@shared.with_filters
def tune(
    context: typer.Context,
    path: Annotated[
        Path | None, typer.Argument(metavar="[SWEEP.toml]", help="Search this machine's settings.")
    ] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Search a stored sweep.")] = False,
    objective: Annotated[
        str | None,
        typer.Option(
            help="energy, edp (energy × time) or latency. "
            "Default: energy for open loops, edp for closed ones."
        ),
    ] = None,
    sla_us: Annotated[
        str | None,
        typer.Option(help="The highest p99 allowed, or off. Default: 500 for open loops only."),
    ] = None,
    trials: Annotated[str | None, typer.Option(help="How many to run. Default: 12.")] = None,
    seed: Annotated[str | None, typer.Option(help="The same seed gives the same trials.")] = None,
    penalty: Annotated[
        bool, typer.Option("--penalty", help="Fold the SLA into the cost, as the paper does.")
    ] = False,
    noisy: Annotated[
        bool, typer.Option("--noisy", help="A trial returns one repeat, not their median.")
    ] = False,
    prior: Annotated[
        str, typer.Option(help="What to assume at first: model (α/β), or quadratic.")
    ] = "model",
    apply: Annotated[
        bool, typer.Option("--apply", help="Leave the best setting in force on this machine.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Stay, and tune again when the load shifts.")
    ] = False,
    every_s: Annotated[str | None, _watch_option("also tune again after this long.")] = None,
    load_shift_pct: Annotated[
        str | None, _watch_option("the change in packets/s that counts, or off. Default: 25.")
    ] = None,
    rounds: Annotated[str | None, _watch_option("stop after this many searches.")] = None,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Find the best setting in a few trials, by Bayesian search. Prints a row per trial."""
    if replay == (path is not None):
        raise UserError("Give a sweep file to search this machine, or --replay for a stored sweep.")
    if replay and (apply or watch):
        raise UserError("--apply and --watch need a sweep file, not --replay.")
    if not watch and (every_s or load_shift_pct or rounds):
        raise UserError("--every-s, --load-shift-pct and --rounds need --watch.")

    import pandas as pd

    from jouletrace.api.workloads import checked, workloads
    from jouletrace.cli.output import print_rows, remark
    from jouletrace.models import parsing
    from jouletrace.models.knobs import own_knobs
    from jouletrace.models.sweeps import SWEEP_FIELDS, find_sweeps, why_no_sweep
    from jouletrace.models.tuner import answers
    from jouletrace.models.tuner import replay as replays
    from jouletrace.models.tuner.goal import OBJECTIVES
    from jouletrace.models.tuner.landscape import Landscape, goal_for
    from jouletrace.models.tuner.prior import PRIORS

    plan = replays.Plan(
        replays.DEFAULT_TRIALS
        if trials is None
        else parsed("--trials", trials, parsing.whole(1, replays.MOST_TRIALS)),
        parsed("--seed", "0" if seed is None else seed, parsing.whole(0, replays.MOST_SEED)),
        noisy,
        _choice("--prior", prior, PRIORS),
    )
    aim = None if objective is None else _choice("--objective", objective, OBJECTIVES)
    sla = None if sla_us is None else parsed("--sla-us", sla_us, parsing.sla_us)
    filters = filters_of(context)
    if path:
        from jouletrace.cli.live_tuning import tune_machine

        tune_machine(context, path, plan, aim, sla, form)
        return
    catalog = open_catalog(context)
    found = workloads(catalog, checked(catalog, GoalQuestion(filters=filters)))
    sweeps = [sweep for sweep in find_sweeps(found, filters) if sweep.setting_count > 1]
    if not sweeps:
        raise UserError(f"No sweep matches. {why_no_sweep(catalog.runs(filters))}")
    tables = []
    for sweep in sweeps:
        goal = goal_for(sweep, aim, sla, penalty)
        result = replays.replay(Landscape.of(sweep, goal), plan)
        remark(f"{sweep.full_title}: {answers.goal_words(goal)}")
        if sla is not None and sla != goal.sla_us:
            remark("  It has no p99, so the SLA does not apply.")
        remark("  " + " ".join(answers.answer(result)))
        for caution in sweep.cautions:
            remark(f"  Caution: {caution}.")
        tables.append(result.rows())
    table = pd.concat(tables, ignore_index=True)
    keys = [*SWEEP_FIELDS, *own_knobs(table.columns)]
    brief = [name for name in keys if table[name].nunique(dropna=False) > 1]
    brief += ["trial", "itr_us", "dvfs_ghz", "time_s", "p99_us", "energy_j"]
    brief += ["edp_js"] if (table.objective == "edp").any() else []
    print_rows(table, form, [*brief, "meets_sla", "excess_pct", "random_excess_pct", "origin"])


def _choice(flag: str, text: str, choices: tuple[shared.Value, ...]) -> shared.Value:
    from jouletrace.models.parsing import one_of

    named = {str(choice): choice for choice in choices}
    return named[parsed(flag, text, one_of(named))]
