"""Zoom to paint, and the answer to a key, in Chromium, on a run of 50M events served by gunicorn.

Set JOULETRACE_BENCH_PEER to release 0.1.0's `jouletrace` program to time its zooms as well.
"""

import os
import statistics
import time
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.measure import p95, report
from benchmarks.stores import trace_store
from jouletrace.models.arrays import Array
from jouletrace.models.parsing import ns_to_seconds
from rigs.browser import CHROMIUM, QUIET_FLAGS, Tab
from rigs.servers import COMMAND, serving

_SHARES = (0.9, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
_ROUNDS = 5

# From the change of address until the frame after the new window is drawn.
_ZOOM = """async ([plot, from_s, to_s]) => {
  performance.clearResourceTimings();
  const start = performance.now();
  await new Promise(done => {
    const drawn = () => plot.layout.xaxis.range[0] === +from_s && done();
    // The peer draws with plotly.
    if (plot.on) plot.on('plotly_afterplot', drawn);
    else plot.addEventListener('jouletrace:figure', drawn);
    jouletrace.change({from_s, to_s});
  });
  await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  return [performance.now() - start, document.querySelector('.totals').textContent];
}"""
_BYTES = "performance.getEntriesByType('resource').reduce((sum, r) => sum + r.transferSize, 0)"
# An event's time stamp is from before it waited for the page. The page's own listeners run first.
_TIME_INPUT = """plot => {
  window.answers = [];
  for (const name of ['keydown', 'wheel']) addEventListener(name, ({timeStamp}) => {
    const hasMoved = Boolean(plot.previewed);
    requestAnimationFrame(() => setTimeout(
      () => answers.push([performance.now() - timeStamp, hasMoved])));
  });
}"""


@cache
def _session(tab: Any) -> Any:
    session = tab.context.new_cdp_session(tab.page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    return session


def _page_cpu_ms(tab: Any) -> float:
    """The CPU time of the page's main thread so far, which other load on the machine spares."""
    metrics = _session(tab).send("Performance.getMetrics")["metrics"]
    return next(1e3 * float(each["value"]) for each in metrics if each["name"] == "TaskDuration")


def _zoom(tab: Any, from_ns: int, to_ns: int) -> tuple[float, float, float]:
    """Give the time to paint and the page's CPU time, in ms, and the kB that were sent."""
    plot, start_ms = tab.plot("tracks").element_handle(), _page_cpu_ms(tab)
    paint_ms, totals = tab.page.evaluate(_ZOOM, [plot, *map(ns_to_seconds, (from_ns, to_ns))])
    cpu_ms = _page_cpu_ms(tab) - start_ms
    assert totals == tab.settle().page.text_content(".totals"), "The totals came after the plot."
    return paint_ms, cpu_ms, tab.page.evaluate(_BYTES) / 1e3


def _report_zooms(tabs: list[Any]) -> None:
    """The tabs take turns at each window, so that the machine's other load hits all alike."""
    random, turns = np.random.default_rng(0), []
    end_ns = tabs[0].page.evaluate("jouletrace.shown.facts.end_ns")
    for share in _SHARES * _ROUNDS:
        from_ns = int(random.uniform(0, 1 - share) * end_ns)
        turns.append([_zoom(tab, from_ns, from_ns + int(share * end_ns)) for tab in tabs])
    own_ms, *peers_ms = np.array(turns)[:, :, 0].T.tolist()
    median_ms = statistics.median(own_ms)
    report("Zoom to paint, median", median_ms, "ms", at_most=400)
    report("Zoom to paint, p95", p95(own_ms), "ms")
    peer_ms = statistics.median(peers_ms[0]) if peers_ms else None
    report("Peer: release 0.1.0, median", peer_ms, "ms")
    report("Zoom to paint, against the peer", peer_ms and median_ms / peer_ms, "×", at_most=0.5)
    for whose, cpu_ms in zip(("", "peer: "), np.median(turns, axis=0)[:, 1], strict=False):
        report(f"  {whose}CPU time of the page's thread, median", cpu_ms, "ms")
    sent_kb = max(own[2] for own, *_ in turns)
    report("Most sent for a zoom, tables and histograms included", sent_kb, "kB", at_most=500)


def _answers_ms(tab: Any, count: int) -> list[float]:
    answers = tab.settle().page.evaluate("answers.splice(0)")
    assert [has_moved for _, has_moved in answers] == [True] * count
    return [wait_ms for wait_ms, _ in answers]


def _report_presses(tab: Any, what: str, gaps_s: Array) -> None:
    """Playwright waits for each key to be handled, which a keyboard does not. So each key bears
    the time at which it was due, and any delay counts against the page.
    """
    session = _session(tab)
    for due_s in (time.time() + np.cumsum(gaps_s)).tolist():
        time.sleep(max(0, due_s - time.time()))
        session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": "d", "timestamp": due_s})
    waits_ms = _answers_ms(tab, len(gaps_s))
    report(f"{what}, median", statistics.median(waits_ms), "ms", at_most=50)
    report(f"{what}, p95", p95(waits_ms), "ms")


def _report_input(tab: Any) -> None:
    tab.open("/timeline?run=50m&from_s=1&to_s=1.1").page.mouse.move(700, 400)
    tab.plot("tracks").evaluate(_TIME_INPUT)
    keys = "wdsa" * 6
    for key in keys:
        tab.page.keyboard.press(key)
        tab.settle()
    report("A key to the moved plot, p95", p95(_answers_ms(tab, len(keys))), "ms", at_most=50)
    turns_px = (-120, 120) * 12
    for turn_px in turns_px:
        tab.page.mouse.wheel(0, turn_px)
        tab.settle()
    waits_ms = _answers_ms(tab, len(turns_px))
    report("The wheel to the moved plot, p95", p95(waits_ms), "ms", at_most=50)
    _report_presses(tab, "Each step of a key held for 2 s", np.full(60, 1 / 30))
    # Some of these meet plotly as it draws the histograms of the window before.
    gaps_s = np.random.default_rng(0).uniform(0.1, 0.6, 30)
    _report_presses(tab, "A key tapped every 0.1 to 0.6 s", gaps_s)


def main() -> None:
    commands = filter(None, [COMMAND, os.environ.get("JOULETRACE_BENCH_PEER")])
    store = trace_store("50m").root
    with ExitStack() as stack:
        addresses = [stack.enter_context(serving(store, 2, command)) for command in commands]
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)
        tabs = [Tab(browser, address).open("/timeline?run=50m") for address in addresses]
        _report_zooms(tabs)
        _report_input(tabs[0])
