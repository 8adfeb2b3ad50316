"""tune SWEEP.toml. Imported only when it runs."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
import typer

from jouletrace.cli.machine import RESULT_COLUMNS, exiting_on_signal, open_host
from jouletrace.cli.options import Format, Value, filters_of, open_store, parsed
from jouletrace.cli.output import print_rows, remark
from jouletrace.collector.sweeps.judge import Request
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.collector.sweeps.tuning import Orders, tune_live
from jouletrace.loaders.settings import flag_of
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models import parsing
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from jouletrace.models.knobs import own_knobs
from jouletrace.models.runs import Run
from jouletrace.models.tuner.goal import Objective
from jouletrace.models.tuner.replay import Plan

_VERDICTS = ("meets_sla", "is_best")


def _checked_filters(context: typer.Context) -> Filters:
    filters = filters_of(context)
    for name, values in filters.active().items():
        flag = flag_of(name)
        if name not in ("campaign", "system", "load"):
            raise UserError(f"{flag} is for --replay. Here the sweep file says what to search.")
        if name != "load" and len(values) > 1:
            raise UserError(f"Give {flag} once.")
        if name == "load" and min(map(float, values)) <= 0:
            raise UserError("--load must be above 0.")
    return filters


def tune_machine(
    context: typer.Context,
    path: Path,
    plan: Plan,
    objective: Objective | None,
    sla_us: float | None,
    form: Format,
) -> None:
    """A flag that is given wins over the file's [tune] table."""
    given, filters = context.params, _checked_filters(context)

    def flag(name: str, parse: Callable[[str], Value]) -> Value | None:
        text = given[name]
        return None if text is None else parsed(flag_of(name), text, parse)

    opened = open_store(context)
    file = SweepFile(path, *map(str, filters["campaign"]), settings=opened.settings)
    flags = {
        "system": next(iter(filters["system"]), None),
        "objective": objective,
        "sla_us": sla_us,
        "trials": flag("trials", lambda _: plan.trials),
        "every_s": flag("every_s", parsing.positive),
        # Like an SLA, it is above 0 or off.
        "load_shift_pct": flag("load_shift_pct", parsing.sla_us),
    }
    tuning = file.spec.tune.model_copy(update={n: v for n, v in flags.items() if v is not None})
    seed = file.spec.seed if given["seed"] is None else plan.seed
    request = Request(tuning, seed, given["penalty"], plan.prior)
    rounds = flag("rounds", parsing.whole(1, 10**6))
    orders = Orders(list(map(float, filters["load"])), given["apply"], given["watch"], rounds)
    rows: list[Run] = []
    try:
        with exiting_on_signal():
            has_best = tune_live(
                file, opened, open_host(context), request, orders, remark, rows.extend
            )
    finally:
        # A watch usually ends by a signal, and its rows are still wanted.
        if rows:
            judged = pd.DataFrame(rows, columns=["trial", *_VERDICTS])
            runs = Catalog(opened).in_order([row["run_id"] for row in rows])
            runs = runs.drop(columns=judged.columns, errors="ignore")
            table = pd.concat([judged[["trial"]], runs, judged[list(_VERDICTS)]], axis=1)
            brief = ["trial", *own_knobs(table.columns), *RESULT_COLUMNS, *_VERDICTS]
            print_rows(table.astype({"meets_sla": "boolean"}), form, brief)
    if not has_best:
        raise UserError("The search found no setting that works within the target.")
