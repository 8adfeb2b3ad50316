"""Send plain HTML as one Dash component.

Dash does work for every component on the page whenever any of them changes, so a few tables of
`html.Td` would slow every zoom. assets/static.js draws the same elements with React alone.
"""

from typing import Any

from dash.development.base_component import Component

from jouletrace.layouts.glossary import Term, term_attributes, terms_in

# Text in these is a control, a command or a definition, and gets no explanations of its own.
_LITERAL_TAGS = {"a", "button", "code", "dialog", "label", "option", "pre", "summary", "textarea"}


class _NeedsDashError(Exception):
    pass


def element(tag: str, inside: Any = None, /, **attributes: Any) -> dict[str, Any]:
    """Describe an element that Dash has no component for, or that Dash must not address."""
    return {"tag": tag, "attributes": attributes, "inside": inside}


def _explained(text: str, known: set[Term]) -> Any:
    """Mark the glossary's terms that are not yet `known`, and add them to it."""
    pieces: list[Any] = []
    done = 0
    for term, match in terms_in(text):
        if term not in known:
            known.add(term)
            marked = element("span", match[0], **term_attributes(term))
            pieces += [text[done : match.start()], marked]
            done = match.end()
    # One element, since a flex or grid container would lay the pieces out apart.
    return element("span", [*pieces, text[done:]]) if pieces else text


def _tree(node: Any, known: set[Term] | None) -> Any:
    """`known` holds the terms that are explained already. Without it, none is explained."""
    if isinstance(node, list | tuple):
        return [_tree(child, known) for child in node]
    if isinstance(node, str) and known is not None:
        return _explained(node, known)
    if isinstance(node, Component):
        # `to_plotly_json` gives the same, but takes most of the time of a page's tables.
        props = {k: v for k, v in vars(node).items() if not k.startswith(("_", "available_"))}
        if not type(node).__module__.startswith("dash.html.") or "id" in props:
            raise _NeedsDashError
        node = element(type(node).__name__.lower(), props.pop("children", None), **props)
    if not isinstance(node, dict) or "tag" not in node:
        return node
    is_literal = node["tag"] in _LITERAL_TAGS or node["attributes"].get("className") == "swatch"
    return node | {"inside": _tree(node["inside"], None if is_literal else known)}


def as_one_component(children: Any) -> Any:
    """Children that callbacks could address, or that are not plain HTML, stay as they are."""
    try:
        tree = _tree(children, set())
    except _NeedsDashError:
        return children
    return {"namespace": "jouletrace", "type": "Static", "props": {"tree": tree}} if tree else None
