"""The two addresses of a view: what the user chose, and the whole view with its defaults."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jouletrace.callbacks.forms import Form, Ignored, Link, Reading
from jouletrace.callbacks.page import View


@dataclass(frozen=True)
class Addresses:
    # What the address bar shows and exports use. It means this view whatever the store gains.
    whole: Link
    # What the next change starts from. It leaves out the defaults that should follow that change.
    chosen: Link
    # Notices about what the user has just asked for.
    notices: list[str]
    # Parameters that came along from the view before, mean nothing here, and were dropped.
    lapsed: list[Ignored]


def settled_readings(form: Form, view: View) -> dict[str, Reading[Any]]:
    return {**form.readings, **{reading.name: reading for reading in view.readings}}


def addresses(form: Form, view: View, before: Link | None = None) -> Addresses:
    """`before` is the view that the user came from, unless this one was opened from a link."""
    link, readings = form.link, settled_readings(form, view)
    notices = [*form.notices, *view.notices]
    unused = [notice for notice in notices if isinstance(notice, Ignored)]
    lapsed = [
        notice
        for notice in unused
        if before
        and (notice.text in before[notice.name] or link[notice.name] == before[notice.name])
    ]
    whole = _without(link, unused, readings).replace(**form.pinned)
    shown = {name: own.shown for name, own in readings.items() if own.is_written_out and own.shown}
    # A value that was asked for and is not there stays, since an import may yet bring it.
    awaited = {notice.name for notice in unused if notice not in lapsed}
    pinned = {name: texts for name, texts in form.pinned.items() if name not in awaited}
    return Addresses(
        whole.replace(**shown),
        _without(link, lapsed, readings).replace(**pinned),
        [notice for notice in notices if notice not in lapsed],
        lapsed,
    )


def _without(link: Link, unused: Iterable[Ignored], readings: Mapping[str, Reading[Any]]) -> Link:
    kept: dict[str, Sequence[str]] = {}
    for notice in unused:
        name = notice.name
        if notice.text in link[name]:
            kept[name] = [text for text in kept.get(name, link[name]) if text != notice.text]
        elif name in readings:
            # The text was one of several in a field, and the reading shows the others.
            kept[name] = readings[name].shown or ()
    return link.replace(**kept)


def with_refusals_undone(form: Form, before: Link, fields: Iterable[str]) -> Link:
    """Where all that was typed into a field is refused, keep the value that it had before."""
    link = form.link
    refused = {(notice.name, notice.text) for notice in form.notices if isinstance(notice, Ignored)}
    return link.replace(
        **{
            name: list(dict.fromkeys([*link[name], *before[name]]))
            for name in fields
            if link[name] and all((name, text) in refused for text in link[name])
        }
    )
