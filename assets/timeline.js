// Move the timeline's window by drag, wheel and keys. Times are whole nanoseconds.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const NARROWEST_NS = 10;
  const LEAST_DRAG_PX = 4;
  const SAME_SCROLL_MS = 300;
  const TRACKS = ".figure.tracks canvas";
  // The window last asked for, while its answer is on the way.
  let asked = null;
  let drag = null;
  let scrolledAt = -Infinity;

  const facts = () => (jt.shown?.name === "timeline" && jt.shown.facts.end_ns ? jt.shown.facts : null);
  const isOverview = (plot) => Boolean(plot.closest(".overview"));
  const seconds = (ns) => (ns / 1e9).toFixed(9).replace(/\.?0+$/, "") || "0";
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

  const isAwaited = () => asked?.search === location.search;
  const current = () => (isAwaited() ? asked.limits : [facts().from_ns, facts().to_ns]);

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
    preview();
  }

  // Shows the window that was asked for with the values that are already here.
  function preview() {
    const plot = document.querySelector(TRACKS);
    if (plot?.layout) jt.preview(plot, isAwaited() ? asked.limits.map((ns) => ns / 1e9) : null);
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
    const { start, end } = plot.x;
    const px = event.clientX - plot.getBoundingClientRect().left;
    const share = clamp((px - start) / (end - start), 0, 1);
    const [from, to] = isOverview(plot) ? [0, facts().end_ns] : current();
    return { share, ns: from + share * (to - from), isInside: px >= start && px <= end };
  };

  // Shades a stretch of a plot. The stylesheet draws it.
  function shade(plot, name, first, second) {
    const { l: left, r: right } = plot.layout.margin;
    const { style } = plot.parentElement;
    const across = `(100% - ${left + right}px)`;
    style.setProperty(`--${name}-left`, `calc(${left}px + ${across} * ${Math.min(first, second)})`);
    style.setProperty(`--${name}-width`, `max(2px, ${across} * ${Math.abs(second - first)})`);
  }

  function markWindow() {
    const plot = document.querySelector(".overview canvas");
    if (facts() && plot?.layout?.margin) shade(plot, "window", ...current().map((ns) => ns / facts().end_ns));
  }
  for (const name of ["jouletrace:figure", "jouletrace:shown"]) {
    for (const follow of [markWindow, preview]) document.addEventListener(name, follow);
  }

  function plotOf({ target }) {
    const plot = target.closest?.(".painted .sheet")?.querySelector("canvas");
    return facts() && plot?.rows ? plot : null;
  }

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
    // With Ctrl, the wheel is the browser's own zoom.
    if (event.ctrlKey || event.metaKey) return;
    // A page that is being scrolled goes on scrolling when the plot passes under the pointer.
    const isScrolling = event.timeStamp - scrolledAt < SAME_SCROLL_MS;
    if (!plot || isOverview(plot) || isScrolling) return void (scrolledAt = event.timeStamp);
    const [from, to] = current();
    const at = jt.timeAt(plot, event);
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    // With nothing left to zoom out of, the wheel scrolls the page as usual.
    const isWhole = to - from >= facts().end_ns;
    if (!at.isInside || (isWhole && event.deltaY >= 0)) return void (scrolledAt = event.timeStamp);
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
    0: (gesture) => show(0, facts().end_ns, gesture && "reset"),
  };
  const savePerfetto = async () => jt.download(`export/timeline.pftrace${await jt.exportable()}`);
  jt.actions = { ...jt.actions, key: ({ key }) => KEYS[key](), perfetto: savePerfetto };

  function keyOf(event) {
    const isTyping = event.target.closest?.("input, select, textarea, dialog, .dash-dropdown-content");
    if (!facts() || isTyping || event.ctrlKey || event.metaKey || event.altKey) return null;
    return KEYS[event.key.toLowerCase()];
  }
  document.addEventListener("keydown", (event) => keyOf(event)?.("keys"));
  // A menu that was just closed still has the focus, and would open to search for the letter.
  document.addEventListener("keyup", (event) => keyOf(event) && event.stopPropagation(), true);

  // "Jump to" stands far below the track that will show its event.
  document.addEventListener("click", (event) => {
    const track = event.target.closest("[data-jump]")?.dataset.jump;
    const plot = document.querySelector(TRACKS);
    if (!track || !plot?.rows || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const title = plot.layout.annotations.find(({ name }) => name === track);
    const row = title && plot.rows[title.yref.split(" ")[0]];
    const foot = row ? plot.getBoundingClientRect().top + scrollY + row.start : 0;
    window.scrollTo(0, foot < innerHeight ? 0 : foot - innerHeight / 2);
  });
})();
