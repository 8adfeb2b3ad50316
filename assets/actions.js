// The buttons: copy the link, and save data and figures.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const METRES_PER_INCH = 0.0254;
  let toastTimer;

  jt.toast = function (message) {
    const toast = document.getElementById("toast");
    toast.textContent = message;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (toast.textContent = ""), 4000);
  };

  function save(blob, name) {
    const address = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href: address, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  }

  // Throws the server's own words if it refuses.
  jt.get = async function (path) {
    const response = await fetch(jt.route(path)).catch(() => null);
    if (!response) throw new Error("the server did not answer");
    if (response.ok) return response;
    const isWords = response.headers.get("Content-Type")?.startsWith("text/plain");
    throw new Error(isWords ? await response.text() : `the server answered ${response.status}`);
  };

  // A plain link would save a refusal as a failed download. Browsers keep a large blob on disk.
  jt.download = async function (path) {
    const response = await jt.get(path);
    save(await response.blob(), response.headers.get("Content-Disposition").match(/"(.*)"/)[1]);
  };

  // The address of the view on screen, once it shows all that was typed and all that is stored.
  jt.exportable = async function () {
    await jt.settled();
    await jt.catchUp();
    const search = await jt.settled();
    if (jt.shown.run_count === 0) throw new Error("this store has no runs yet");
    if (jt.shown.facts.failed) throw new Error("this view has no data to save");
    return search;
  };

  function crc32(bytes) {
    let crc = -1;
    for (const byte of bytes) {
      crc ^= byte;
      for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc >>> 0;
  }

  // A pHYs chunk after the header makes LaTeX and Word place the image at its intended width.
  function pngAtDpi(dataUrl, dpi) {
    const png = Uint8Array.from(atob(dataUrl.split(",")[1]), (letter) => letter.charCodeAt(0));
    const chunk = new Uint8Array(21);
    const fields = new DataView(chunk.buffer);
    fields.setUint32(0, 9);
    chunk.set(new TextEncoder().encode("pHYs"), 4);
    for (const at of [8, 12]) fields.setUint32(at, Math.round(dpi / METRES_PER_INCH));
    chunk[16] = 1;
    fields.setUint32(17, crc32(chunk.subarray(4, 17)));
    return new Blob([png.subarray(0, 33), chunk, png.subarray(33)], { type: "image/png" });
  }

  function svgInInches(dataUrl, layout, pxPerInch) {
    const markup = decodeURIComponent(dataUrl.slice(dataUrl.indexOf(",") + 1));
    const svg = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
    svg.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
    for (const side of ["width", "height"]) svg.setAttribute(side, `${layout[side] / pxPerInch}in`);
    return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  }

  async function saveImage({ figure: name, format }) {
    const size = document.getElementById("print-size").value;
    const search = await jt.withExportOptions(await jt.exportable());
    const response = await jt.get(`figure/${jt.shown.name}/${name}/${size}${search}`);
    const { figure, px_per_inch: pxPerInch, dpi: wantedDpi, notices } = await response.json();
    if (notices.length) jt.toast(notices.join(" "));
    const { width, height } = figure.layout;
    // Browsers refuse a canvas over about 16,000 px a side.
    const dpi = Math.min(wantedDpi, Math.floor((16000 / Math.max(width, height)) * pxPerInch));
    const scale = format === "png" ? dpi / pxPerInch : 1;
    const image = await window.Plotly.toImage(figure, { format, width, height, scale });
    const blob = format === "png" ? pngAtDpi(image, dpi) : svgInInches(image, figure.layout, pxPerInch);
    save(blob, `jouletrace-${name}${jt.shown.is_simulated ? "-simulated" : ""}.${format}`);
  }

  async function saveTable() {
    const search = await jt.exportable();
    await jt.download(`export/${jt.shown.name}.csv${search}`);
  }

  // Browsers allow a copy only just after the click, so it cannot wait for a slow answer. That
  // answer adds the defaults to the address, which is then copied again if the browser still allows.
  async function copyLink() {
    const answered = jt.settled().catch(() => null);
    const copied = location.href;
    await jt.copyText(copied, "Link");
    if ((await answered) !== null && location.href !== copied) {
      await jt.copyText(location.href, "Link").catch(() => null);
    }
  }

  jt.copyText = async function (text, what) {
    if (navigator.clipboard) {
      await navigator.clipboard.writeText(text);
    } else {
      // Pages served over plain HTTP from another machine have no clipboard API.
      const field = Object.assign(document.createElement("textarea"), { value: text });
      document.querySelector(".bar").append(field);
      field.select();
      const isCopied = document.execCommand("copy");
      field.remove();
      if (!isCopied) throw new Error("select it and copy it by hand");
    }
    jt.toast(`${what} copied`);
  };

  jt.actions = {
    ...jt.actions,
    copy: copyLink,
    csv: saveTable,
    image: saveImage,
    unzoom: ({ figure }) => jt.unzoom(figure),
  };

  document.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-action]");
    if (!button) return;
    try {
      await jt.actions[button.dataset.action](button.dataset);
    } catch (error) {
      jt.toast(`That did not work: ${error.message}`);
    }
  });

  // Escape closes one thing. This looks first, before a menu has had the key and closed itself.
  function closeDrawer(event) {
    if (event.key !== "Escape") return;
    const above = ".dash-dropdown-content, dialog[open], :popover-open, .presets[open]";
    if (event.target.dataset?.term && document.querySelector("#meaning:not(:empty)")) return;
    if (!document.querySelector(above)) document.querySelector(".drawer .close")?.click();
  }
  window.addEventListener("keydown", closeDrawer, true);
})();
