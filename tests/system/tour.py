"""A visit to every page of the demo, for the tests of each way to deploy it."""

from jouletrace.callbacks.pages import PAGES

# A plan needs a workload that was measured at several loads.
SEARCH = "?workload=memcached"
EXPORTS = [f"/export/{page.name}.csv{SEARCH}" for page in PAGES]
_ANSWER = ".figure:visible .trace, .ag-row, .answer td"


def visit_every_page(tab, prefix=""):
    """Follow the top bar, ending on Fronts. Each page must draw an answer and export its rows."""
    tab.open(f"{prefix or '/'}{SEARCH}")
    for page in reversed(PAGES):
        tab.page.click(f".bar nav a[data-path='{page.path}']")
        assert tab.settle().page.url.startswith(f"{tab.address}{prefix}/{page.path}?")
        tab.page.locator(_ANSWER).first.wait_for(state="attached")
        assert not tab.page.locator(".empty:visible").count(), page.name
        assert {row["origin"] for row in tab.csv_rows()} == {"simulated"}, page.name
    return tab
