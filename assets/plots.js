// Turn clicks and zooms on figures into changes of the address.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  // By a figure's `meta.script`: handlers by plotly event, which replace those below.
  jt.plotScripts = jt.plotScripts || {};

  const figureName = (element) => element.closest("[data-figure]").dataset.figure;
  const meta = (plot) => plot.layout.meta || {};

  // On a zoomed figure, a click may be the first of the two that reset the zoom, so it waits.
  const DOUBLE_CLICK_MS = 300;
  let waitingClick;
  const isZoomed = (name) => jt.parameters().getAll("zoom").some((zoom) => zoom.startsWith(name + ":"));

  const defaults = {
    plotly_click(plot, event) {
      const value = [].concat(event.points[0].customdata ?? [])[0];
      if (!meta(plot).click || value === undefined || event.event?.detail > 1) return;
      const choose = () => jt.change({ [meta(plot).click]: value });
      if (isZoomed(figureName(plot))) waitingClick = setTimeout(choose, DOUBLE_CLICK_MS);
      else choose();
    },
    plotly_relayout(plot, event) {
      const zooms = new Map();
      for (const key of Object.keys(event)) {
        const match = key.match(/^([xy])axis(\d*)\.range\[[01]\]$/);
        if (!match) continue;
        const [from, to] = plot.layout[`${match[1]}axis${match[2]}`].range;
        const digits = Math.max(0, 4 - Math.floor(Math.log10(Math.abs(to - from))));
        const limits = [from, to].map((limit) => +limit.toFixed(Math.min(digits, 20)));
        zooms.set(`${figureName(plot)}:${match[1]}${match[2]}:`, limits.join(":"));
      }
      if (!zooms.size) return;
      const isKept = (zoom) => ![...zooms.keys()].some((start) => zoom.startsWith(start));
      const kept = jt.parameters().getAll("zoom").filter(isKept);
      jt.change({ zoom: [...kept, ...[...zooms].map((pair) => pair.join(""))] });
    },
    plotly_doubleclick(plot) {
      clearTimeout(waitingClick);
      jt.unzoom(figureName(plot));
    },
    plotly_selected() {},
  };

  jt.unzoom = function (name) {
    const zooms = jt.parameters().getAll("zoom");
    const kept = zooms.filter((zoom) => !zoom.startsWith(name + ":"));
    if (kept.length < zooms.length) jt.change({ zoom: kept });
  };

  // Plots come and go with pages, so listeners are attached when the pointer arrives.
  function listen(event) {
    const plot = event.target.closest?.("[data-figure] .js-plotly-plot");
    if (!plot || !plot.on) return;
    plot.jouletraceHandlers ??= Object.keys(defaults).map((name) => [
      name,
      (data) => (jt.plotScripts[meta(plot).script]?.[name] ?? defaults[name])(plot, data),
    ]);
    for (const [name, handler] of plot.jouletraceHandlers) {
      plot.removeListener(name, handler);
      plot.on(name, handler);
    }
  }
  document.addEventListener("pointerover", listen, true);
  document.addEventListener("pointerdown", listen, true);

  document.addEventListener("jouletrace:shown", () => {
    for (const button of document.querySelectorAll("[data-action=unzoom]")) {
      button.classList.toggle("needed", isZoomed(button.dataset.figure));
    }
  });
})();
