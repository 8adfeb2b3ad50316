"""What every page has: access for all, narrow windows, dark mode, terms and keys."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from jouletrace.callbacks.pages import PAGES

_SERIOUS = """async rules => {
  const options = {resultTypes: ['violations'], ...(rules && {runOnly: rules})};
  // Thousands of marks would take seconds, and hold nothing that axe can judge.
  const { violations } = await axe.run({exclude: ['.main-svg']}, options);
  return violations.filter(each => ['serious', 'critical'].includes(each.impact))
    .map(each => `${each.id}: ${each.nodes[0].html.slice(0, 200)}`);
}"""
_CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll('.bar nav, .bar nav a')]
  .filter(each => each.scrollWidth > each.clientWidth + 1)
  .map(each => each.outerHTML.slice(0, 80))"""
_CRUSHED = """() => [...document.querySelectorAll('.figure .js-plotly-plot')]
  .filter(plot => plot.offsetParent && plot._fullLayout?.xaxis2?._length < 150)
  .map(plot => 'narrow panels in ' + plot.closest('.figure').dataset.figure)"""


@pytest.fixture
def tab(demo):
    size = demo.page.viewport_size
    yield demo
    demo.page.set_viewport_size(size)
    demo.page.emulate_media(color_scheme="light")


def test_every_page_passes_axe_in_light_and_dark_and_fits_a_phone(tab):
    page, faults = tab.page, {}
    page.set_viewport_size({"width": 390, "height": 800})
    tab.open("/").page.evaluate(AXE_SCRIPT)
    page.click(".show-filters")
    for each in PAGES:
        page.click(f".bar nav a[data-path='{each.path}']")
        tab.settle()
        page.evaluate("document.querySelectorAll('details.more').forEach(d => d.open = true)")
        found = page.evaluate(_CUT_OFF) + page.evaluate(_CRUSHED) + page.evaluate(_SERIOUS, None)
        page.emulate_media(color_scheme="dark")
        found += page.evaluate(_SERIOUS, ["color-contrast", "link-in-text-block"])
        page.emulate_media(color_scheme="light")
        faults |= {each.name: found} if found else {}
    assert faults == {}
    # The narrowest window that has the tabs in one row.
    page.set_viewport_size({"width": 900, "height": 800})
    assert page.evaluate(_CUT_OFF) == []


def test_terms_keys_and_filters_work_by_pointer_and_by_keyboard_alone(tab):
    page, keyboard = tab.open("/").page, tab.page.keyboard

    def has_focus(selector):
        return page.evaluate("selector => !!document.activeElement.closest(selector)", selector)

    def tab_to(selector):
        assert any(keyboard.press("Tab") or has_focus(selector) for _ in range(5))

    tab_to(".skip")
    keyboard.press("Enter")
    assert has_focus("main")
    tab_to("[data-term]")
    assert tab.text("#meaning").startswith("p99. A percentile of latency")
    keyboard.press("Escape")
    assert not page.is_visible("#meaning")
    page.hover("#label-campaign")
    assert "never averaged" in tab.text("#meaning")
    page.locator(".g-xtitle text").hover()
    assert tab.text("#meaning").startswith("p99.")

    keyboard.press("?")
    assert "Zoom in or out" in tab.text("#help") and "Open loop" in tab.text("#help")
    keyboard.press("Escape")
    assert not page.is_visible("#help")

    page.set_viewport_size({"width": 390, "height": 800})
    assert not page.is_visible(".filters")
    keyboard.press("/")
    assert has_focus("[data-control=campaign]")
    tab_to("[data-control=workload] button")
    keyboard.press("Enter")
    page.wait_for_selector(".dash-dropdown-content")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    assert tab.settle().parameters["workload"] != ["memcached"]
    keyboard.press("Escape")
    page.wait_for_selector(".dash-dropdown-content", state="detached")
    keyboard.press("]")
    assert tab.settle().page.evaluate("location.pathname") == f"/{PAGES[1].path}"
