"""Queries to start from. Each is written for the runs at hand, so that it has an answer."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from textwrap import dedent

import pandas as pd

from jouletrace.models.filters import identifier
from jouletrace.models.knobs import own_knobs
from jouletrace.models.labels import plain
from jouletrace.models.runs import is_missing

# An example reads about this many events at most, which sort within the default limit on memory.
_MOST_EVENTS = 2_000_000
_SWEEP = ["campaign", "workload", "load"]


@dataclass(frozen=True)
class Example:
    title: str
    sql: str
    # The page's parameters for the plot.
    plot: Mapping[str, str] = field(default_factory=dict)


def _example(title: str, sql: str, where: str = "", **plot: str) -> Example:
    return Example(title, dedent(sql).strip().replace("{where}", where), plot)


def _condition(runs: pd.DataFrame, names: list[str]) -> str:
    """Select the runs that have the first one's values."""

    def test(name: str, value: str | float) -> str:
        name = name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else identifier(name)
        if is_missing(value):
            return f"{name} IS NULL"
        quoted = "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else plain(value)
        return f"{name} = {quoted}"

    return " AND ".join(test(name, runs[name].iloc[0]) for name in names)


def _widest(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Pick the runs that share these keys and have the most values of ITR, then the most runs."""
    groups = (group for _, group in runs.groupby(keys, dropna=False))
    return max(groups, key=lambda group: (group.itr_us.nunique(), len(group)))


def _some_events(runs: pd.DataFrame, keys: list[str]) -> str:
    """Select one sweep's events: only the start of each run, if they are too many."""
    sweep = _widest(runs, keys)
    events = sweep.interrupts.fillna(0) + sweep.polls.fillna(0)
    if events.sum() <= _MOST_EVENTS:
        return _condition(sweep, keys)
    start_s = _MOST_EVENTS / (events / sweep.trace_span_s).sum()
    return f"{_condition(sweep, keys)} AND t_ns < {start_s:.1g} * 1e9"


def examples(runs: pd.DataFrame) -> list[Example]:
    """List those that suit these runs. The first reads no trace, so that the page opens quickly."""
    traced = runs[runs.has_trace]
    return [*_of_summaries(runs), *(_of_traces(traced) if len(traced) else ())]


def _of_summaries(runs: pd.DataFrame) -> Iterator[Example]:
    if len(swept := runs.dropna(subset=["itr_us", "energy_j"])):
        sweep = _widest(swept, _SWEEP)
        # The other knobs are held, or a mean over them would pass for what the delay does.
        others = [name for name in ("power_cap_w", *own_knobs(sweep)) if sweep[name].notna().any()]
        sweep = _widest(sweep, ["dvfs_ghz", *others])
        yield _example(
            "Energy against ITR",
            """
            SELECT origin, system, itr_us, count(*) AS runs,
                   avg(p99_us) AS p99_us, avg(energy_j) AS energy_j
            FROM runs
            WHERE {where}
              AND itr_us IS NOT NULL AND status <> 'failed'
            GROUP BY ALL ORDER BY ALL
            """,
            _condition(sweep, [*_SWEEP, "dvfs_ghz", *others]),
            x="itr_us",
            y="energy_j",
            colour="system",
        )
    yield _example(
        "Runs per workload",
        """
        SELECT origin, workload, system, count(*) AS runs, count_if(has_trace) AS traces
        FROM runs
        GROUP BY ALL ORDER BY ALL
        """,
        x="workload",
        y="runs",
        colour="system",
    )


def _of_traces(runs: pd.DataFrame) -> Iterator[Example]:
    has_sweep = _widest(runs, [*_SWEEP, "system"]).itr_us.nunique() > 1
    # With no system traced at several delays, systems are set side by side.
    where = _some_events(runs, [*_SWEEP, "system"] if has_sweep else _SWEEP)
    yield _example(
        "Gap distribution per ITR",
        """
        WITH gaps AS (
          SELECT origin, system, itr_us,
                 t_ns - lag(t_ns) OVER (PARTITION BY run_id, cpu ORDER BY t_ns) AS gap_ns
          FROM events
          WHERE {where}
        ), bins AS (  -- Ten bins to a decade
          SELECT origin, system, itr_us, 10 ^ (round(10 * log10(gap_ns)) / 10) / 1000 AS gap_us,
                 count(*) AS gaps
          FROM gaps WHERE gap_ns > 0 GROUP BY ALL
        )
        SELECT *, 100 * gaps / sum(gaps) OVER (PARTITION BY system, itr_us) AS share_pct
        FROM bins ORDER BY ALL
        """,
        where,
        x="gap_us",
        y="share_pct",
        colour="itr_us" if has_sweep else "system",
        log="x",
    )
    if len(swept := runs.dropna(subset=["rx_bytes", "itr_us"])):
        yield _example(
            "Batch size per ITR",
            """
            SELECT origin, system, itr_us, count(*) AS interrupts,
                   approx_quantile(rx_bytes, 0.99) AS p99_bytes, avg(rx_bytes) AS mean_bytes
            FROM events
            WHERE {where}
              AND itr_us IS NOT NULL AND kind = 'interrupt'
            GROUP BY ALL ORDER BY ALL
            """,
            _some_events(swept, _SWEEP),
            x="itr_us",
            y="mean_bytes",
            colour="system",
        )
    yield _example(
        "Interrupts by core",
        """
        SELECT origin, system, cpu, count(*) AS events, sum(rx_bytes) AS rx_bytes
        FROM events
        WHERE {where}
        GROUP BY ALL ORDER BY ALL
        """,
        _condition(runs.nlargest(1, "trace_span_s"), ["run_id"]),
        x="cpu",
        y="events",
        plot="bars",
    )
    if len(metered := runs.dropna(subset="energy_span_s").nlargest(1, "energy_span_s")):
        step_ms = f"{metered.energy_span_s.iloc[0] * 1000 / 40:.1g}"
        yield _example(
            "Power over time",
            """
            SELECT origin, package, floor(t_ns / 1e6 / STEP) * STEP / 1000 AS time_s,
                   sum(energy_j) / sum(interval_ns) * 1e9 AS power_w
            FROM samples
            WHERE {where} AND package IS NOT NULL
            GROUP BY ALL ORDER BY ALL
            """.replace("STEP", plain(float(step_ms))),
            _condition(metered, ["run_id"]),
            x="time_s",
            y="power_w",
            colour="package",
        )
