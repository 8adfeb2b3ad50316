"""The pages, in the order of the top bar."""

from jouletrace.callbacks.page import Page
from jouletrace.callbacks.pages import explore, model, pareto, runs, timeline, tune

PAGES = (pareto.PAGE, explore.PAGE, timeline.PAGE, model.PAGE, tune.PAGE, runs.PAGE)


def page_at(path: str) -> Page | None:
    return next((page for page in PAGES if page.path == path), None)
