"""The runs that the Query page is asked about: its tables, its examples, and its remarks."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import pandas as pd

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.sql import Tables
from jouletrace.models.filters import FILTER_NAMES, Filters
from jouletrace.models.frames import menu_values
from jouletrace.models.labels import count, listed, plain
from jouletrace.models.query.examples import Example, examples


@dataclass(frozen=True)
class Scope:
    filters: Filters
    tables: Tables

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self.tables.runs.to_pandas()

    @cached_property
    def menus(self) -> dict[str, list[str | float]]:
        return {name: menu_values(self.runs, name) for name in FILTER_NAMES}

    @cached_property
    def examples(self) -> list[Example]:
        return examples(self.runs[self.runs.status != "failed"])

    @cached_property
    def traced(self) -> frozenset[str]:
        return frozenset(self.runs.run_id[self.runs.has_trace])

    @cached_property
    def has_simulated(self) -> bool:
        return bool((self.runs.origin == "simulated").any())

    def may_be_simulated(self, rows: pd.DataFrame) -> bool:
        """Among measured and simulated runs, only an answer's `origin` can clear it."""
        measured = set(self.runs.origin) - {"simulated"}
        return self.has_simulated and not ("origin" in rows and rows.origin.isin(measured).all())

    def remarks(self, rows: pd.DataFrame) -> list[str]:
        """Filters come along from other pages, so an answer names those that narrowed it."""
        only = [
            f"{name} {listed([plain(value) for value in values], 'or')}"
            for name, values in self.filters.active().items()
        ]
        runs = f"{count(len(self.runs), 'run')}{' with ' + listed(only) if only else ''}"
        said = [f"asked of {runs}; {len(self.traced):,} with a trace"]
        is_mixed = self.runs.origin.nunique() > 1 and "origin" not in rows
        if is_mixed and self.has_simulated:
            said.append("some of them are simulated: select origin to tell which")
        return said


def scope(catalog: Catalog, filters: Filters) -> Scope:
    found, damage = _scope(catalog, filters)
    catalog.note_damage(damage)
    return found


@lru_cache(maxsize=2)
def _scope(catalog: Catalog, filters: Filters) -> tuple[Scope, list[str]]:
    return Scope(filters, Tables.of(catalog, filters)), catalog.damage
