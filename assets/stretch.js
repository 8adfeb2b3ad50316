// Show a plot at another range of its x axis by moving what is already drawn. Plotly takes a tenth
// of a second or more to draw the timeline again, which is too long for each step of a held key.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const STRETCHED = ".overplot path:not(.point), .overplot image";
  // These keep their shape. Each is placed by a translation: from the plot's edge, or the axis's start.
  const FROM_EDGE = ":is(g.xtick, g.x2tick) text, path.xtick, path.x2tick, path.xgrid";
  const FROM_AXIS = ".overplot .point";

  // With no range, or the one that is drawn, everything goes back to its place.
  jt.stretch = function (plot, range) {
    const { range: drawn, _offset: offset, _length: length } = plot._fullLayout.xaxis;
    const isMoved = Boolean(range) && String(range) !== String(drawn);
    if (!isMoved && !plot.hasAttribute("data-stretched")) return;
    plot.toggleAttribute("data-stretched", isMoved);
    const [from, to] = range ?? drawn;
    const scale = (drawn[1] - drawn[0]) / (to - from);
    const shift = ((drawn[0] - from) / (to - from)) * length;
    for (const { style } of plot.querySelectorAll(STRETCHED)) {
      style.transform = isMoved ? `matrix(${scale}, 0, 0, 1, ${shift}, 0)` : "";
    }
    const inset = `inset(0 ${plot._fullLayout.width - offset - length}px 0 ${offset}px) view-box`;
    for (const { style } of plot.querySelectorAll(".overplot")) style.clipPath = isMoved ? inset : "";
    for (const [selector, start] of [[FROM_EDGE, offset], [FROM_AXIS, 0]]) {
      for (const element of plot.querySelectorAll(selector)) {
        const was = parseFloat(element.getAttribute("transform")?.split("(")[1]) - start;
        const now = was * scale + shift;
        element.style.translate = isMoved ? `${now - was}px` : "";
        element.style.visibility = isMoved && (now < -1 || now > length + 1) ? "hidden" : "";
      }
    }
  };
})();
