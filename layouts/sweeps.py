"""The strip above every page that follows a sweep."""

from collections.abc import Sequence
from typing import Any

from dash import html

_MOST_LOADS = 3


def sweep_strip(
    state: str, words: tuple[str, str], done: int, trials: int, best: Sequence[str], address: str
) -> html.Div:
    """`best` has a sentence for each load, and `address` leads to the sweep's fronts."""
    pieces = words[1].split("`")
    rest = [html.Code(piece) if at % 2 else piece for at, piece in enumerate(pieces)]
    line: list[Any] = [
        html.Progress(value=str(done), max=str(trials), title="Trials done"),
        html.Span([html.Strong(words[0]), *rest]),
    ]
    if best:
        line.append(html.A("Open its fronts", href=address))
    lines = [html.P(["Best so far: ", sentence]) for sentence in best[:_MOST_LOADS]]
    if best[_MOST_LOADS:]:
        lines.append(html.P(f"Its fronts have {len(best) - _MOST_LOADS} more."))
    shown = lines if state == "running" else []
    return html.Div([html.Div(line), *shown], className=f"sweep {state}")
