"""Several views as one HTML file that needs no server and no network."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd
from dash import html
from dash.development.base_component import Component
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from jouletrace.layouts.components import note
from jouletrace.layouts.figures import Figure
from jouletrace.models.labels import NOT_MEASURED, count, number
from jouletrace.models.runs import is_missing

# The browser itself then refuses anything that would leave the file.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)
_STYLE = """
article { max-width: 1080px; margin: 0 auto; padding: 24px 16px; }
article > h1 { margin: 0; font-size: 24px; }
article > section { margin-top: 20px; padding: 16px 20px; }
section > h2 { margin: 0 0 8px; font-size: 18px; overflow-wrap: anywhere; }
section > :is(.notice, .plot, .table) { margin-top: 10px; }
.table { max-height: 420px; overflow: auto; }
th { position: sticky; top: 0; background: #fff; }
td { white-space: nowrap; }
@media print { .table { max-height: none; } .plot { break-inside: avoid; } }
"""
_DRAW = """
for (const plot of document.querySelectorAll(".plot")) {
  const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
  Plotly.newPlot(plot, data, layout, { displaylogo: false, responsive: true, showTips: false });
}
"""
_KEPT_ATTRIBUTES = {"className": "class", "title": "title"}


@dataclass(frozen=True)
class Section:
    caption: str
    # The view's path and query, without the host that it was copied from.
    address: str
    answer: Any
    notices: Sequence[str]
    is_simulated: bool
    figure: Figure | None
    # The first of the view's rows, and how many it has in all.
    rows: pd.DataFrame
    row_count: int


def _markup(node: Any) -> str:
    """Write a page's components as HTML. Links and buttons need a server, so only words stay."""
    if isinstance(node, list | tuple):
        return "".join(map(_markup, node))
    if not isinstance(node, Component):
        return "" if node is None else escape(str(node))
    described = node.to_plotly_json()
    props, tag = described["props"], described["type"].lower()
    if tag == "button" or "button" in props.get("className", "").split():
        return ""
    if tag == "a" or described["namespace"] != "dash_html_components":
        return _markup(props.get("children"))
    kept = {name: props[key] for key, name in _KEPT_ATTRIBUTES.items() if props.get(key)}
    if style := props.get("style"):
        kept["style"] = ";".join(f"{name}:{value}" for name, value in style.items())
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in kept.items())
    return f"<{tag}{attributes}>{_markup(props.get('children'))}</{tag}>"


def _cell(value: Any) -> str:
    if value is pd.NA or is_missing(value):
        return NOT_MEASURED
    if isinstance(value, float):
        return (
            f"{value:,.0f}"
            if value.is_integer()
            else re.sub(r"(\.\d*[1-9])0+$", r"\1", number(value, 6))
        )
    return str(value)


def _table(section: Section) -> str:
    """Written as text, since a component for each of some 50,000 cells would take seconds."""
    rows = section.rows.dropna(axis="columns", how="all")
    if rows.empty:
        return ""
    classes = [' class="number"' if kind.kind in "iuf" else "" for kind in rows.dtypes]

    def line(tag: str, values: Iterable[Any]) -> str:
        cells = zip(classes, map(_cell, values), strict=True)
        return "<tr>" + "".join(f"<{tag}{c}>{escape(text)}</{tag}>" for c, text in cells) + "</tr>"

    body = "\n".join(line("td", row) for row in rows.itertuples(index=False))
    words = count(section.row_count, "row")
    if len(rows) < section.row_count:
        words = f"The first {len(rows):,} of {words}. --rows sets how many a report holds."
    table = f"<table><thead>{line('th', rows.columns)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="table">{table}</div>{_markup(note(words))}'


def _section(section: Section) -> str:
    notices = [html.P(words, className="notice") for words in section.notices]
    if section.is_simulated:
        notices.insert(0, html.P(html.Strong("Simulated data."), className="notice simulated"))
    above = [html.H2(section.caption), html.Div(section.answer, className="headline"), *notices]
    below = _table(section) + _markup(note(["In the dashboard: ", html.Code(section.address)]))
    plot = ""
    if section.figure:
        # No text in the figure can then end the script element.
        drawn = json.dumps(json.loads(to_json_plotly(section.figure))).replace("<", "\\u003c")
        plot = f'<div class="plot"></div><script type="application/json">{drawn}</script>'
    return f'<section class="card">{_markup(above)}{plot}{below}</section>\n'


def report_html(title: str, about: str, sections: Sequence[Section], stylesheets: str) -> str:
    has_figure = any(section.figure for section in sections)
    scripts = f"<script>{get_plotlyjs()}</script>\n<script>{_DRAW}</script>" if has_figure else ""
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{re.sub(r"url[(].*?[)]", "none", stylesheets)}{_STYLE}</style>
</head>
<body>
<article>{_markup([html.H1(title), note(about)])}
{"".join(map(_section, sections))}</article>
{scripts}
</body>
</html>
"""
