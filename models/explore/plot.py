"""What every kind of plot is: panels of placed points, the runs behind them, and their table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.models.arrays import Array
from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import Scale, field, levels, noun
from jouletrace.models.explore.scope import Scope, is_over_sla
from jouletrace.models.filters import NOT_SET
from jouletrace.models.labels import count, listed
from jouletrace.models.repeats import is_suspect
from jouletrace.models.runs import setting_fields
from jouletrace.models.workloads import Workload

_ABOUT = ("run_id", "repeats", "sla_violations", "within_sla", "status", "origin", "can_win")


@dataclass(frozen=True)
class Panel:
    title: str
    points: pd.DataFrame
    x: Scale
    y: Scale
    # Where each point is drawn.
    xs: Array
    ys: Array


@dataclass(frozen=True)
class Plot:
    scope: Scope
    panels: list[Panel]
    # The columns of the points that the picture shows, beside their settings.
    shown: list[str]

    @property
    def points(self) -> pd.DataFrame:
        return pd.concat([panel.points for panel in self.panels], ignore_index=True)

    def runs_of(self, points: pd.DataFrame) -> pd.DataFrame:
        """A ratio's runs are those of both systems."""
        numbers = points.filter(["setting", "versus_setting"]).to_numpy().ravel()
        return self.scope.runs[self.scope.runs.setting.isin(numbers)]


def placed(title: str, points: pd.DataFrame, x: Scale, y: Scale) -> Panel:
    return Panel(title, points, x, y, x.place(points), y.place(points))


def placeable(scope: Scope, points: pd.DataFrame, *scales: Scale) -> tuple[Scope, pd.DataFrame]:
    """Leave out the points that one of the scales cannot place, and say so."""
    for scale in scales:
        is_lost = np.isnan(scale.place(points))
        what = ("positive " if scale.is_log else "") + noun(scale.name)
        if is_lost.all():
            raise UserError(f"No point here has a value for {what}. Choose another axis or filter.")
        if is_lost.any():
            remark = f"{count(is_lost.sum(), 'point')} left out for lack of {what}"
            scope, points = scope.noting(remark), points[~is_lost]
    return scope, points


def facets(
    points: pd.DataFrame, names: Sequence[str | None], workload: Workload
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The points of each combination of these fields' values, with a title."""
    found = {name: levels(points, name, workload) for name in names if name}
    keys = [np.zeros(len(points)), *(codes for codes, _ in found.values())]
    for (_, *codes), own in points.groupby(keys):
        words = [_title(name, found[name][1][c]) for name, c in zip(found, codes, strict=True)]
        yield " · ".join(filter(None, words)), own


def _title(name: str, label: str) -> str:
    if name == "load":
        return "" if label == NOT_SET else label
    return label if name == "system" else f"{field(name).label}: {label}"


def table(plot: Plot) -> pd.DataFrame:
    """Give a row per mark of the picture, panel by panel."""
    points = plot.points
    points["within_sla"] = plot.scope.goal.known_within_sla(points)
    shown = [f"{name}{end}" for name in plot.shown for end in ("", "_sd", "_runs")]
    names = dict.fromkeys([*setting_fields(points.columns), *shown, *_ABOUT])
    rows = points[[name for name in names if name in points]]
    titles = [panel.title for panel in plot.panels for _ in range(len(panel.points))]
    return pd.concat([pd.Series(titles, name="panel_title"), rows], axis=1)


def remarks(plot: Plot) -> list[str]:
    """Say what the plot includes, leaves out or has changed."""
    points = plot.points.drop_duplicates("setting")
    runs = plot.runs_of(points)
    found = [count(len(runs), "run")]
    if "repeats" in points:
        found[0] += f" in {count(len(points), 'point')}"
    bounded = listed([field(bound.metric).short_noun for bound in plot.scope.goal.bounds], "or")
    for is_counted, what in (
        (is_over_sla(points), "over the SLA"),
        (points.sla_untested, f"with no {bounded} to test"),
        (~points.served_load, "with under 95% of the load served"),
    ):
        if is_counted.any():
            found.append(f"{is_counted.sum():,} {what}")
    if suspects := is_suspect(runs).sum():
        found.append(count(suspects, "suspect run"))
    return [*found, *plot.scope.remarks]
