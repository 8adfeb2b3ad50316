// The values under the pointer on the timeline. Plotly's own hover picks the nearest point, which
// on a step is as often the next bucket's value as this one's.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const REACH_PX = 8;
  const box = Object.assign(document.createElement("div"), { id: "readout", hidden: true });

  const number = (value) =>
    value.toLocaleString("en-US", Number.isInteger(value) ? {} : { maximumSignificantDigits: 5 });

  function eventRows(facts, timeS, reachS) {
    let nearest = null;
    for (const { run, fields } of facts.events) {
      fields["Time (s)"].forEach((text, at) => {
        const distance = Math.abs(text - timeS);
        if (distance <= (nearest?.distance ?? reachS)) nearest = { distance, run, fields, at };
      });
    }
    if (!nearest) return [];
    const rows = Object.entries(nearest.fields).map(([name, texts]) => [name, texts[nearest.at]]);
    return facts.is_comparison ? [["Run", nearest.run], ...rows] : rows;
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
    const axis = plot._fullLayout["yaxis" + trace.yaxis.slice(1)];
    const row = Math.round(axis.p2d(event.clientY - plot.getBoundingClientRect().top - axis._offset));
    const value = trace.z[row]?.[trace.x.findIndex((edge) => edge > timeS) - 1];
    return value === undefined ? [] : [[`Events on core ${trace.meta.cpus[row]}`, number(value)]];
  }

  function markRows(trace, timeS, reachS) {
    const distances = Array.from(trace.x, (x) => Math.abs(x - timeS));
    const least = Math.min(...distances);
    return least <= reachS ? [[trace.meta.mark, trace.meta.texts[distances.indexOf(least)]]] : [];
  }

  function curveRows(plot, facts, timeS, reachS, event) {
    return plot._fullData.flatMap((trace, at) => {
      if (trace.type === "heatmap") return heatRow(plot, trace, timeS, event);
      if (trace.meta?.mark) return markRows(trace, timeS, reachS);
      const [value] = trace.meta?.label ? stepsAt(trace, timeS) : [];
      if (value === undefined) return [];
      const band = plot._fullData[at - 1];
      const [high, low] = band?.fill === "toself" ? stepsAt(band, timeS) : [];
      const spread = low < high ? ` (${number(low)} to ${number(high)})` : "";
      const name = trace.meta.label + (facts.is_comparison ? `, ${trace.meta.run}` : "");
      return [[name, `${number(value)} ${trace.meta.unit}${spread}`]];
    });
  }

  function update(event) {
    const plot = event.target.closest?.(".figure.tracks .js-plotly-plot");
    const facts = jt.shown?.facts;
    const at = plot?._fullLayout && facts?.events ? jt.timeAt(plot, event) : null;
    box.hidden = !at?.isInside || Boolean(event.buttons);
    if (box.hidden) return;
    const timeS = at.ns / 1e9;
    const pxS = (facts.to_ns - facts.from_ns) / 1e9 / plot._fullLayout.xaxis._length;
    const single = eventRows(facts, timeS, REACH_PX * pxS);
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
  document.addEventListener("jouletrace:shown", () => (box.hidden = true));
})();
