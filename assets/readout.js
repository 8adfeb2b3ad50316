// The values under the pointer on the timeline.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const REACH_PX = 8;
  const box = Object.assign(document.createElement("div"), { id: "readout", hidden: true });

  const number = (value) =>
    value.toLocaleString("en-US", Number.isInteger(value) ? {} : { maximumSignificantDigits: 5 });

  // The event whose dot is nearest on the screen. Cores often interrupt at almost the same time,
  // so time alone decides only where the pointer is near no dot.
  function eventRows(plot, facts, event) {
    const { left, top } = plot.getBoundingClientRect();
    let nearest = null;
    for (const trace of plot.data.filter(({ meta }) => meta?.events in facts.events)) {
      trace.x.forEach((timeS, at) => {
        const across = Math.abs(left + plot.x.toPx(timeS) - event.clientX);
        const distance = Math.hypot(across, top + plot.rows[trace.yaxis].toPx(trace.y[at]) - event.clientY);
        const rank = distance <= REACH_PX ? distance : REACH_PX + across;
        if (across <= REACH_PX && rank < (nearest?.rank ?? Infinity)) nearest = { rank, trace, at };
      });
    }
    if (!nearest) return [];
    const { run, fields } = facts.events[nearest.trace.meta.events];
    const rows = Object.entries(fields).map(([name, texts]) => [name, texts[nearest.at]]);
    return facts.is_comparison ? [["Run", run], ...rows] : rows;
  }

  // The steps that cover a time: one on a line, and a maximum and a minimum on a band.
  function stepsAt(trace, timeS) {
    const found = [];
    for (let at = 0; at + 1 < trace.x.length; at++) {
      const [from, to] = [trace.x[at], trace.x[at + 1]];
      if (Math.min(from, to) <= timeS && timeS < Math.max(from, to)) found.push(trace.y[at]);
    }
    return found;
  }

  function heatRow(plot, trace, timeS, event) {
    const px = event.clientY - plot.getBoundingClientRect().top;
    const row = trace.y.findIndex((edge) => plot.rows[trace.yaxis].toPx(edge) < px) - 1;
    const value = trace.z[row]?.[trace.x.findIndex((edge) => edge > timeS) - 1];
    return value === undefined ? [] : [[`Events on core ${trace.meta.cpus[row]}`, number(value)]];
  }

  function markRows(trace, timeS, reachS) {
    const distances = Array.from(trace.x, (x) => Math.abs(x - timeS));
    const least = Math.min(...distances);
    return least <= reachS ? [[trace.meta.mark, trace.meta.texts[distances.indexOf(least)]]] : [];
  }

  function curveRows(plot, facts, timeS, reachS, event) {
    return plot.data.flatMap((trace, at) => {
      if (trace.type === "heatmap") return heatRow(plot, trace, timeS, event);
      if (trace.meta?.mark) return markRows(trace, timeS, reachS);
      const [value] = trace.meta?.label ? stepsAt(trace, timeS) : [];
      if (value === undefined) return [];
      const band = plot.data[at - 1];
      const [high, low] = band?.fill === "toself" ? stepsAt(band, timeS) : [];
      const spread = low < high ? ` (${number(low)} to ${number(high)})` : "";
      const name = trace.meta.label + (facts.is_comparison ? `, ${trace.meta.run}` : "");
      return [[name, `${number(value)} ${trace.meta.unit}${spread}`]];
    });
  }

  function update(event) {
    const plot = event.target.closest?.(".figure.tracks canvas");
    const facts = jt.shown?.facts;
    const at = plot?.rows && !plot.previewed && facts?.events ? jt.timeAt(plot, event) : null;
    box.hidden = !at?.isInside || Boolean(event.buttons);
    if (box.hidden) return;
    const timeS = at.ns / 1e9;
    const pxS = (plot.x.to - plot.x.from) / (plot.x.end - plot.x.start);
    const single = eventRows(plot, facts, event);
    const digits = Math.min(9, Math.max(0, Math.ceil(-Math.log10(pxS))));
    const rows = single.length ? single : [["Time (s)", timeS.toFixed(digits)]];
    const cells = [...rows, ...curveRows(plot, facts, timeS, REACH_PX * pxS, event)].flat();
    box.replaceChildren(
      ...cells.map((textContent) => Object.assign(document.createElement("span"), { textContent })),
    );
    document.body.append(box);
    const fitsRight = event.clientX + box.offsetWidth + 32 < innerWidth;
    box.style.left = `${event.clientX + (fitsRight ? 16 : -16 - box.offsetWidth)}px`;
    box.style.top = `${Math.max(0, Math.min(event.clientY + 12, innerHeight - box.offsetHeight - 8))}px`;
  }

  document.addEventListener("pointermove", update);
  for (const name of ["jouletrace:shown", "keydown", "wheel"]) {
    document.addEventListener(name, () => (box.hidden = true), { passive: true });
  }
})();
