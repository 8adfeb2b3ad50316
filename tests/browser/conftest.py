from functools import cache

import pytest
from playwright.sync_api import sync_playwright

from rigs.browser import HEADLESS_SHELL, QUIET_FLAGS, Tab
from rigs.servers import serving
from tests.needs import need_chromium


@pytest.fixture(scope="module")
def browser():
    need_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=HEADLESS_SHELL, args=QUIET_FLAGS)


@pytest.fixture(scope="session")
def demo_server(demo_store):
    with serving(demo_store) as address:
        yield address


@pytest.fixture(scope="session")
def study_server(study_store):
    with serving(study_store) as address:
        yield address


@pytest.fixture
def new_tab(browser):
    """Opens tabs on a server, and fails the test if any of them saw a fault."""
    tabs = []

    def open_tab(address, **options):
        tabs.append(Tab(browser, address, **options))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture(scope="module")
def kept_tab(browser):
    """A profile for each server and user. A new one takes seconds to compile plotly and Dash."""
    return cache(lambda address, user="first": Tab(browser, address))


def _lent(tab):
    yield tab
    faults = list(tab.faults)
    tab.clear()
    assert faults == []


@pytest.fixture
def demo(kept_tab, demo_server):
    yield from _lent(kept_tab(demo_server))


@pytest.fixture
def other_user(kept_tab, demo_server):
    """A profile that shares nothing with that of `demo`, and remembers no earlier test."""
    yield from _lent(kept_tab(demo_server, "other"))


@pytest.fixture
def real(kept_tab, study_server):
    yield from _lent(kept_tab(study_server))
