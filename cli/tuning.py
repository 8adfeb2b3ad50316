"""The tune command: search a stored sweep, or this machine."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jouletrace.api.questions import TuneQuestion
from jouletrace.cli.machine import MACHINE_SETTINGS, RESULT_COLUMNS, exiting_on_signal, open_host
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    Value,
    asks,
    open_catalog,
    open_store,
    parsed,
    question_of,
    with_settings,
)
from jouletrace.loaders.settings import flag_of
from jouletrace.models import parsing
from jouletrace.models.errors import UserError
from jouletrace.models.filters import FILTER_NAMES
from jouletrace.models.knobs import own_knobs

if TYPE_CHECKING:
    from jouletrace.collector.sweeps.spec import Tuning


def _watch_option(help_text: str) -> Any:
    return typer.Option(help=f"With --watch: {help_text}")


@with_settings("ring_mb", *MACHINE_SETTINGS)
@asks(TuneQuestion)
def tune(
    context: typer.Context,
    path: Annotated[
        Path | None, typer.Argument(metavar="[SWEEP.toml]", help="Search this machine's settings.")
    ] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Search a stored sweep.")] = False,
    apply: Annotated[
        bool, typer.Option("--apply", help="Leave the best setting in force, if it beats stock.")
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
    question = question_of(context, TuneQuestion)
    if path:
        _tune_machine(context, path, question, form)
        return

    from jouletrace.api.tune import replays
    from jouletrace.cli.output import print_rows, remark

    answered = replays(open_catalog(context), question)
    for line in answered.report():
        remark(line)
    rows = answered.rows()
    print_rows(rows, form, answered.brief(rows))


def _check_live(question: TuneQuestion) -> None:
    reason = "is for --replay. Here the sweep file says what to search."
    if question.knob:
        raise UserError(f"--knob {reason}")
    for name, values in question.filters.active().items():
        flag = flag_of(name if name in FILTER_NAMES else "where")
        if name not in ("campaign", "system", "load"):
            raise UserError(f"{flag} {reason}")
        if name != "load" and len(values) > 1:
            raise UserError(f"Give {flag} once.")
        if name == "load" and any(isinstance(load, str) or load <= 0 for load in values):
            raise UserError("--load must be above 0.")


def _flag(context: typer.Context, name: str, parse: Callable[[str], Value]) -> Value | None:
    text = context.params[name]
    return None if text is None else parsed(flag_of(name), text, parse)


def _with_flags(tuning: "Tuning", question: TuneQuestion, context: typer.Context) -> "Tuning":
    """A flag that is given wins over the file's [tune] table."""
    flags: dict[str, object] = {
        "system": next(iter(question.filters["system"]), None),
        "sla": question.sla or None,
        "sla_us": question.sla_us,
        "trials": question.trials,
        "every_s": _flag(context, "every_s", parsing.positive),
        # Like an SLA, it is above 0 or off.
        "load_shift_pct": _flag(context, "load_shift_pct", parsing.sla_us),
    }
    given = {name: value for name, value in flags.items() if value is not None}
    if question.cost or question.objective:
        given |= {"cost": question.cost, "objective": question.objective}
    return tuning.model_copy(update=given)


def _tune_machine(context: typer.Context, path: Path, question: TuneQuestion, form: Format) -> None:
    import pandas as pd

    from jouletrace.cli.output import print_rows, remark
    from jouletrace.collector.sweeps.search import Outcome, Request
    from jouletrace.collector.sweeps.sweep_file import SweepFile
    from jouletrace.collector.sweeps.tuning import Orders, tune_live

    _check_live(question)
    store, filters, given = open_store(context), question.filters, context.params
    file = SweepFile(path, *map(str, filters["campaign"]), settings=store.settings)
    tuning = _with_flags(file.spec.tune, question, context)
    limit = store.settings.limit("max_tuner_trials")
    if not question.trials and tuning.trials > limit.most:
        raise file.error(("tune", "trials"), limit.refusal(f"{tuning.trials:,} are too many"))
    limit.check(tuning.trials, f"{tuning.trials:,} trials are too many")
    seed = file.spec.seed if question.seed is None else question.seed
    request = Request(tuning, seed, question.penalty, question.prior)
    rounds = _flag(context, "rounds", parsing.whole(1, 10**6))
    orders = Orders(list(map(float, filters["load"])), given["apply"], given["watch"], rounds)
    outcomes: list[Outcome] = []
    try:
        with exiting_on_signal():
            has_best = tune_live(
                file, store, open_host(context), request, orders, remark, outcomes.append
            )
    finally:
        # A watch usually ends by a signal, and its rows are still wanted.
        if outcomes:
            table = pd.concat([outcome.rows for outcome in outcomes], ignore_index=True)
            metrics = [name for each in outcomes if each.goal for name in each.goal.metrics]
            brief = ["trial", *own_knobs(table), *RESULT_COLUMNS, *metrics, "meets_sla", "is_best"]
            print_rows(table, form, list(dict.fromkeys(brief)))
    if not has_best:
        raise UserError("The search found no setting that works within the target.")
