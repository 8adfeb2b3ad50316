"""The grid of runs. The server sorts, filters and pages; assets/runs.js shows what it is sent."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import dash_ag_grid

from jouletrace.layouts.links import Parameters, href
from jouletrace.models.column_filters import NUMBER_HELP, TEXT_HELP, is_shown_whole
from jouletrace.models.knobs import KNOB_NAMES, MODE_OF
from jouletrace.models.labels import NOT_MEASURED, number
from jouletrace.models.metrics import metric
from jouletrace.models.runs import EXCLUSION, Run, is_missing

# Heading and least width in pixels. Any other column is a metric, or the user's own.
_LOOKS = {
    "status": ("Status", 76),
    "run_id": ("Run", 70),
    "has_trace": ("Trace", 52),
    "campaign": ("Campaign", 84),
    "workload": ("Workload", 84),
    "load": ("Load", 56),
    "system": ("System", 70),
    "itr_us": ("ITR (µs)", 54),
    "dvfs_ghz": ("DVFS (GHz)", 58),
    "power_cap_w": ("Cap (W)", 52),
    "repeat": ("Repeat", 68),
    "time_s": ("Time (s)", 56),
    "p99_us": ("p99 (µs)", 54),
    "energy_j": ("Energy (J)", 68),
    "notes": ("Reasons", 480),
    "source": ("Source", 250),
    "origin": ("Origin", 84),
    "itr_mode": ("ITR mode", 84),
    "dvfs_mode": ("DVFS mode", 94),
}
_PINNED = ("status", "run_id", "has_trace")
_SETTING = ("campaign", "workload", "load", "system", *KNOB_NAMES)
_RESULTS = ("energy_j", "p99_us", "time_s", "repeat")
_PROVENANCE = ("notes", "source")
USUAL_COLUMNS = (*_PINNED, *_SETTING, *_RESULTS, *_PROVENANCE)


def heading(name: str) -> str:
    return _LOOKS[name][0] if name in _LOOKS else metric(name).title


def _width_px(words: str) -> int:
    """Headings wrap to two lines."""
    longest = max([len(words) // 2 + 2, *map(len, words.split())])
    return max(84, 28 + 7 * min(longest, 30))


def column_order(knobs: Sequence[str], added: Iterable[str], is_about_trust: bool) -> list[str]:
    """What the user asked for goes where a small screen shows it without scrolling."""
    asked = [name for name in added if name not in USUAL_COLUMNS and name not in knobs]
    first = [*_PINNED, *(_PROVENANCE if is_about_trust else ()), *asked]
    return list(dict.fromkeys([*first, *_SETTING, *knobs, *_RESULTS, "source", "notes"]))


def grid() -> Any:
    options = {
        "rowHeight": 27,
        "headerHeight": 40,
        "floatingFiltersHeight": 32,
        "animateRows": False,
        "enableCellTextSelection": True,
        "ensureDomOrder": True,
        "enableBrowserTooltips": True,
        "suppressMovableColumns": True,
        "suppressScrollOnNewData": True,
        "rowSelection": {"mode": "multiRow", "selectAll": "all"},
        "selectionColumnDef": {"pinned": "left", "width": 34, "resizable": False},
        "localeText": {"noRowsToShow": "No run matches these filters."},
    }
    return dash_ag_grid.AgGrid(id="runs-grid", dashGridOptions=options, style={"height": None})


def cell_text(run: Run, name: str, digits: int = 4) -> str:
    value = run[name]
    if name == "has_trace":
        return "timeline" if value else ""
    if name == "status" and not is_missing(run.get(EXCLUSION)):
        return "excluded"
    if is_missing(value):
        mode = run[MODE_OF[name]] if name in MODE_OF else None
        return "" if name == "notes" else NOT_MEASURED if is_missing(mode) else str(mode)
    if isinstance(value, str):
        return value
    return f"{value:,.12g}" if is_shown_whole(name) else number(value, digits)


def grid_facts(
    runs: Sequence[Run],
    is_numeric: Mapping[str, bool],
    sort: Sequence[tuple[str, bool]],
    typed: Mapping[str, str],
    refused: Mapping[str, str],
    parameters: Parameters,
    carried: Parameters,
) -> dict[str, Any]:
    """`is_numeric` has the columns in order; `sort` has names, and whether each descends.

    A `refused` filter stays in its box, where it can be corrected or cleared.
    """
    places = {name: at for at, (name, _) in enumerate(sort)}

    def column(name: str) -> dict[str, Any]:
        return {
            "name": name,
            "heading": heading(name),
            "width_px": _LOOKS[name][1] if name in _LOOKS else _width_px(heading(name)),
            "is_numeric": is_numeric[name],
            "is_pinned": name in _PINNED,
            "help": f"Filter {name} by {NUMBER_HELP if is_numeric[name] else TEXT_HELP}",
            "sort": ("desc" if sort[places[name]][1] else "asc") if name in places else None,
            "sort_place": places.get(name),
            "filter": typed.get(name, refused.get(name, "")),
            "is_refused": name in refused and name not in typed,
        }

    def row(run: Run) -> dict[str, Any]:
        links = {"run_id": href("runs", parameters, run=run["run_id"], report=())}
        if run["has_trace"]:
            links["has_trace"] = href("timeline", carried, run=run["run_id"])
        return {
            "id": run["run_id"],
            "shell_word": shlex.quote(run["run_id"]),
            "cells": [cell_text(run, name) for name in is_numeric],
            "links": links,
            "reasons": run["notes"],
        }

    return {"columns": [column(name) for name in is_numeric], "rows": [row(run) for run in runs]}
