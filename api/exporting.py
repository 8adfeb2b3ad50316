"""Figures and tables for a paper, as the pages, `export` and the library all write them."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from jouletrace.api.questions import ExportQuestion
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.paper_table import main_rows, paper_table, telling_columns
from jouletrace.layouts.printing import PRINT_DPI, PX_PER_INCH, Styling, has_cloud
from jouletrace.loaders.figure_files import FORMATS, figure_bytes
from jouletrace.loaders.formats.tables.writing import csv_text
from jouletrace.models.errors import UserError
from jouletrace.models.parsing import nearest_hint

TABLE_FORMATS = ("csv", "tex", "md")


def format_of(path: Path) -> str:
    form = path.suffix.lower().removeprefix(".")
    if form not in (*FORMATS, *TABLE_FORMATS):
        raise UserError(f"{path}: the name must end in .png, .svg, .pdf, .csv, .tex or .md.")
    return form


def styling(question: ExportQuestion, systems: Collection[str] = ()) -> tuple[Styling, list[str]]:
    """Settle the options, with a notice for each display name that is for none of the systems."""
    names, notices = {}, []
    for given in question.name:
        # A system's own name may hold an equals sign.
        known = [system for system in systems if given.startswith(f"{system}=")]
        system = max(known, key=len, default=given.partition("=")[0].strip())
        if systems and system not in systems:
            reason = f"the store has no system {system!r}{nearest_hint(system, systems)}"
            notices.append(f"Ignored name={given}: {reason}.")
        names[system] = " ".join(given.partition(system)[2].partition("=")[2].split())
    switches = question.fronts_only, question.shared_axes, question.panel_labels
    return Styling(names, *switches), notices


def styling_notices(figure: Figure, style: Styling) -> list[str]:
    if style.fronts_only and not has_cloud(figure):
        return ["Fronts only changed nothing: this figure has no points behind a front."]
    return []


def table_text(
    frames: Iterable[pd.DataFrame], form: str, names: Mapping[str, str], brief: Sequence[str] = ()
) -> Iterable[str]:
    """Write a view's rows: all of them as CSV, or those that stand for it as a paper's table."""
    if form == "csv":
        return csv_text(frames)
    from jouletrace.layouts.table_markup import latex, markdown

    table = paper_table(map(main_rows, frames), lambda rows: brief or telling_columns(rows), names)
    return [latex(table) if form == "tex" else markdown(table)]


def image_bytes(printed: Figure, form: str) -> bytes:
    from plotly.io.json import to_json_plotly

    # Through the browser's encoder, so that both draw exactly the same figure.
    return figure_bytes(json.loads(to_json_plotly(printed)), form, PX_PER_INCH, PRINT_DPI)
