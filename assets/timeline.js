// Move the timeline's window by drag, wheel and keys. Times are whole nanoseconds.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const NARROWEST_NS = 10;
  const LEAST_DRAG_PX = 4;
  const PLOTS = ".figure.tracks .js-plotly-plot, .figure.overview .js-plotly-plot";
  // The window last asked for, while its answer is on the way.
  let asked = null;
  let drag = null;

  const facts = () => (jt.shown?.name === "timeline" && jt.shown.facts.end_ns ? jt.shown.facts : null);
  const isOverview = (plot) => Boolean(plot.closest(".overview"));
  const seconds = (ns) => (ns / 1e9).toFixed(9).replace(/\.?0+$/, "") || "0";
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

  function current() {
    if (asked && asked.search === location.search) return asked.limits;
    return [facts().from_ns, facts().to_ns];
  }

  function show(from, to, gesture) {
    const end = facts().end_ns;
    // Three digits of the width are all that a pointer can mean, and they keep links short.
    const step = 10 ** Math.max(0, Math.floor(Math.log10(Math.max(to - from, 1))) - 3);
    const width = Math.min(Math.max(Math.round((to - from) / step) * step, NARROWEST_NS), end);
    const start = clamp(Math.round(from / step) * step, 0, end - width);
    const isWhole = width > end - step;
    const limits = isWhole ? [0, end] : [start, start + width];
    const [fromText, toText] = isWhole ? [null, null] : limits.map(seconds);
    jt.change({ from_s: fromText, to_s: toText, rows_page: null, zoom: null }, gesture);
    asked = { search: location.search, limits };
    markWindow();
  }

  function zoom(factor, share, gesture) {
    const [from, to] = current();
    const pivot = from + (to - from) * share;
    show(pivot - (pivot - from) * factor, pivot + (to - pivot) * factor, gesture);
  }

  function pan(widths, gesture) {
    const [from, to] = current();
    show(from + (to - from) * widths, to + (to - from) * widths, gesture);
  }

  // Where the pointer is on a plot's time axis.
  jt.timeAt = function (plot, event) {
    const axis = plot._fullLayout.xaxis;
    const px = event.clientX - plot.getBoundingClientRect().left - axis._offset;
    const share = clamp(px / axis._length, 0, 1);
    const ns = (axis.range[0] + share * (axis.range[1] - axis.range[0])) * 1e9;
    return { share, ns, isInside: px >= 0 && px <= axis._length };
  };

  // Shades a stretch of a plot. The stylesheet draws it, which is far quicker than plotly.
  function shade(plot, name, first, second) {
    const { l: left, r: right } = plot.layout.margin;
    const style = plot.closest(".figure").style;
    const across = `(100% - ${left + right}px)`;
    style.setProperty(`--${name}-left`, `calc(${left}px + ${across} * ${Math.min(first, second)})`);
    style.setProperty(`--${name}-width`, `max(2px, ${across} * ${Math.abs(second - first)})`);
  }

  function markWindow() {
    const plot = document.querySelector(".overview .js-plotly-plot");
    if (!facts()) return;
    if (!plot?.layout?.margin) return void setTimeout(markWindow, 200);
    shade(plot, "window", ...current().map((ns) => ns / facts().end_ns));
  }
  document.addEventListener("jouletrace:shown", markWindow);

  const plotOf = (event) => (facts() ? event.target.closest?.(PLOTS) : null);

  document.addEventListener("pointerdown", (event) => {
    const plot = plotOf(event);
    if (plot && !event.button) drag = { plot, x: event.clientX, start: jt.timeAt(plot, event) };
  });

  document.addEventListener("pointermove", (event) => {
    if (!drag || Math.abs(event.clientX - drag.x) < LEAST_DRAG_PX) return;
    shade(drag.plot, "drag", drag.start.share, jt.timeAt(drag.plot, event).share);
    drag.plot.closest(".figure").dataset.dragging = "";
  });

  function endDrag(event) {
    if (!drag) return;
    const { plot, x, start } = drag;
    drag = null;
    delete plot.closest(".figure")?.dataset.dragging;
    if (event.type === "pointercancel" || !facts()) return;
    const end = jt.timeAt(plot, event);
    const [from, to] = current();
    if (Math.abs(event.clientX - x) < LEAST_DRAG_PX) {
      if (isOverview(plot)) pan((end.ns - (from + to) / 2) / (to - from));
    } else if (event.shiftKey && !isOverview(plot)) {
      pan(start.share - end.share);
    } else {
      show(Math.min(start.ns, end.ns), Math.max(start.ns, end.ns));
    }
  }
  document.addEventListener("pointerup", endDrag);
  document.addEventListener("pointercancel", endDrag);
  document.addEventListener("dblclick", (event) => plotOf(event) && KEYS[0]());

  function wheel(event) {
    const plot = plotOf(event);
    if (!plot || isOverview(plot)) return;
    const [from, to] = current();
    const at = jt.timeAt(plot, event);
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    // With nothing left to zoom out of, the wheel scrolls the page as usual.
    if (!at.isInside || (to - from >= facts().end_ns && event.deltaY >= 0)) return;
    event.preventDefault();
    const px = (isSideways ? event.deltaX : event.deltaY) * (event.deltaMode ? 30 : 1);
    if (isSideways) pan(px / 1000, "wheel");
    else zoom(2 ** clamp(px / 200, -2, 2), at.share, "wheel");
  }
  document.addEventListener("wheel", wheel, { passive: false });

  const KEYS = {
    w: (gesture) => zoom(0.5, 0.5, gesture),
    s: (gesture) => zoom(2, 0.5, gesture),
    a: (gesture) => pan(-0.25, gesture),
    d: (gesture) => pan(0.25, gesture),
    0: () => show(0, facts().end_ns),
  };
  jt.actions = { ...jt.actions, key: ({ key }) => KEYS[key]() };

  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.closest?.("input, select, textarea, .dash-dropdown-content");
    if (!facts() || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    KEYS[event.key.toLowerCase()]?.("keys");
  });
})();
