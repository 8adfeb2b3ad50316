"""A page: a function from a link to a form, and others from the form to a view or its data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import pandas as pd

from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.sweeps import sweep_news
from jouletrace.layouts.components import Stage
from jouletrace.layouts.controls import Control
from jouletrace.layouts.figures import Figure
from jouletrace.loaders.store.catalog import Catalog


@dataclass
class View:
    # Children by slot name. Every page has the slot "headline".
    parts: dict[str, Any] = field(default_factory=dict)
    # By graph name. The first is what `jouletrace export` saves unless told otherwise.
    figures: dict[str, Figure] = field(default_factory=dict)
    is_simulated: bool = False
    # Facts for the page's script.
    facts: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    # Controls whose contents only the view could settle.
    readings: list[Reading[Any]] = field(default_factory=list)
    # Parameters that the user did not choose, and that must not follow to other pages.
    unasked: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    # As in /export/NAME.csv.
    name: str
    path: str
    label: str
    question: str
    controls: Sequence[Control]
    body: Callable[[], Sequence[Any]]
    # Gives a reading for each parameter, and computes no more than their menus need.
    read: Callable[[Catalog, Link], Iterable[Reading[Any]]]
    view: Callable[[Catalog, Form], View]
    table: Callable[[Catalog, Form], Iterable[pd.DataFrame]]
    # Fills the late slots and graphs, once the view is on screen.
    details: Callable[[Catalog, Form], View] | None = None
    # Parameters that have no control.
    other_parameters: Sequence[str] = ()
    # Views that are quick and seldom repeated would only crowd the cache.
    is_cached: bool = True
    # Fills the last slots and graphs, which would hold the details back for many seconds.
    slow_details: Callable[[Catalog, Form], View] | None = None
    # Fills the slots that check an answer. It is asked for together with `slow_details`.
    checks: Callable[[Catalog, Form], View] | None = None
    # Cheaply tells apart the states of what the page shows beside the catalog, such as a journal.
    watch: Callable[[Catalog], object] = lambda _: None

    def version(self, catalog: Catalog) -> str:
        """Give a text that changes whenever this page's answers may have."""
        states = catalog.version, self.watch(catalog), sweep_news(catalog)
        return sha256(repr(states).encode()).hexdigest()[:16]

    @property
    def stages(self) -> dict[Stage, Callable[[Catalog, Form], View] | None]:
        return {
            "first": self.view,
            "late": self.details,
            "last": self.slow_details,
            "checks": self.checks,
        }

    @property
    def parameters(self) -> list[str]:
        return [*(control.name for control in self.controls), *self.other_parameters, "zoom"]
