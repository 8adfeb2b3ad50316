from tests.browser.conftest import browser, new_tab  # noqa: F401
