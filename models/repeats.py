"""Tell open loops from closed ones, compare runs with their repeats, and fold repeats together."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from jouletrace.models import frames
from jouletrace.models.arrays import Array
from jouletrace.models.filters import identifier
from jouletrace.models.metrics import CATALOGUE, DERIVED, latency_percentiles, metric
from jouletrace.models.quality import LOAD_TOLERANCE, NOTE_SEPARATOR
from jouletrace.models.runs import PANEL_FIELDS, setting_fields

# An open loop's requests arrive on their own schedule. A closed loop's wait for each reply.
Loop = Literal["open", "closed"]

# Runs whose lengths, request counts or instructions differ by more than this are not alike.
TOLERANCE = 0.05
CUT_SHORT_NOTE = "over 5% fewer instructions than one of its repeats: it may be cut short"

_CLOSED_WORKLOADS = ("netpipe", "nodejs")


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
    """Tell from one workload's usable runs whether its loop is open, as `_loop_sql` does."""
    if not len(runs) or runs.workload.iloc[0] in _CLOSED_WORKLOADS:
        return "closed"
    load, p99_us, time_s, requests, achieved_rps = (
        runs[name] if name in runs else pd.Series(np.nan, runs.index)
        for name in ("load", "p99_us", "time_s", "requests", "achieved_rps")
    )
    if load.count() and p99_us.count():
        return "open"
    if ((achieved_rps / load - 1).abs() <= LOAD_TOLERANCE).any():
        return "open"
    if any(pace.max() > (1 + TOLERANCE) * pace.min() for pace in (time_s / requests, time_s)):
        return "closed"
    if any(runs[name].count() for name in latency_percentiles(runs.columns)) or not time_s.count():
        return "open"
    return "open" if load.count() > 2 and not requests.count() else "closed"


def cut_short_sql(
    source: str,
    columns: Collection[str],
    knobs: Iterable[str] = (),
    share: tuple[int, int] = (0, 1),
) -> str:
    """Select the ids of runs that did less work than a sound repeat of the same length.

    An open loop's repeats get the same work in the same time. A closed loop's may poll more.
    `knobs` are further columns that tell settings apart. A `share` (i, n) looks only at the ith of
    n parts of the settings, which takes less memory.
    """
    keys = list(map(identifier, dict.fromkeys([*setting_fields(columns), *knobs])))
    is_repeat = " AND ".join(f"run.{key} IS NOT DISTINCT FROM sound.{key}" for key in keys)
    return f"""
        WITH usable AS NOT MATERIALIZED (FROM {source} WHERE status <> 'failed')
        SELECT run.run_id FROM usable AS run
        JOIN (SELECT {", ".join(keys)}, max(instructions) AS most_, max(time_s) AS longest_
              FROM usable WHERE status = 'ok' AND instructions > 0
                AND hash({", ".join(keys)}) % {share[1]} = {share[0]} GROUP BY ALL
             ) AS sound ON {is_repeat}
        WHERE run.instructions < {1 - TOLERANCE} * most_
          AND (run.time_s < {1 - TOLERANCE} * longest_) IS NOT TRUE
          AND (run.campaign, run.workload) IN (
              SELECT (campaign, workload) FROM usable GROUP BY campaign, workload
              HAVING {_loop_sql(columns)} = 'open')"""


def with_cut_short_marked(runs: pd.DataFrame, settings: Array) -> pd.DataFrame:
    """Mark the runs of one workload that `cut_short_sql` would select, with no further query."""
    instructions, time_s = (runs[name].to_numpy(float) for name in ("instructions", "time_s"))
    is_sound = (runs.status == "ok").to_numpy() & (instructions > 0)
    most, longest_s = np.full((2, len(runs)), np.nan)
    np.fmax.at(most, settings[is_sound], instructions[is_sound])
    np.fmax.at(longest_s, settings[is_sound], time_s[is_sound])
    is_short = instructions < (1 - TOLERANCE) * most[settings]
    is_short &= ~(time_s < (1 - TOLERANCE) * longest_s[settings])
    is_short &= (runs.status != "failed").to_numpy()
    if not is_short.any() or loop_of(usable(runs)) != "open":
        return runs
    notes = runs.notes.fillna("")
    is_unsaid = is_short & ~notes.str.contains(CUT_SHORT_NOTE, regex=False)
    noted = notes.mask(notes != "", notes + NOTE_SEPARATOR) + CUT_SHORT_NOTE
    return runs.assign(
        status=runs.status.mask(is_short, "suspect"), notes=runs.notes.mask(is_unsaid, noted)
    )


def setting_numbers(runs: pd.DataFrame, knobs: Iterable[str] = ()) -> Array:
    """Number one workload's settings from 0, in the order of their fields, with nulls last."""
    numbers, settings = np.zeros(len(runs), dtype=np.int64), 1
    for name in dict.fromkeys([*setting_fields(runs.columns)[2:], *knobs]):
        codes, values = pd.factorize(runs[name], sort=True)
        numbers = numbers * (len(values) + 1) + np.where(codes < 0, len(values), codes)
        # Closing the gaps keeps the product of many knobs within 64 bits.
        if (settings := settings * (len(values) + 1)) > 2**31:
            numbers, settings = pd.factorize(numbers, sort=True)[0], len(runs)
    return np.asarray(pd.factorize(numbers, sort=True)[0])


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
    target = counts.transform("median")
    target = target.map({count: float(f"{count:.1g}") for count in target.unique()})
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
    more: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Average a workload's usable runs into a row for each number in `setting`.

    `more` holds further columns, each an SQL aggregate over the runs' measured columns.
    """
    keys = setting_fields(runs.columns)
    numbers = [
        name
        for name, is_numeric in frames.column_types(runs).items()
        if is_numeric and name not in (*keys, "repeat", "setting", *(more or ()))
    ]
    # Most metrics are null in every run, and would cost as much to fold as the others.
    present = {*frames.measured_columns(runs), "energy_j", "time_s", "edp_js"}
    folded = {name: f"favg({identifier(name)})" for name in numbers if name in present}
    selected = {"row_": "min(row_)", **folded, **(more or {})}
    named = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in selected.items())
    # A ratio is the mean of its runs' ratios, which holds where some runs lack it. But a point's
    # energy × time is the product of its two coordinates.
    product = frames.formula_sql(CATALOGUE["edp_js"], present)
    means = frames.query(
        f"""SELECT * REPLACE ({product} AS edp_js)
            FROM (SELECT setting, {named} FROM runs GROUP BY setting) ORDER BY setting""",
        {name: runs[name] for name in ("setting", *folded)},
    )
    places = np.searchsorted(means["setting"], runs.setting.to_numpy())

    def counted(is_counted: pd.Series) -> Array:
        return np.bincount(places[is_counted.to_numpy(bool)], minlength=len(means["row_"]))

    def first(name: str) -> Any:
        return runs[name].array.take(means["row_"])

    suspects, origins = counted(is_suspect(runs)), first("origin")
    origins[counted(runs.origin == "simulated") > 0] = "simulated"
    statuses = first("status")
    statuses[suspects > 0] = "suspect"
    about = {
        "repeats": np.bincount(places),
        "suspect_repeats": suspects,
        "cut_short": counted(runs.cut_short) > 0,
        "status": statuses,
        "origin": origins,
        "has_trace": counted(runs.has_trace.eq(True)) > 0,
        # Names the setting in links: any of its runs leads to the others.
        "example_run_id": first("run_id"),
    }
    derived, unmeasured = [entry.name for entry in DERIVED], np.full(len(suspects), np.nan)
    columns = {name: first(name) for name in ("setting", *keys)}
    columns |= {name: means.get(name, unmeasured) for name in numbers if name not in derived}
    columns |= about | {name: means.get(name, unmeasured) for name in (*derived, *(more or ()))}
    return pd.DataFrame(columns)
