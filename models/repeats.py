"""Tell open loops from closed ones, compare runs with their repeats, and fold repeats together."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

import pandas as pd

from jouletrace.models import frames
from jouletrace.models.filters import identifier
from jouletrace.models.metrics import CATALOGUE, DERIVED, latency_percentiles, metric
from jouletrace.models.quality import LOAD_TOLERANCE
from jouletrace.models.runs import PANEL_FIELDS, setting_fields

# An open loop's requests arrive on their own schedule. A closed loop's wait for each reply.
Loop = Literal["open", "closed"]

# Runs whose lengths, request counts or instructions differ by more than this are not alike.
TOLERANCE = 0.05
CUT_SHORT_NOTE = "over 5% fewer instructions than one of its repeats: it may be cut short"

_CLOSED_WORKLOADS = ("netpipe", "nodejs")
_LOOP_COLUMNS = ("workload", "load", "p99_us", "time_s", "requests", "achieved_rps")


def usable(runs: pd.DataFrame) -> pd.DataFrame:
    is_failed = runs.status == "failed"
    return runs[~is_failed] if is_failed.any() else runs


def is_suspect(runs: pd.DataFrame) -> pd.Series:
    return runs.status == "suspect"


def has_simulated(runs: pd.DataFrame) -> bool:
    return bool((runs.origin == "simulated").any())


def _varies(values: str) -> str:
    return f"coalesce(max({values}) > {1 + TOLERANCE} * min({values}), false)"


def _loop_sql(columns: Collection[str]) -> str:
    """Write an aggregate that gives the loop of one workload's usable runs."""
    percentiles = " + ".join(f"count({identifier(n)})" for n in latency_percentiles(columns))
    return f"""CASE
        WHEN any_value(workload) IN {_CLOSED_WORKLOADS} THEN 'closed'
        WHEN count(load) > 0 AND count(p99_us) > 0 THEN 'open'
        -- The load is a rate, if some run kept up with it.
        WHEN bool_or(abs(achieved_rps / load - 1) <= {LOAD_TOLERANCE}) THEN 'open'
        -- A pace that follows the setting gives a closed loop away.
        WHEN {_varies("time_s / requests")} OR {_varies("time_s")} THEN 'closed'
        WHEN {percentiles} > 0 OR count(time_s) = 0 THEN 'open'
        WHEN count(load) > 2 AND count(requests) = 0 THEN 'open'
        ELSE 'closed' END"""


def loop_of(runs: pd.DataFrame) -> Loop:
    """Tell from one workload's usable runs whether its loop is open or closed."""
    columns = list(dict.fromkeys([*_LOOP_COLUMNS, *latency_percentiles(runs.columns)]))
    if lacking := [name for name in columns if name not in runs]:
        runs = runs.assign(**dict.fromkeys(lacking, float("nan")))
    found = frames.query(f"SELECT {_loop_sql(columns)} FROM runs", runs, columns).iloc[0, 0]
    return "open" if len(runs) and found == "open" else "closed"


def cut_short_sql(source: str, columns: Collection[str], knobs: Iterable[str] = ()) -> str:
    """Select the ids of runs that did less work than a sound repeat of the same length.

    An open loop's repeats get the same work in the same time. A closed loop's may poll more.
    `knobs` are further columns that tell settings apart.
    """
    keys = list(map(identifier, dict.fromkeys([*setting_fields(columns), *knobs])))
    is_repeat = " AND ".join(f"run.{key} IS NOT DISTINCT FROM sound.{key}" for key in keys)
    return f"""
        WITH usable AS NOT MATERIALIZED (FROM {source} WHERE status <> 'failed')
        SELECT run.run_id FROM usable AS run
        JOIN (SELECT {", ".join(keys)}, max(instructions) AS most_, max(time_s) AS longest_
              FROM usable WHERE status = 'ok' AND instructions > 0 GROUP BY ALL
             ) AS sound ON {is_repeat}
        WHERE run.instructions < {1 - TOLERANCE} * most_
          AND (run.time_s < {1 - TOLERANCE} * longest_) IS NOT TRUE
          AND (run.campaign, run.workload) IN (
              SELECT (campaign, workload) FROM usable GROUP BY campaign, workload
              HAVING {_loop_sql(columns)} = 'open')"""


def scaled_to_one_count(runs: pd.DataFrame) -> pd.DataFrame:
    """Scale a closed loop's totals to one request count per load, where the counts differ.

    Adds `scaled_from_requests` if it scaled. Derived metrics must then be worked out again.
    """
    requests = runs.requests.where(runs.requests > 0)
    counts = requests.groupby([runs[name] for name in PANEL_FIELDS], dropna=False)
    is_uneven = counts.transform("max") > (1 + TOLERANCE) * counts.transform("min")
    is_uneven &= requests.notna()
    if not is_uneven.any():
        return runs
    target = counts.transform("median").map(lambda count: float(f"{count:.1g}"))
    factor = (target / requests).where(is_uneven, 1.0)
    totals = [name for name in frames.measured_columns(runs) if metric(name).extensive]
    scaled = {name: runs[name] * factor for name in totals}
    scaled["requests"] = target.where(is_uneven, runs.requests)
    return runs.assign(**scaled, scaled_from_requests=requests.where(is_uneven))


def scaled_counts(runs: pd.DataFrame) -> list[float]:
    """List the request counts that these runs were scaled to."""
    if "scaled_from_requests" not in runs:
        return []
    return sorted(runs.requests[runs.scaled_from_requests.notna()].unique())


def per_setting(
    runs: pd.DataFrame,
    statistic: Literal["mean", "median"] = "mean",
    more: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Fold a workload's runs into a row for each number in `setting`.

    `more` holds further columns, each an SQL aggregate over the runs' measured columns.
    """
    keys = setting_fields(runs.columns)
    numbers = [
        name
        for name, is_numeric in frames.column_types(runs).items()
        if is_numeric and name not in (*keys, "repeat", "setting", *(more or ()))
    ]
    # Most metrics are null in every run, and would cost as much to fold as the others.
    present = {*frames.measured_columns(runs[numbers]), "energy_j", "time_s", "edp_js"}
    function = "favg" if statistic == "mean" else "median"
    folded = {name: f"{function}({identifier(name)})" for name in numbers if name in present}
    about = {
        "repeats": "count(*)",
        "suspect_repeats": "count(*) FILTER (status = 'suspect')",
        "cut_short": "bool_or(cut_short)",
        "status": "max(status)",
        "origin": "if(bool_or(origin = 'simulated'), 'simulated', first(origin))",
        "has_trace": "bool_or(has_trace)",
        # Names the setting in links: any of its runs leads to the others.
        "example_run_id": "first(run_id)",
    }
    selected = {"setting": "setting", "row_": "min(row_)", **folded, **about, **(more or {})}
    named = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in selected.items())
    # A ratio is the mean of its runs' ratios, which holds where some runs lack it. But a point's
    # energy × time is the product of its two coordinates.
    product = frames.formula_sql(CATALOGUE["edp_js"], present)
    settings = frames.query(
        f"""SELECT * REPLACE ({product} AS edp_js)
            FROM (SELECT {named} FROM runs GROUP BY setting) ORDER BY setting""",
        runs,
        ["setting", "status", "cut_short", "origin", "has_trace", "run_id", *folded],
    )
    derived = [entry.name for entry in DERIVED]
    order = [*(name for name in numbers if name not in derived), *about, *derived, *(more or ())]
    first_runs = runs[["setting", *keys]].iloc[settings.row_].reset_index(drop=True)
    return pd.concat([first_runs, settings.reindex(columns=order)], axis=1)
