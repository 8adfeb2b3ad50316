// Turn clicks and zooms on figures into changes of the address.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  // By a figure's `meta.script`: handlers by plotly event, which replace those below.
  jt.plotScripts = jt.plotScripts || {};

  const figureName = (element) => element.closest("[data-figure]").dataset.figure;
  const meta = (plot) => plot.layout.meta || {};

  const defaults = {
    plotly_click(plot, event) {
      const value = [].concat(event.points[0].customdata ?? [])[0];
      if (meta(plot).click && value !== undefined) jt.change({ [meta(plot).click]: value });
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
    plotly_doubleclick: (plot) => jt.unzoom(figureName(plot)),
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
    const zooms = jt.parameters().getAll("zoom");
    for (const button of document.querySelectorAll("[data-action=unzoom]")) {
      const isZoomed = zooms.some((zoom) => zoom.startsWith(button.dataset.figure + ":"));
      button.classList.toggle("needed", isZoomed);
    }
  });
})();
