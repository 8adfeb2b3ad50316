"""Zoom to paint in Chromium, on a run of 50M events served by gunicorn."""

import statistics
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.measure import p95, report
from benchmarks.stores import trace_store
from jouletrace.models.parsing import ns_to_seconds
from rigs.browser import CHROMIUM, QUIET_FLAGS, Tab
from rigs.servers import serving

_SHARES = (0.9, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
_ROUNDS = 5

# From the change of address until the frame after the new window is drawn.
_ZOOM = """async ([plot, from_s, to_s]) => {
  performance.clearResourceTimings();
  const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  const start = performance.now();
  await new Promise(done => {
    plot.on('plotly_afterplot', function drawn() {
      if (plot.layout.xaxis.range[0] !== +from_s) return;
      plot.removeListener('plotly_afterplot', drawn);
      done();
    });
    jouletrace.change({from_s, to_s});
  });
  await frame();
  return performance.now() - start;
}"""
# The peer: plotly.js alone, drawing the figure that is already there.
_REDRAW = """async plot => {
  const start = performance.now();
  await Plotly.redraw(plot);
  await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
_BYTES = "performance.getEntriesByType('resource').reduce((sum, r) => sum + r.transferSize, 0)"


def _zoom(tab: Any, from_ns: int, to_ns: int) -> tuple[float, float, float]:
    plot = tab.plot("tracks").element_handle()
    paint_ms = tab.page.evaluate(_ZOOM, [plot, ns_to_seconds(from_ns), ns_to_seconds(to_ns)])
    sent_kb = tab.settle().page.evaluate(_BYTES) / 1e3
    return paint_ms, sent_kb, tab.page.evaluate(_REDRAW, plot)


def main() -> None:
    random = np.random.default_rng(0)
    with serving(trace_store("50m").root, workers=2) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)
        tab = Tab(browser, address).open("/timeline?run=50m")
        end_ns = tab.page.evaluate("jouletrace.shown.facts.end_ns")
        zooms = []
        for share in _SHARES * _ROUNDS:
            from_ns = int(random.uniform(0, 1 - share) * end_ns)
            zooms.append(_zoom(tab, from_ns, from_ns + int(share * end_ns)))
    paints_ms, sent_kb, redraws_ms = map(list, zip(*zooms, strict=True))
    report("Zoom to paint, median", statistics.median(paints_ms), "ms", at_most=400)
    report("Zoom to paint, p95", p95(paints_ms), "ms")
    report("Peer: plotly.js redrawing the same figure, median", statistics.median(redraws_ms), "ms")
    report("Most sent for a zoom, tables and histograms included", max(sent_kb), "kB", at_most=500)
