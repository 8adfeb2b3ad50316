// Paint the timeline's figures on a canvas. Plotly takes a tenth of a second to draw them, which is
// too long for a zoom or a held key. It still draws the saved figures, from the same description.
//
// This knows only what layouts/timeline uses: rows on one time axis, with lines, filled outlines,
// marks and heat maps. A browser test compares its picture with plotly's.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const ARRAYS = { f8: Float64Array, f4: Float32Array, u2: Uint16Array, u4: Uint32Array };
  // Plotly's patterns, in pixels.
  const DASHES = { dot: [3, 3], dash: [9, 9], dashdot: [9, 3, 3, 3], longdash: [15, 15], longdashdot: [15, 6, 3, 6] };
  const PREFIXES = ["n", "µ", "m", "", "k", "M", "G", "T"];
  const Y_TICKS = 5;
  // The share of a row that stays free above its greatest value.
  const HEADROOM = 0.05;
  // Dashing a line that reached millions of pixels off the screen would take seconds.
  const FAR_PX = 10000;
  const heatCanvas = document.createElement("canvas");

  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

  // Undoes `numbers` of layouts/figures.py.
  function unpacked(packed) {
    if (!packed?.bdata) return Array.from(packed ?? [], (value) => value ?? NaN);
    const text = atob(packed.bdata);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const values = new ARRAYS[packed.dtype](bytes.buffer);
    if (!packed.shape) return values;
    const [rows, columns] = packed.shape.split(",").map(Number);
    return Array.from({ length: rows }, (_, row) => values.subarray(row * columns, (row + 1) * columns));
  }

  // Puts the values `from` and `to` at the pixels `start` and `end`.
  function scale([from, to], start, end, isLog) {
    const pxPerUnit = (end - start) / (to - from);
    const toPx = (value) => clamp(start + ((isLog ? Math.log10(value) : value) - from) * pxPerUnit, -FAR_PX, FAR_PX);
    return { from, to, start, end, toPx };
  }

  function rangeFromZero(traces) {
    let most = 0;
    for (const { y } of traces) for (const value of y) if (value > most) most = value;
    return [0, most / (1 - HEADROOM) || 1];
  }

  // The least of 1, 2, 5, 10, … that is at least this large.
  function roundStep(least) {
    const decade = 10 ** Math.floor(Math.log10(least));
    return decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
  }

  function multiples(step, { from, to }) {
    // In binary, a multiple that stands at an end of the axis may miss it by a hair.
    const [first, last] = [Math.ceil(from / step - 1e-4), Math.floor(to / step + 1e-4)];
    return Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
  }

  const digits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 }).format;

  function valueLabel(value) {
    if (!value || (value > 9e-4 && value < 1e5)) return digits(value);
    const thousands = clamp(Math.floor(Math.log10(value) / 3 + 1e-9), -3, 4);
    return digits(value / 1000 ** thousands) + PREFIXES[thousands + 3];
  }

  function valueTicks(axis, y) {
    if (axis.tickvals) return axis.tickvals.map((value, at) => [value, axis.ticktext?.[at] ?? axis.tickprefix + value]);
    const values = axis.type === "log"
      ? multiples(Math.max(axis.dtick, Math.ceil((y.to - y.from) / Y_TICKS)), y).map((exponent) => 10 ** exponent)
      : multiples(roundStep((y.to - y.from) / Y_TICKS), y);
    return values.map((value) => [value, valueLabel(value)]);
  }

  // As many as have room for their labels, which grow longer as the window narrows.
  function timeTicks(context, x) {
    const decimals = (step) => clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 9);
    const labelPx = context.measureText(x.to.toFixed(decimals((x.to - x.from) / 10))).width;
    const step = roundStep(Math.max(1e-9, ((x.to - x.from) * (labelPx + 50)) / (x.end - x.start)));
    return multiples(step, x).map((value) => [value, value ? value.toFixed(decimals(step)) : "0"]);
  }

  // Setting a size, even the same one, allocates the pixels again.
  function blank(canvas, width, height) {
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    return context;
  }

  function rule(context, colour, left, top, width, height) {
    context.fillStyle = colour;
    context.fillRect(Math.round(left), Math.round(top), width, height);
  }

  function write(context, colour, words, x, y, textAlign) {
    Object.assign(context, { fillStyle: colour, textAlign }).fillText(words, x, y);
  }

  // `outward` is 1 for labels below the axis, and -1 for labels above it.
  function paintTimeAxis(context, axis, x, ticks, at, outward, width) {
    rule(context, axis.linecolor, x.start, at, x.end - x.start, 1);
    for (const [value, label] of ticks) {
      const [words, px] = [label + (axis.ticksuffix ?? ""), x.toPx(value)];
      rule(context, axis.tickcolor, px, at + Math.min(0, outward * axis.ticklen), 1, axis.ticklen + 1);
      const fits = px + context.measureText(words).width / 2 <= width;
      if (fits) write(context, axis.tickfont.color, words, px, at + 1 + 11 * outward, "center");
    }
  }

  function paintRow(context, axis, x, y, ticks) {
    for (const [value] of ticks) rule(context, axis.gridcolor, x.toPx(value), y.end, 1, y.start - y.end);
    rule(context, axis.linecolor, x.start - 1, y.end, 1, y.start - y.end);
    for (const [value, label] of valueTicks(axis, y)) {
      const px = y.toPx(value);
      if (axis.showgrid !== false) rule(context, axis.gridcolor, x.start, px, x.end - x.start, 1);
      rule(context, axis.tickcolor, x.start - 1 - axis.ticklen, px, axis.ticklen, 1);
      write(context, axis.tickfont.color, label, x.start - 7, px + 1, "right");
    }
  }

  function paintLine(context, trace, x, y) {
    const { color, width, dash, shape } = trace.line;
    const path = new Path2D();
    // The height of the point before, or NaN after a break.
    let level = NaN;
    trace.x.forEach((time, at) => {
      const [across, up] = [x.toPx(time), y.toPx(trace.y[at])];
      if (Number.isNaN(level)) path.moveTo(across, up);
      else if (!Number.isNaN(up)) {
        if (shape === "hv") path.lineTo(across, level);
        path.lineTo(across, up);
      }
      level = up;
    });
    context.beginPath();
    context.rect(x.start, y.end - 1, x.end - x.start, y.start - y.end + 2);
    context.clip();
    if (trace.fill) {
      const area = new Path2D(path);
      if (trace.fill === "tozeroy") for (const end of [x.end, x.start]) area.lineTo(end, y.start);
      Object.assign(context, { fillStyle: trace.fillcolor }).fill(area);
    }
    context.setLineDash(DASHES[dash] ?? []);
    Object.assign(context, { strokeStyle: color, lineWidth: width }).stroke(path);
  }

  function paintMarks(context, trace, x, y) {
    const { color, size, symbol, line } = trace.marker;
    Object.assign(context, { fillStyle: color, textAlign: "center" });
    trace.x.forEach((time, at) => {
      const [across, up] = [x.toPx(time), y.toPx(trace.y[at])];
      if (time < x.from || time > x.to) return;
      if (trace.meta?.character) context.fillText(trace.meta.character, across, up);
      else if (symbol) context.fillRect(across - line.width / 2, up - 0.7 * size, line.width, 1.4 * size);
      else {
        context.beginPath();
        context.arc(across, up, size / 2, 0, 2 * Math.PI);
        context.fill();
      }
    });
  }

  // A column of pixels shows the greatest of its buckets, so that a spike shows in any window.
  function paintHeat(context, trace, x, y) {
    const stops = trace.colorscale.map(([share, hex]) => [share, hex.match(/\w\w/g).map((pair) => parseInt(pair, 16))]);
    const width = Math.round((x.end - x.start) * devicePixelRatio);
    const edges = trace.x.map((time) => Math.round((x.toPx(time) - x.start) * devicePixelRatio));
    const image = new ImageData(width, trace.z.length);
    trace.z.forEach((counts, row) => {
      const columns = new Uint32Array(width);
      counts.forEach((count, at) => {
        const end = Math.min(width, Math.max(edges[at] + 1, edges[at + 1]));
        for (let px = Math.max(0, edges[at]); px < end; px++) columns[px] = Math.max(columns[px], count);
      });
      columns.forEach((count, px) => {
        if (!count) return;
        const share = count / trace.zmax;
        const above = stops.findIndex((stop) => stop[0] >= share);
        const low = stops[above - 1], high = stops[above];
        const way = (share - low[0]) / (high[0] - low[0]);
        const place = 4 * ((trace.z.length - 1 - row) * width + px);
        for (let at = 0; at < 3; at++) image.data[place + at] = low[1][at] + (high[1][at] - low[1][at]) * way;
        image.data[place + 3] = 255;
      });
    });
    blank(heatCanvas, width, trace.z.length).putImageData(image, 0, 0);
    const [foot, head] = [y.toPx(trace.y[0]), y.toPx(trace.y.at(-1))];
    context.imageSmoothingEnabled = false;
    context.drawImage(heatCanvas, x.start, head, x.end - x.start, foot - head);
  }

  // The legend has a place of its own above the canvas, so it needs no margin.
  const topPx = (layout) => (layout.showlegend ? 0 : layout.margin.t);

  // Leaves the scales on the canvas, as `x` and as `rows` by the name of each y axis.
  function paint(canvas) {
    const { data, layout, size } = canvas;
    const { xaxis, xaxis2: ruler, margin } = layout;
    if (!xaxis || !size?.width) return;
    const context = blank(canvas, ...[size.width, size.height].map((px) => Math.round(px * devicePixelRatio)));
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: `${xaxis.tickfont.size}px ${layout.font.family}`, textBaseline: "middle" });
    const x = (canvas.x = scale(canvas.previewed ?? xaxis.range, margin.l, size.width - margin.r));
    const paper = scale([0, 1], size.height - margin.b, topPx(layout));
    const ticks = timeTicks(context, x);
    canvas.rows = {};
    for (const name of new Set(data.map((trace) => trace.yaxis))) {
      const axis = layout[name.replace("y", "yaxis")];
      const traces = data.filter((trace) => trace.yaxis === name);
      const ends = (axis.domain ?? [0, 1]).map(paper.toPx);
      const y = (canvas.rows[name] = scale(axis.range ?? rangeFromZero(traces), ...ends, axis.type === "log"));
      if (axis.visible) paintRow(context, axis, x, y, ticks);
      for (const trace of traces) {
        context.save();
        (trace.type === "heatmap" ? paintHeat : trace.marker ? paintMarks : trace.line && paintLine)?.(context, trace, x, y);
        context.restore();
      }
    }
    paintTimeAxis(context, xaxis, x, ticks, paper.start, 1, size.width);
    if (ruler) paintTimeAxis(context, ruler, x, ticks, paper.toPx(ruler.position), -1, size.width);
    for (const { x0, y0, y1, line } of layout.shapes ?? []) {
      paintLine(context, { x: [x0, x0], y: [y0, y1], line }, x, paper);
    }
  }

  // Paint what the canvas already has at another range of time. With null, its own range returns.
  jt.preview = function (canvas, range) {
    if (String(range) === String(canvas.layout.xaxis?.range)) range = null;
    if (String(range) === String(canvas.previewed ?? null)) return;
    canvas.previewed = range;
    paint(canvas);
  };

  const element = (...described) => window.React.createElement(...described);

  // Of plotly's markup only bold, colour and size are obeyed. A template runs and loads nothing.
  function words(markup) {
    const template = Object.assign(document.createElement("template"), { innerHTML: markup });
    const copy = (node) => {
      if (!node.style) return node.textContent;
      const style = { color: node.style.color, fontSize: node.style.fontSize };
      return element(node.tagName === "B" ? "b" : "span", { style }, ...[...node.childNodes].map(copy));
    };
    return [...template.content.childNodes].map(copy);
  }

  // Titles are text of the page, so that they can be found, read aloud and explained.
  function titles(layout) {
    const { l, r, b } = layout.margin;
    const above = (layout.annotations ?? []).map(({ text, yref }) => {
      const { domain } = layout[yref.replace(/y(\d*) domain/, "yaxis$1")];
      return element("span", { style: { bottom: `${100 * domain[1]}%` } }, ...words(text));
    });
    const below = element("span", { className: "time" }, ...words(layout.xaxis.title.text));
    const style = { inset: `${topPx(layout)}px ${r}px ${b}px ${l}px` };
    return element("div", { className: "titles", style }, ...above, below);
  }

  function legend({ data, layout }) {
    const key = ({ name, line }) => element("span", { style: { "--key": line.color } }, ...words(name));
    const style = { marginLeft: layout.margin.l };
    return element("div", { className: "keys", style }, ...data.filter(({ name }) => name).map(key));
  }

  // The component behind `graph(is_painted=True)` in layouts/components.py.
  jt.Painted = function ({ figure }) {
    const { useLayoutEffect, useRef } = window.React;
    const [{ layout }, ref] = [figure, useRef()];
    useLayoutEffect(() => {
      const canvas = ref.current;
      const observer = new ResizeObserver(([{ contentRect }]) => paint(Object.assign(canvas, { size: contentRect })));
      observer.observe(canvas);
      return () => observer.disconnect();
    }, []);
    useLayoutEffect(() => {
      const data = figure.data.map(({ x, y, z, ...rest }) => (
        { yaxis: "y", ...rest, x: unpacked(x), y: unpacked(y), z: unpacked(z) }
      ));
      const canvas = Object.assign(ref.current, { data, layout, previewed: null });
      // This may be the answer to an earlier step of a gesture, which a listener then previews.
      canvas.dispatchEvent(new CustomEvent("jouletrace:figure", { bubbles: true }));
      if (!canvas.previewed) paint(canvas);
    }, [figure]);
    return element(
      "div",
      { className: "painted" },
      layout.showlegend && legend(figure),
      element("div", { className: "sheet" }, element("canvas", { ref }), layout.xaxis && titles(layout)),
    );
  };
})();
