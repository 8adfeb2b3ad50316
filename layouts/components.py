"""The pieces that pages are made of."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from dash import dcc, html

from jouletrace.layouts.static import as_one_component

# Which of a page's requests fills a slot or graph. Each follows the one before, but the last two
# are made together.
Stage = Literal["first", "late", "last", "checks"]

_GRAPH_CONFIG: Any = {"displayModeBar": False, "doubleClick": False, "showTips": False}
_NO_FIGURE = {"data": [], "layout": {"xaxis": {"visible": False}, "yaxis": {"visible": False}}}


def slot(name: str, class_name: str = "", stage: Stage = "first") -> html.Div:
    """Filled from View.parts."""
    return html.Div(id={"slot": name, "stage": stage}, className=f"slot {class_name}")


def action(label: str, name: str, title: str = "", **data: str) -> html.Button:
    """A button that a script in assets/ answers."""
    attributes: dict[str, Any] = {f"data-{key}": value for key, value in data.items()}
    attributes["data-action"] = name
    return html.Button(label, title=title, className="button", **attributes)


def graph(
    name: str,
    title: Any = "",
    class_name: str = "",
    stage: Stage = "first",
    tools: bool = True,
    below: Any = None,
    is_painted: bool = False,
) -> html.Div:
    """A card filled from View.figures, and hidden while the view has no such figure.

    One that `is_painted` is drawn by assets/painter.js, which knows only the timeline's figures.
    """
    buttons = [
        action("Reset zoom", "unzoom", figure=name),
        action("PNG", "image", "Save at 600 dpi", figure=name, format="png"),
        action("SVG", "image", "Save as vectors", figure=name, format="svg"),
    ]
    saving = as_one_component(html.Div(buttons, className="tools"))
    heading = html.Header([html.H3(as_one_component(title)), saving])
    plot_id = {"graph": name, "stage": stage}
    plot: Any
    if is_painted:
        props = {"id": plot_id, "figure": {"data": [], "layout": {}}}
        plot = {"namespace": "jouletrace", "type": "Painted", "props": props}
    else:
        style = {"height": "var(--plot-height)"}
        plot = dcc.Graph(
            id=plot_id, figure=_NO_FIGURE, config=_GRAPH_CONFIG, responsive=True, style=style
        )
    attributes: dict[str, Any] = {"data-figure": name}
    return html.Div(
        [heading, plot, below] if tools else [plot],
        id={"frame": name, "stage": stage},
        className=f"card figure {class_name}",
        style={"display": "none"},
        **attributes,
    )


def card(title: Any, *children: Any, class_name: str = "") -> html.Section:
    return html.Section([html.Header(html.H3(title)), *children], className=f"card {class_name}")


def drawer(title: str, closed: str, *children: Any, class_name: str = "") -> html.Aside:
    """`closed` is the address of the same view without it."""
    header = html.Header([html.H3(title), html.A("Close", href=closed, className="button close")])
    return html.Aside([header, *children], className=f"drawer {class_name}".rstrip(), tabIndex=-1)


def link_button(label: str, address: str | None) -> html.A | html.Span:
    """Without an address it is faint, and does nothing."""
    if address is None:
        return html.Span(label, className="button off")
    return html.A(label, href=address, className="button")


def page_steps(page: int, pages: int, address: Callable[[int], str]) -> list[Any]:
    steps = {"First": 1, "‹ Previous": page - 1, "Next ›": page + 1, "Last": pages}
    return [
        link_button(label, address(to) if to != page and 1 <= to <= pages else None)
        for label, to in steps.items()
    ]


def stressed(pieces: Sequence[str]) -> list[Any]:
    """Every second piece is."""
    return [html.Strong(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def headline(pieces: Sequence[str], remarks: Iterable[str] = ()) -> list[Any]:
    """Give the page's answer, and a line of remarks. One that starts with "Caution" stands out."""
    marked = [caution(words) if words.startswith("Caution") else words for words in remarks]
    line = [piece for remark in marked for piece in (" · ", remark)][1:]
    return [html.H1(stressed(pieces)), note(line)]


def disclosure(title: str, *children: Any, class_name: str = "") -> html.Details:
    """A card of detail that opens on request, and stays open while the view changes."""
    return html.Details([html.Summary(title), *children], className=f"card more {class_name}")


def tag(words: str, kind: Literal["plain", "good", "warning"] = "plain") -> html.Span:
    """A word or two in a pill, such as a verdict."""
    return html.Span(words, className=f"tag {kind}")


def split_links(addresses: Mapping[str, str]) -> html.Div:
    """Offer to keep runs apart by each of these columns."""
    links = [link_button(f"Keep runs apart by {name}", to) for name, to in addresses.items()]
    return html.Div(links, className="actions")


def note(words: Any) -> html.P:
    return html.P(words, className="note")


def caution(words: str) -> html.Span:
    return html.Span(words, className="caution")


def swatch(name: str, colour: str) -> html.Span:
    style: Any = {"--swatch": colour}
    return html.Span(name, className="swatch", style=style)


def table(
    headings: Sequence[Any], rows: Iterable[Sequence[Any]], numeric: Collection[int] = ()
) -> html.Div:
    """`numeric` holds the positions of the columns to align on the right."""

    def cells(kind: Any, values: Sequence[Any]) -> html.Tr:
        return html.Tr(
            [
                kind(v, className="number") if at in numeric else kind(v)
                for at, v in enumerate(values)
            ]
        )

    body = html.Tbody([cells(html.Td, row) for row in rows])
    whole = html.Table([html.Thead(cells(html.Th, headings)), body])
    # It scrolls sideways in a narrow window, which the keyboard can do only once it has the focus.
    return html.Div(whole, className="table", tabIndex=0)


def empty_state(title: str, *advice: Any) -> html.Div:
    return html.Div([html.H1(title), *map(html.P, advice)], className="empty")


def empty_store() -> html.Div:
    def step(command: str, words: str) -> list[Any]:
        return [html.Code(command), " ", words]

    return empty_state(
        "This store has no runs yet",
        step("jouletrace import PATH", "reads your own logs and tables."),
        step("jouletrace fetch-study", "downloads the public study: about 21,900 runs."),
        step("jouletrace demo", "serves simulated sweeps, with no download."),
        "This page will show the runs as they arrive.",
    )
