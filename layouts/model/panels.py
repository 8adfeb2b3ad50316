"""What the model page's figures share: a panel for time beside one for energy."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from jouletrace.layouts import figures
from jouletrace.layouts.figures import Figure, Trace, suffix, text
from jouletrace.layouts.theme import MUTED
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.labels import plain, swept_label
from jouletrace.models.metrics import Metric, metric

Axis = dict[str, Any]

# assets/model.js makes a clicked point the what-if setting.
CLICKABLE = {"script": "model"}
# A saturated queue's p99 would otherwise press the other settings flat.
_LOG_ABOVE_RATIO = 12


def results(scenario: Scenario) -> tuple[Metric, Metric]:
    return metric(scenario.sweep.performance), metric("energy_j")


def result_axis(title: str, values: pd.Series) -> Axis:
    is_log = bool(values.max() > _LOG_ABOVE_RATIO * values.min())
    scale = figures.log_scale() if is_log else {}
    return figures.axis(title, range=figures.padded_range(values, is_log), **scale)


def setting_keys(rows: pd.DataFrame) -> list[list[str]]:
    """Per row, the texts of at_itr_us and at_dvfs_ghz."""
    pairs = zip(rows.itr_us, rows.dvfs_ghz, strict=True)
    return [["" if pd.isna(itr_us) else plain(itr_us), plain(ghz)] for itr_us, ghz in pairs]


def clickable(rows: pd.DataFrame, template: str) -> Trace:
    return {
        "customdata": setting_keys(rows),
        "text": [
            swept_label({"itr_us": itr_us, "dvfs_ghz": ghz})
            for itr_us, ghz in zip(rows.itr_us, rows.dvfs_ghz, strict=True)
        ],
        "hovertemplate": f"<b>%{{text}}</b><br>{template}<extra></extra>",
    }


def side_by_side(
    title: str,
    traces: list[Trace],
    axes: Sequence[tuple[Axis, Axis]],
    height_px: int,
    names: Sequence[str] = (),
    **layout: Any,
) -> Figure:
    """The title goes into the figure, so that a saved one says which sweep it shows."""
    for at, (x, y) in enumerate(axes):
        layout |= {f"xaxis{suffix(at)}": x, f"yaxis{suffix(at)}": y}
    caption = f"<span style='font-size:11px;color:{MUTED}'>{text(title)}</span>"
    headings = [figures.panel_title(at, f"<b>{text(name)}</b>") for at, name in enumerate(names)]
    above_px = 18 if names else 0
    layout["annotations"] = [figures.panel_title(0, caption) | {"yshift": above_px}, *headings]
    layout["margin"] = {"l": 56, "r": 16, "t": 26 + above_px, "b": 44}
    grid = figures.panel_grid(len(axes), 2) | {"xgap": 0.16}
    return figures.figure(traces, height_px, grid=grid, **layout)
