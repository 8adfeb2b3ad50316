"""Turn an answer's rows into the small table that a paper would print.

Headings are words with units, digits are rounded, and what every row shares moves to the caption.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jouletrace.layouts.display_names import renamed
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import FIXED, MODE_OF, is_knob, knob
from jouletrace.models.labels import NOT_MEASURED, number, percent, with_minus
from jouletrace.models.metrics import CATALOGUE, CPU_COUNTERS, metric
from jouletrace.models.runs import UNSPECIFIED

MOST_ROWS = 1000
SIMULATED_DATA = "Simulated data"

_HEADINGS = {
    "run_id": "Run",
    "cpu": "Core",
    "repeats": "Runs",
    "cost_vs_baseline_pct": "Against baseline (%)",
    "random_excess_pct": "Random search (%)",
    "can_win": "Can win",
    "itr_mode": "ITR",
    "rx_bytes_max": "Most received at once (B)",
    "gap_max_us": "Longest gap (µs)",
    "y": "Value",
    "y_metric": "Metric",
    "kwh_per_year": "Energy (kWh/year)",
    "money_per_year": "Cost a year",
    "co2_kg_per_year": "CO₂ (kg/year)",
    "hours": "Hours a day",
    "low_pct": "From (%)",
    "high_pct": "To (%)",
    "t_s": "Time (s)",
}
# Columns that say which runs a row is about. One that never changes belongs in the caption.
_LABELS = ("campaign", "workload", "load", "system", "model", "metric", "run_id", "y_metric")
# Left out where they say nothing but this.
_UNREMARKABLE = {
    "status": "ok",
    "itr_mode": FIXED,
    "dvfs_mode": FIXED,
    "can_win": True,
    "served_load": True,
    "baseline_within_sla": True,
}
# Left out of rows that come with no choice of columns.
_BOOKKEEPING = (
    *("panel_title", "line_kind", "sla_violations", "within_sla", "is_best", "identified"),
    *("time_metric", "energy_metric", "cost_metric", "example_run_id", "has_trace"),
)
# Values that were chosen, or that tell rows apart, keep every digit.
_EXACT = ("load", "t_s", "start_s", "end_s", "started_unix_s", "sla_us")
# Where one of these varies, a column holds different quantities, and each has its own digits.
_KINDS = ("metric", "y_metric", "parameter")
_SPREAD = "_sd"


@dataclass(frozen=True)
class Column:
    label: str
    unit: str
    cells: list[str]
    is_numeric: bool

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


@dataclass(frozen=True)
class PaperTable:
    columns: list[Column]
    caption: str
    is_cut: bool


def for_paper(
    rows: pd.DataFrame,
    columns: Sequence[str],
    caption: Sequence[str] = (),
    main: tuple[str, str] | None = None,
) -> pd.DataFrame:
    """Note on an answer's rows how a paper's table shows them, and return the same rows.

    With no `columns`, all are shown. `caption` holds phrases such as the SLA. `main` names a column
    that is true for the few rows which stand for the whole view, and says in words which those are.
    """
    rows.attrs["paper"] = {"columns": list(columns), "caption": list(caption), "main": main}
    return rows


def sla_caption(goals: Iterable[tuple[str, Goal]]) -> list[str]:
    """Name the SLA of each workload, or just once if they all have the same."""
    phrases = {workload: tuple(goal.sla_phrases) for workload, goal in goals}
    if len(set(phrases.values())) == 1:
        return list(next(iter(phrases.values())))
    return [f"{words} ({workload})" for workload, own in phrases.items() for words in own]


def main_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows that stand for a whole view, or all of them if none does."""
    noted = rows.attrs.get("paper", {})
    column, words = noted.get("main") or ("", "")
    if not (column and rows[column].any()):
        return rows
    return for_paper(rows[rows[column]], noted["columns"], [words, *noted["caption"]])


def telling_columns(rows: pd.DataFrame) -> list[str]:
    """Choose columns for rows that name none: all but the counts and flags behind them."""
    return [
        name
        for name in rows
        if name not in _BOOKKEEPING and name.removesuffix("_runs") not in set(rows) - {name}
    ]


def paper_table(
    frames: Iterable[pd.DataFrame],
    brief: Callable[[pd.DataFrame], Sequence[str]],
    names: Mapping[str, str] | None = None,
) -> PaperTable:
    """Make the table of the first rows.

    `brief` chooses columns for rows that name none. If it gives none, as for SQL, all are shown.
    """
    rows = _first_rows(frames)
    noted = rows.attrs.get("paper", {})
    is_cut, rows = len(rows) > MOST_ROWS, rows.head(MOST_ROWS)
    rows = rows.replace({name: dict(names or {}) for name in ("system", "baseline")})
    phrases = [renamed(phrase, names or {}) for phrase in noted.get("caption", ())]
    shown = list(rows)
    if chosen := noted["columns"] if noted else brief(rows):
        shown, shared = _distinguishing(rows, chosen)
        phrases = [*shared, *phrases]
    if "origin" in rows and (rows.origin == "simulated").any():
        phrases = list(dict.fromkeys([SIMULATED_DATA, *phrases]))
    columns = [_column(rows, name, bool(chosen)) for name in shown]
    if any("±" in cell for column in columns if column.is_numeric for cell in column.cells):
        phrases.append("Means ± the standard deviation of the repeats")
    if is_cut:
        phrases.append(f"Only the first {MOST_ROWS:,} rows are listed")
    return PaperTable(columns, " ".join(f"{phrase}." for phrase in phrases), is_cut)


def _first_rows(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stop reading once there are too many, since a window may hold millions of events."""
    taken: list[pd.DataFrame] = []
    for frame in frames:
        taken.append(frame.head(MOST_ROWS + 1))
        if sum(map(len, taken)) > MOST_ROWS:
            break
    filled = [frame for frame in taken if len(frame)] or taken[:1] or [pd.DataFrame()]
    return pd.concat(filled, ignore_index=True).infer_objects()


def _distinguishing(rows: pd.DataFrame, chosen: Sequence[str]) -> tuple[list[str], list[str]]:
    """Divide columns into those to show, and phrases for those that are the same in every row."""
    knob_of = {mode: name for name, mode in MODE_OF.items() if name in rows}
    wanted = [name for name in dict.fromkeys(knob_of.get(n, n) for n in chosen) if name in rows]
    if rows.empty:
        return wanted, []
    shown, shared = [], []
    for name in wanted:
        column = _column(rows, name, True)
        first, is_constant = column.cells[0], len(set(column.cells)) == 1
        if name.endswith(_SPREAD) and name.removesuffix(_SPREAD) in wanted:
            continue
        if is_constant and (first in (NOT_MEASURED, UNSPECIFIED) or name == "origin"):
            continue
        if name in _UNREMARKABLE and (rows[name].dropna() == _UNREMARKABLE[name]).all():
            continue
        # One row is the answer itself, and its knobs are what the reader came for.
        if is_constant and (name in _LABELS or (is_knob(name) and len(rows) > 1)):
            unit = column.unit if rows[name].notna().all() else ""
            shared.append(f"{column.label}: {first} {unit}".rstrip())
        else:
            shown.append(name)
    return (shown, shared) if shown else (wanted, [])


def _heading(name: str) -> tuple[str, str]:
    if is_knob(name):
        return knob(name).short_label, knob(name).unit
    if name in _HEADINGS:
        label, _, unit = _HEADINGS[name].removesuffix(")").partition(" (")
        return label, unit
    entry = metric(name)
    if name in CATALOGUE:
        return entry.label.removesuffix(" latency") if name[0] == "p" else entry.label, entry.unit
    label, unit = (name[:-4], "%") if name.endswith("_pct") else (entry.label, entry.unit)
    words = ["SLA" if word == "sla" else word for word in label.split("_")]
    label = " ".join(words).strip() or name
    is_percentile = label[0] == "p" and label[1:2].isdigit()
    return label if is_percentile else label[0].upper() + label[1:], unit


def _column(rows: pd.DataFrame, name: str, joins: bool) -> Column:
    """With `joins`, a cell takes in its knob's mode or its mean's spread."""
    values, (label, unit) = rows[name], _heading(str(name))
    unit = _load_unit(rows) if name == "load" else unit
    if name in ("metric", "y_metric") and joins:
        values = values.map(lambda each: metric(each).title, na_action="ignore")
    if values.dtype.kind not in "iuf":
        column = Column(label, unit, [_words(value) for value in values], False)
    else:
        scale = 1.0
        if name in CPU_COUNTERS and values.median() >= 1e9:
            scale, unit = 1e9, "billions"
        spreads = rows.get(name + _SPREAD) if joins else None
        is_mixed = any(rows[kind].nunique() > 1 for kind in _KINDS if kind in rows)
        column = Column(label, unit, _numbers(name, values, spreads, scale, is_mixed), True)
    if joins and MODE_OF.get(name) in rows:
        for at, mode in enumerate(rows[MODE_OF[name]]):
            if pd.notna(mode) and mode != FIXED:
                column.cells[at] = mode
    return column


def _load_unit(rows: pd.DataFrame) -> str:
    """NetPIPE's load is a message size. Another is known to be a rate if runs achieved it."""
    workloads = set(rows.get("workload", ()))
    if "netpipe" in workloads:
        return "B" if len(workloads) == 1 else ""
    is_known = "achieved_rps" in rows and rows.load.dtype.kind in "iuf"
    return (
        "requests/s"
        if is_known and (rows.achieved_rps / rows.load).between(0.95, 1.05).any()
        else ""
    )


def _words(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return NOT_MEASURED
    return " ".join(str(value).split())


def _decimals(values: pd.Series) -> int | None:
    """Give the largest value four digits and the smallest two, unless they lie too far apart."""
    sizes = values[np.isfinite(values) & (values != 0)].abs()
    if (sizes % 1 == 0).all():
        return 0
    most, least = (math.floor(math.log10(size)) for size in (sizes.max(), sizes.min()))
    return None if most - least > 3 or least < -6 else max(0, 3 - most, 1 - least)


def _numbers(
    name: str, values: pd.Series, spreads: pd.Series | None, scale: float, is_mixed: bool
) -> list[str]:
    if values.dtype.kind in "iu" and scale == 1:
        return [NOT_MEASURED if pd.isna(v) else with_minus(f"{v:,}") for v in values.tolist()]
    values = values.astype(float) / scale
    decimals = None if is_mixed else _decimals(values)

    def digits(value: float) -> str:
        if not math.isfinite(value):
            return NOT_MEASURED
        if is_knob(name) or name in _EXACT:
            return with_minus(f"{value:,.15g}")
        if name.endswith("_pct"):
            places = 2 if 0 < abs(value) < 0.1 else 1
            is_change = value and any(w in name for w in ("change", "_vs_", "low_", "high_"))
            signed = percent(value, places).removesuffix("%")
            return signed if is_change else signed.removeprefix("+")
        return with_minus(number(value) if decimals is None else f"{value:,.{decimals}f}")

    cells = list(map(digits, values))
    for at, spread in enumerate(() if spreads is None else spreads.astype(float) / scale):
        if spread > 0:
            cells[at] += f" ± {number(spread, 2) if decimals is None else digits(spread)}"
    return cells
