"""Follow the store's sweeps from every page."""

from functools import partial
from typing import Any

from jouletrace.api.sweeps import best_so_far, parameters_of, progress_words
from jouletrace.callbacks.cache import cached
from jouletrace.layouts.links import href
from jouletrace.layouts.sweeps import sweep_strip
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.sweep_status import sweep_statuses


def sweep_news(catalog: Catalog) -> list[tuple[str, str]]:
    """Cheaply give something that changes whenever a strip's words on progress do."""
    return list(map(progress_words, sweep_statuses(catalog.store)))


def sweep_strips(catalog: Catalog) -> list[Any]:
    strips = []
    for status in sweep_statuses(catalog.store):
        parameters, words = parameters_of(status), progress_words(status)
        best = cached(catalog, ("best so far", parameters), partial(best_so_far, catalog, status))
        address = href("", parameters)
        strips.append(sweep_strip(status.state, words, status.done, status.trials, best, address))
    return strips
