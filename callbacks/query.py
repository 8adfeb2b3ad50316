"""A view's URL parameters. Reading one also records what its control should show."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import pandas as pd

from jouletrace.api.questions import RunsQuestion
from jouletrace.callbacks import selection as chosen
from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.page import View
from jouletrace.layouts.controls import ON
from jouletrace.layouts.links import CARRIED
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models import parsing
from jouletrace.models.bounds import DEFAULT_SLA_US
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from jouletrace.models.labels import plain
from jouletrace.models.pareto.points import Per
from jouletrace.models.workloads import Workload

Value = TypeVar("Value")
Choice = TypeVar("Choice", bound=str | float)
Default = TypeVar("Default")


def _shortened(text: str) -> str:
    return text if len(text) <= 60 else text[:60] + "…"


class Query:
    """A bad value costs only itself: it is named in a notice, and its default stands in."""

    def __init__(self, link: Link, settings: Settings, print_size: str | None = None) -> None:
        self.settings, self.print_size = settings, print_size
        self.given = {name: list(texts) for name, texts in link.given.items()}
        self.notices: list[str] = []
        self.shown: dict[str, list[str]] = {}
        self.options: dict[str, dict[str, str]] = {}
        self.pinned: dict[str, list[str]] = {}

    @property
    def parameters(self) -> dict[str, list[str]]:
        """For links to variations of this view."""
        return self.given | self.pinned

    @property
    def carried(self) -> dict[str, list[str]]:
        """For links to other pages."""
        return {name: texts for name, texts in self.parameters.items() if name in CARRIED}

    def reject(self, name: str, text: str, reason: object) -> None:
        notice = f"Ignored {_shortened(name)}={_shortened(text)}: {reason}."
        if notice not in self.notices:
            self.notices.append(notice)

    def many(self, name: str, parse: Callable[[str], Value]) -> list[Value]:
        values, self.shown[name] = [], []
        for text in dict.fromkeys(self.given.get(name, ())):
            try:
                values.append(parse(text))
                self.shown[name].append(text)
            except ValueError as error:
                self.reject(name, text, error)
        return values

    def one(self, name: str, parse: Callable[[str], Value], default: Default) -> Value | Default:
        """For a field or a slider."""
        values = self.many(name, parse)
        if not values and isinstance(default, str | int | float):
            self.shown[name] = [plain(default)]
        return values[0] if values else default

    def switch(self, name: str, default: bool = False) -> bool:
        is_on = self.choose(name, [ON, "false"], ON if default else "false") == ON
        self.shown[name] = [ON] * is_on
        return is_on

    def choose_many(
        self, name: str, options: Mapping[Choice, str] | Iterable[Choice], quiet: bool = False
    ) -> list[Choice]:
        """For a menu. Options are values, or values with their labels."""
        labels = options if isinstance(options, Mapping) else {o: plain(o) for o in options}
        by_text = {plain(value): value for value in labels}
        self.options[name] = {text: labels[value] for text, value in by_text.items()}
        chosen = []
        for text in self.given.get(name, ()):
            if (key := text if text in by_text else _as_plain_number(text)) in by_text:
                chosen.append(key)
            elif not quiet:
                listed = ", ".join(map(_shortened, list(by_text)[:8])) + ", …" * (len(by_text) > 8)
                self.reject(name, text, f"the choices here are {listed or 'none'}")
        self.shown[name] = list(dict.fromkeys(chosen))
        return [by_text[text] for text in self.shown[name]]

    def choose(
        self,
        name: str,
        options: Mapping[Choice, str] | Iterable[Choice],
        default: Default,
        pin: bool = False,
    ) -> Choice | Default:
        chosen = self.choose_many(name, options)
        value = chosen[0] if chosen else default
        self.shown[name] = [plain(value)] if isinstance(value, str | int | float) else []
        if pin and not chosen:
            self.pinned[name] = self.shown[name]
        return value


def _as_plain_number(text: str) -> str:
    try:
        return plain(float(text))
    except ValueError:
        return text


def built(build: Callable[[Catalog, Query], Value]) -> Callable[[Catalog, Form], Value]:
    return lambda catalog, form: build(catalog, Query(form.link, catalog.settings, form.print_size))


def read_and_view(build: Callable[[Catalog, Query], View]) -> tuple[Any, Any]:
    """Give a page's `read` and `view`, for a page that reads its parameters as it builds."""
    kept: dict[object, View] = {}

    def read(catalog: Catalog, link: Link) -> Iterable[Reading[Any]]:
        query = Query(link, catalog.settings)
        kept.clear()
        with suppress(UserError):
            kept[catalog, repr(link), None] = build(catalog, query)
        yield Reading("", None, None, notices=query.notices)
        for name, shown in query.shown.items():
            yield Reading(name, None, shown, query.options.get(name), name in query.pinned)

    def view(catalog: Catalog, form: Form) -> View:
        key = catalog, repr(form.link), form.print_size
        return kept.pop(key, None) or built(build)(catalog, form)

    return read, view


@dataclass(frozen=True)
class Selection:
    prepared: Workload
    campaign: str
    workload: str
    runs: pd.DataFrame
    is_simulated: bool


def _take(query: Query, readings: Iterable[Reading[Any]]) -> dict[str, Any]:
    values = {}
    for reading in readings:
        values[reading.name] = reading.value
        query.shown[reading.name] = list(reading.shown or ())
        query.options[reading.name] = dict(reading.options or {})
        query.notices += [notice for notice in reading.notices if notice not in query.notices]
        if reading.is_pinned:
            query.pinned[reading.name] = query.shown[reading.name]
    return values


def select_workload(catalog: Catalog, query: Query) -> Selection:
    readings, found = chosen.read_workload(catalog, Link(query.given).replace(knob=()))
    _take(query, readings[:2])
    return Selection(found, found.campaign, found.name, found.runs, found.is_simulated)


def read_filters(selection: Selection, query: Query) -> Filters:
    values = _take(query, chosen.read_filters(selection.prepared, Link(query.given)))
    return RunsQuestion.of(values).filters


def read_sla_us(selection: Selection, query: Query) -> float:
    sla_us = query.one("sla_us", parsing.sla_us, DEFAULT_SLA_US)
    if selection.runs.p99_us.isna().all():
        del query.shown["sla_us"]
    return sla_us


def read_per(query: Query) -> Per:
    return cast(Per, query.choose("per", {"setting": "Settings", "run": "Runs"}, "setting"))
