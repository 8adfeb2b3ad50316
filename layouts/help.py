"""The dialog that `?` opens: the keys, and the glossary."""

from typing import Any

from dash import html

from jouletrace.layouts.glossary import TERMS, meaning_id, whole_word
from jouletrace.layouts.static import element

# By where they work: the keys, and what they do.
KEYS = {
    "Every page": (
        ("?", "Open this help"),
        ("/", "Go to the filters"),
        ("[ ]", "Go to the previous or the next page"),
        ("Tab", "Step through links, controls and underlined terms"),
        ("Esc", "Close a menu, an explanation or the details of a run"),
    ),
    "Timeline": (
        ("W S", "Zoom in or out"),
        ("A D", "Pan left or right"),
        ("0", "Show the whole run"),
    ),
    "Query": (("Ctrl Enter", "Run the query"),),
}


def help_dialog() -> dict[str, Any]:
    keys = [
        part
        for where, entries in KEYS.items()
        for part in (html.H3(where), html.Dl([_key(*entry) for entry in entries], className="keys"))
    ]
    terms = [
        element("div", [element("dt", term.name), element("dd", term.meaning, **attributes)])
        for term in sorted(TERMS, key=lambda term: term.name.lower())
        for attributes in [{"id": meaning_id(term), "data-pattern": whole_word(term.pattern)}]
    ]
    close = html.Form(html.Button("Close", className="button"), method="dialog")
    content = [
        html.Header([html.H2("Keys and terms", className="title"), close]),
        html.Div(keys),
        element("div", [html.H3("Terms"), element("dl", terms, className="terms")]),
    ]
    labelled = {"id": "help", "aria-label": "Keys and terms"}
    return element("dialog", element("div", content), **labelled)


def _key(keys: str, effect: str) -> html.Div:
    return html.Div([html.Dt([html.Kbd(key) for key in keys.split()]), html.Dd(effect)])
