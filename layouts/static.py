"""Send plain HTML as one Dash component.

Dash does work for every component on the page whenever any of them changes, so a few tables of
`html.Td` would slow every zoom. assets/static.js draws the same elements with React alone.
"""

from typing import Any

from dash.development.base_component import Component


class _NeedsDashError(Exception):
    pass


def _tree(node: Any) -> Any:
    if isinstance(node, list | tuple):
        return [_tree(child) for child in node]
    if not isinstance(node, Component):
        return node
    described = node.to_plotly_json()
    props = described["props"]
    if described["namespace"] != "dash_html_components" or "id" in props:
        raise _NeedsDashError
    inside = _tree(props.pop("children", None))
    return {"tag": described["type"].lower(), "attributes": props, "inside": inside}


def as_one_component(children: Any) -> Any:
    """Children that callbacks could address, or that are not plain HTML, stay as they are."""
    try:
        tree = _tree(children)
    except _NeedsDashError:
        return children
    return {"namespace": "jouletrace", "type": "Static", "props": {"tree": tree}} if tree else None
