// The Explore page: selections go into the address, and a drag turns the three-axis plot.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const MOST_LASSO_CORNERS = 40;
  const DEGREES_PER_PX = 0.4;
  const LEAST_DRAG_PX = 4;
  // An outline names a panel, so the panels on screen must stay as they are.
  const nothing = () => {
    const focus = new URLSearchParams(location.search).get("focus");
    return { select: null, point: null, open: null, focus };
  };
  let hasTurned = false;

  // As many digits as tell one pixel from the next.
  function rounded(axis, value) {
    const pixel = Math.abs(axis.p2d(axis.d2p(value) + 1) - value);
    const digits = Math.ceil(Math.log10(Math.abs(value) / pixel || 1)) + 1;
    const text = String(+value.toPrecision(Math.min(Math.max(digits, 1), 15)));
    return text.replace("e+", "e").replace(/0{4,}$/, (zeros) => (/[.e]/.test(text) ? zeros : `e${zeros.length}`));
  }

  function outline(plot, places) {
    const number = Object.keys(places).find((name) => name.startsWith("x")).slice(1);
    const [xs, ys] = ["x", "y"].map((name) =>
      places[name + number].map((value) => rounded(plot._fullLayout[`${name}axis${number}`], value)),
    );
    const step = Math.ceil(xs.length / MOST_LASSO_CORNERS);
    const corners = xs.map((x, at) => `${x},${ys[at]}`).filter((_, at) => at % step === 0);
    return [number || 1, ...corners].join(":");
  }

  jt.plotScripts = {
    ...jt.plotScripts,
    explore: {
      plotly_selected(plot, event) {
        const places = event?.range ?? event?.lassoPoints;
        if (places) jt.change({ ...nothing(), select: outline(plot, places) });
      },
      plotly_click(plot, event) {
        const point = event.points[0].customdata;
        if (point && !hasTurned) jt.change({ ...nothing(), point });
      },
    },
  };

  // The rotation of models/explore/cube.py, as rows for right, up and away.
  function rotation({ turn, tilt }) {
    const [t, p] = [turn, tilt].map((degrees) => (degrees * Math.PI) / 180);
    const { sin, cos } = Math;
    return [
      [cos(t), 0, sin(t)],
      [-sin(t) * sin(p), cos(p), cos(t) * sin(p)],
      [-sin(t) * cos(p), -sin(p), cos(t) * cos(p)],
    ];
  }
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

  // Each panel's dots, turned back to their places in the cube.
  function clouds(plot) {
    const rows = rotation(plot.layout.meta.camera);
    const columns = [0, 1, 2].map((at) => rows.map((row) => row[at]));
    return plot.calcdata
      .filter((points) => points[0].trace.meta?.depths)
      .map((points) => {
        const { meta, marker, xaxis, yaxis } = points[0].trace;
        return {
          axes: [xaxis, yaxis].map((id) => plot._fullLayout[`${id[0]}axis${id.slice(1)}`]),
          dots: points.map((point, at) => ({
            place: columns.map((column) => dot(column, [point.x, point.y, meta.depths[at]])),
            colour: point.mcc ?? point.mc ?? marker.color,
            radius: point.mrc ?? 4,
            opacity: point.mo ?? 1,
          })),
        };
      });
  }

  // A canvas follows the pointer, since redrawing thousands of SVG points would lag behind it.
  function sketch(canvas, panels, camera) {
    const pen = canvas.getContext("2d");
    const rows = rotation(camera);
    pen.globalAlpha = 1;
    pen.fillStyle = "#fff";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.strokeStyle = "#c9cfd8";
    for (const { axes, dots } of panels) {
      const pixel = (place) => axes.map((axis, at) => axis._offset + axis.l2p(dot(rows[at], place)));
      const corner = (bits) => pixel([1, 2, 4].map((bit) => (bits & bit ? 0.5 : -0.5)));
      pen.globalAlpha = 1;
      pen.beginPath();
      for (let bits = 0; bits < 8; bits++) {
        for (const bit of [1, 2, 4].filter((bit) => !(bits & bit))) {
          pen.moveTo(...corner(bits));
          pen.lineTo(...corner(bits | bit));
        }
      }
      pen.stroke();
      dots.sort((a, b) => dot(rows[2], b.place) - dot(rows[2], a.place));
      for (const { place, colour, radius, opacity } of dots) {
        Object.assign(pen, { fillStyle: colour, globalAlpha: opacity });
        pen.beginPath();
        pen.arc(...pixel(place), radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  function startTurning(start) {
    hasTurned = false;
    const plot = start.target.closest?.(".explore .js-plotly-plot");
    const first = plot?.layout?.meta?.camera;
    if (!first || start.button) return;
    const canvas = Object.assign(document.createElement("canvas"), { className: "turning" });
    Object.assign(canvas, { width: plot.clientWidth, height: plot.clientHeight });
    const panels = clouds(plot);
    const gesture = new AbortController();
    let camera = first;

    function move(event) {
      const [right, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
      if (!hasTurned && Math.hypot(right, down) < LEAST_DRAG_PX) return;
      if (!hasTurned) plot.querySelector(".svg-container").append(canvas);
      hasTurned = true;
      const turn = Math.round(first.turn - right * DEGREES_PER_PX);
      const tilt = Math.round(first.tilt + down * DEGREES_PER_PX);
      camera = { turn: (((turn % 360) + 540) % 360) - 180, tilt: Math.min(Math.max(tilt, 0), 90) };
      sketch(canvas, panels, camera);
    }

    function finish() {
      gesture.abort();
      if (camera.turn === first.turn && camera.tilt === first.tilt) return canvas.remove();
      document.addEventListener("jouletrace:shown", () => canvas.remove(), { once: true });
      jt.change({ ...camera, select: null });
    }

    const options = { capture: true, signal: gesture.signal };
    document.addEventListener("pointermove", move, options);
    for (const name of ["pointerup", "pointercancel"]) document.addEventListener(name, finish, options);
  }
  document.addEventListener("pointerdown", startTurning, true);

  function closePresets(event) {
    const menu = document.querySelector(".presets[open]");
    const isAway = event.type === "click" && !event.target.closest(".presets > summary");
    if (menu && (isAway || event.key === "Escape")) menu.open = false;
  }
  for (const name of ["click", "keydown"]) document.addEventListener(name, closePresets);
})();
