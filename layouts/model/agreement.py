"""How well the fit meets the measurements: side by side, and as residuals over ITR × DVFS."""

import pandas as pd

from jouletrace.layouts.figures import Figure, Trace, axis, numbers, on_panel
from jouletrace.layouts.knob_grid import CELLS, KnobGrid
from jouletrace.layouts.model import panels
from jouletrace.layouts.theme import DIVERGING, MUTED, RULE, translucent
from jouletrace.models.fit.scenario import Scenario
from jouletrace.models.labels import KNOB_TITLES, swept_label

# Settings drawn at random lie on no grid, and would leave a heat map nearly empty.
_MOST_CELLS = 4000


def agreement_figure(scenario: Scenario, colour: str) -> Figure:
    rows, traces, axes = scenario.measured, [], []
    for at, result in enumerate(panels.results(scenario)):
        measured, predicted = rows[f"{result.name}_measured"], rows[result.name]
        both = pd.concat([measured, predicted])
        ends = [both.min(), both.max()]
        equal: Trace = {"x": ends, "y": ends, "mode": "lines", "hoverinfo": "skip"}
        equal["line"] = {"color": MUTED, "width": 1, "dash": "dot"}
        words = f"measured %{{x:,.4~r}} {result.unit}, predicted %{{y:,.4~r}} {result.unit}"
        dots = {"x": numbers(measured), "y": numbers(predicted), "mode": "markers"}
        marker = {"marker": {"color": translucent(colour, 0.65), "size": 7}}
        traces += [t | on_panel(at) for t in (equal, dots | marker | panels.clickable(rows, words))]
        x, y = (panels.result_axis(f"{result.title}, {s}", both) for s in ("measured", "predicted"))
        axes.append((x, y))
    return panels.side_by_side(
        scenario.title, traces, axes, 340, showlegend=False, meta=panels.CLICKABLE
    )


def _cells(rows: pd.DataFrame, residuals_pct: pd.Series) -> Trace:
    grid = KnobGrid(rows)
    return CELLS | {
        "z": numbers(grid.shades(residuals_pct)),
        "coloraxis": "coloraxis",
        "customdata": grid.labels(panels.setting_keys(rows)),
        "text": grid.labels(list(map(swept_label, rows.to_dict("records")))),
        "hovertemplate": "<b>%{text}</b><br>%{z:+.1f}%<extra></extra>",
    }


def _dots(rows: pd.DataFrame, residuals_pct: pd.Series) -> Trace:
    marker = {"color": numbers(residuals_pct), "coloraxis": "coloraxis", "size": 9}
    return {
        "x": numbers(rows.itr_us),
        "y": numbers(rows.dvfs_ghz),
        "mode": "markers",
        "marker": marker | {"line": {"color": RULE, "width": 1}},
        **panels.clickable(rows, "%{marker.color:+.1f}%"),
    }


def residuals_figure(scenario: Scenario) -> Figure:
    rows, results = scenario.measured, panels.results(scenario)
    residuals_pct = [rows[f"{result.name}_residual_pct"] for result in results]
    is_grid = rows.itr_us.nunique() * rows.dvfs_ghz.nunique() <= _MOST_CELLS
    draw = _cells if is_grid else _dots
    x, y = (
        KnobGrid(rows).axis(knob) if is_grid else axis(title) for knob, title in KNOB_TITLES.items()
    )
    # One outlier must not bleach the rest.
    reach_pct = max(float(pd.concat(residuals_pct).abs().quantile(0.97)), 1)
    bar: Trace = {"title": {"text": "Residual (%)", "side": "right", "font": {"size": 12}}}
    bar |= {"thickness": 10, "outlinewidth": 0, "tickfont": {"size": 11, "color": MUTED}}
    return panels.side_by_side(
        scenario.title,
        [draw(rows, values) | on_panel(at) for at, values in enumerate(residuals_pct)],
        [(x, y)] * len(results),
        360,
        coloraxis={"colorscale": DIVERGING, "cmin": -reach_pct, "cmax": reach_pct, "colorbar": bar},
        names=[result.label for result in results],
        showlegend=False,
        meta=panels.CLICKABLE,
    )
