"""Put an author's names for systems in place of the stored ones, in a finished figure's text."""

import re
from collections.abc import Mapping
from typing import Any

from jouletrace.layouts.figures import Figure, text


def renamed(words: str, names: Mapping[str, str]) -> str:
    """Put display names for the systems' own in a line of text.

    A name such as `linux_tuned` can mean nothing else. One such as `adaptive` or `6.1` could be
    part of a setting or a result, so it is replaced only where it is a phrase of its own.
    """
    if not names:
        return words
    before = r"(?:^|(?<=>)|(?<=[,:;·] )|(?<=than )|(?<=against )|(?<=vs )|(?<=and ))"
    after = r"(?=$|<|[,:;](?: |<|$)| ·| and | \(|\*)"
    patterns = [
        rf"(?<![\w&.-]){re.escape(name)}(?![\w-]|\.\w)"
        if re.search(r"\w_\w|[a-zA-Z]-[a-zA-Z\d]", name)
        else before + re.escape(name) + after
        for name in sorted(names, key=len, reverse=True)
    ]
    # Tags come first, so that nothing inside one is changed.
    return re.sub("|".join(["<[^>]*>", *patterns]), lambda m: names.get(m[0], m[0]), words)


def rename_in(figure: Figure, caption: list[str], names: Mapping[str, str]) -> list[str]:
    """Rename in the figure, and give the caption's new phrases."""
    marked = {text(old): text(new) for old, new in names.items()}
    layout = figure["layout"]
    # Beside numbers, a tick or a key that reads "2.9" is no system.
    worded = {old: new for old, new in marked.items() if not re.fullmatch(r"[\d.]+", old)}

    def change(holder: dict[str, Any], key: str, to: Mapping[str, str]) -> None:
        if isinstance(value := holder.get(key), str):
            holder[key] = renamed(value, to)
        elif isinstance(value, list):
            holder[key] = [renamed(each, to) if isinstance(each, str) else each for each in value]

    for trace in figure["data"]:
        group = trace.get("legendgroup", "")
        change(trace, "name", marked if not group or "system" in group.lower() else {})
        if "text" in trace.get("mode", ""):
            change(trace, "text", worded if trace["mode"] == "text" else marked)
    for note in layout["annotations"]:
        change(note, "text", marked if "domain" in note.get("yref", "") else worded)
    for axis in (options for name, options in layout.items() if name[1:5] == "axis"):
        title = axis.get("title", {}).get("text", "")
        change(axis, "ticktext", marked if title.lower() == "system" else {} if title else worded)
    holders = [layout.get("coloraxis", {}), *(trace.get("marker", {}) for trace in figure["data"])]
    for holder in holders:
        change(holder.get("colorbar", {}).get("title", {}), "text", worded)
    return [renamed(phrase, marked) for phrase in caption]
