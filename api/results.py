"""An answer as a notebook gets it."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from jouletrace.api import exporting
from jouletrace.api.questions import ExportQuestion
from jouletrace.layouts.figures import Figure, with_arrays
from jouletrace.layouts.links import href
from jouletrace.layouts.printing import for_print, labelled_simulated
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.writing import write_whole
from jouletrace.models.labels import NOT_MEASURED, number

if TYPE_CHECKING:
    import plotly.graph_objects as go

_TABLE_STYLE = {"max_rows": 16, "na_rep": NOT_MEASURED, "float_format": number}
SIMULATED = "simulated data"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a page would show, and what the command would print."""

    # The sentence at the top of the page.
    answer: str
    # Cautions, and what the answer includes or leaves out.
    remarks: list[str]
    # With the columns of `--format csv`.
    rows: pd.DataFrame
    # The same view in the dashboard, with every default pinned.
    link: str
    _draw: Callable[[], Figure]
    # The columns that a command's table shows.
    _brief: Sequence[str] = ()
    # The rows to display, where the first few would not be the ones that matter.
    _preview: pd.DataFrame | None = None

    def figure(self, **options: object) -> "go.Figure":
        """Draw the page's main plot. With any of `export`'s options, it is laid out for paper."""
        import plotly.graph_objects as go

        drawn = self._printed(ExportQuestion.parse(options)) if options else self._draw()
        drawn = with_arrays(drawn)
        if SIMULATED in self.remarks and not options:
            drawn["layout"] |= labelled_simulated(drawn["layout"])
        return go.Figure(drawn, layout_template="none")

    def export(self, path: str | os.PathLike[str], **options: object) -> None:
        """Save the figure or the table, as the `export` command does. The name picks the format."""
        form, question = exporting.format_of(Path(path)), ExportQuestion.parse(options)
        if form in exporting.TABLE_FORMATS:
            names = exporting.styling(question)[0].names
            pieces = list(
                map(str.encode, exporting.table_text([self.rows], form, names, self._brief))
            )
        else:
            pieces = [exporting.image_bytes(self._printed(question), form)]
        write_whole(Path(path), pieces)

    def _printed(self, question: ExportQuestion) -> Figure:
        style, drawn = exporting.styling(question)[0], self._draw()
        for notice in exporting.styling_notices(drawn, style):
            warnings.warn(notice, stacklevel=3)
        return for_print(drawn, question.size, SIMULATED in self.remarks, style)

    def _shown(self) -> pd.DataFrame:
        rows = self.rows if self._preview is None else self._preview
        names = [name for name in self._brief if name in rows] or list(rows)
        return rows[list(dict.fromkeys(names))].dropna(axis=1, how="all")

    def __repr__(self) -> str:
        table = self._shown().to_string(index=False, **_TABLE_STYLE)
        return "\n".join([self.answer, " · ".join(self.remarks), table, self.link])

    def _repr_html_(self) -> str:
        table = self._shown().to_html(index=False, border=0, **_TABLE_STYLE)
        return (
            f"<p><strong>{escape(self.answer)}</strong></p>"
            f"<p>{escape(' · '.join(self.remarks))}</p>{table}"
            f'<p><a href="{escape(self.link)}">Open in the dashboard</a></p>'
        )


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join workloads' rows. A column that only some have follows the one that it follows there."""
    if len(tables) == 1:
        return tables[0]
    order: list[str] = []
    for table in tables:
        place = 0
        for name in table.columns:
            if name not in order:
                order.insert(place, name)
            place = order.index(name) + 1
    return pd.concat(tables, ignore_index=True)[order]


def marked(rows: pd.DataFrame, is_simulated: bool) -> pd.DataFrame:
    """Label rows that sum up simulated runs, and so have no `origin` of their own."""
    return rows.assign(origin="simulated") if is_simulated else rows


def dashboard_link(settings: Settings, path: str, parameters: Mapping[str, Sequence[str]]) -> str:
    """Give a view's address on the server that these settings would start."""
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    host = f"[{host}]" if ":" in host else host
    page = [*filter(None, settings.prefix.split("/")), href(path, parameters).removeprefix("./")]
    return f"http://{host}:{settings.port}/{'/'.join(page)}"
