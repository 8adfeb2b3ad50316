// The grid of runs. It shows the page that the server sent, and turns its headings into URLs.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const WIDEST_PX = 360;
  // In a narrower window, pinned columns would leave no room for the others.
  const LEAST_PINNING_PX = 700;
  // What the grid was last given, by its API: each visit to the page makes a new grid.
  const given = new WeakMap();
  const columnNamed = (name) => jt.shown?.facts.columns?.find((column) => column.name === name);

  class Cell {
    init({ value, data, colDef: { colId: name } }) {
      const address = data.links[name];
      this.gui = element(address ? "a" : "span", { textContent: value });
      if (address) this.gui.setAttribute("href", address);
      if (name === "status") this.gui.className = `status ${value}`;
      if (name === "run_id") this.gui.textContent = value.slice(0, 8);
    }
    getGui() {
      return this.gui;
    }
    refresh() {
      return false;
    }
  }

  function showFilter(box) {
    const { filter = "", is_refused: isRefused = false } = columnNamed(box.dataset.column) ?? {};
    // Writing the same text again would still undo the selection that Tab made.
    if (box.value !== filter) box.value = filter;
    box.ariaInvalid = isRefused;
  }

  class FilterBox {
    init({ column }) {
      const name = column.getColId();
      const help = columnNamed(name)?.help ?? "";
      const labels = { title: help, ariaLabel: help, placeholder: "Filter" };
      this.box = element("input", { spellcheck: false, ...labels });
      this.box.dataset.column = name;
      showFilter(this.box);
      this.box.addEventListener("input", () => (this.box.dataset.isEdited = "true"));
      this.box.addEventListener("change", () => {
        delete this.box.dataset.isEdited;
        changeFilter(name, this.box.value.trim());
      });
      // Enter moves the grid's focus out of the box, where the user may want to try again.
      this.box.addEventListener("keydown", (event) => event.key === "Enter" && event.stopPropagation());
    }
    getGui() {
      return this.box;
    }
    onParentModelChanged() {}
  }

  function changeFilter(name, text) {
    if (!jt.shown) return;
    const others = jt.parameters().getAll("filter").filter((old) => !old.startsWith(name + ":"));
    jt.change({ filter: text ? [...others, `${name}:${text}`] : others, page: null });
  }

  function sortChanged({ api, source }) {
    if (source !== "uiColumnSorted") return;
    const sorted = api.getColumnState().filter((column) => column.sort);
    sorted.sort((a, b) => a.sortIndex - b.sortIndex);
    jt.change({ sort: sorted.map((c) => (c.sort === "desc" ? "-" : "") + c.colId), page: null });
  }

  // As wide as each column's longest cell, so that no word is cut. Reasons and paths have no end.
  function widths(columns, rows) {
    const pen = element("canvas").getContext("2d");
    pen.font = `12.5px ${getComputedStyle(document.body).fontFamily}`;
    return columns.map(({ name, width_px: least }, at) => {
      if (["run_id", "notes", "source"].includes(name)) return least;
      const longest = Math.max(0, ...rows.map(({ cells }) => pen.measureText(cells[at]).width));
      return Math.max(least, Math.min(Math.ceil(longest) + (name === "status" ? 34 : 17), WIDEST_PX));
    });
  }

  function definition({ name, heading, is_numeric, is_pinned }, width, at, all) {
    return {
      colId: name,
      headerName: heading,
      headerTooltip: name,
      wrapHeaderText: true,
      width,
      flex: null,
      ...(at === all.length - 1 && { flex: 1, minWidth: Math.min(width, 220) }),
      pinned: is_pinned && innerWidth >= LEAST_PINNING_PX ? "left" : null,
      type: is_numeric ? "rightAligned" : [],
      cellDataType: false,
      valueGetter: ({ data }) => data.cells[at],
      tooltipValueGetter: ({ data }) => (name === "status" ? data.reasons : data.cells[at]),
      cellRenderer: is_pinned ? Cell : undefined,
      // The rows arrive in order.
      comparator: () => 0,
      filter: name !== "has_trace",
      floatingFilter: name !== "has_trace",
      floatingFilterComponent: FilterBox,
      suppressFloatingFilterButton: true,
      suppressHeaderFilterButton: true,
    };
  }

  function followLink({ event }) {
    if (event.key === "Enter") event.target.querySelector("a")?.click();
  }

  // After "--", an id that starts with "-" is no flag. Elsewhere it would swallow an added --store.
  const listed = (ids) => (ids.some((id) => /^'?-/.test(id)) ? ["--", ...ids] : ids).join(" ");
  const COMMANDS = {
    exclude: (ids) => `exclude --reason 'WHY' ${listed(ids)}`,
    clear: (ids) => `exclude --clear ${listed(ids)}`,
    set: (ids) => `set ${ids.map((id) => `--run=${id}`).join(" ")} COLUMN=VALUE`,
    copy: (ids) => `copy --to NEW_STORE ${listed(ids)}`,
  };
  // Each ticked run's id as the shell needs it. Ticks outlast a change of page, sort or filter.
  const ticked = new Map();

  function showCommand(verb = "exclude") {
    const panel = document.querySelector(".run-commands");
    const command = `jouletrace store ${COMMANDS[verb]([...ticked.values()])}`;
    panel.classList.toggle("shown", ticked.size > 0);
    panel.querySelector(".ticked").textContent = `${ticked.size} ticked`;
    panel.querySelector(".command").textContent = command;
    return command;
  }

  function ticksChanged({ api, source }) {
    if (source === "api" || source === "rowDataChanged") return;
    api.forEachNode((row) =>
      row.isSelected() ? ticked.set(row.data.id, row.data.shell_word) : ticked.delete(row.data.id),
    );
    showCommand();
  }

  jt.actions = { ...jt.actions, runCommand: ({ verb }) => jt.copyText(showCommand(verb), "Command") };

  function fill(api, { columns, rows }, search) {
    const before = given.get(api);
    const parameters = new URLSearchParams(search);
    const names = columns.map((c) => c.name).join("\n");
    // Columns only grow, so that they keep their places from one page of rows to the next.
    const kept = before?.names === names ? before.widths : [];
    const fitted = widths(columns, rows).map((width, at) => Math.max(width, kept[at] ?? 0));
    const now = { names, widths: fitted, rows: rows.map((r) => r.id).join() };
    given.set(api, now);
    if (!before) {
      api.addEventListener("sortChanged", sortChanged);
      api.addEventListener("cellKeyDown", followLink);
      api.addEventListener("selectionChanged", ticksChanged);
      ticked.clear();
    }
    if (before?.names !== names) {
      api.setGridOption("columnDefs", columns.map((c, at) => definition(c, fitted[at], at, columns)));
    } else {
      const grown = columns.map((c, at) => ({ key: c.name, newWidth: fitted[at] }));
      api.setColumnWidths(grown.filter((_, at) => fitted[at] > kept[at]));
    }
    const state = columns.map((c) => ({ colId: c.name, sort: c.sort, sortIndex: c.sort_place }));
    api.applyColumnState({ state });
    api.setGridOption("rowClassRules", { chosen: ({ data }) => data.id === parameters.get("run") });
    api.setGridOption("rowData", rows);
    api.forEachNode((row) => ticked.has(row.data.id) && row.setSelected(true));
    showCommand();
    if (rows.length && before && before.rows !== now.rows) api.ensureIndexVisible(0);
    for (const box of document.querySelectorAll("#runs-grid input[data-column]")) {
      const isBeingTyped = box === document.activeElement && box.dataset.isEdited;
      if (!isBeingTyped) showFilter(box);
    }
  }

  document.addEventListener("jouletrace:shown", async () => {
    const shown = jt.shown;
    if (shown.name !== "runs" || shown.search !== location.search) return;
    const card = document.querySelector(".card.runs");
    card.classList.toggle("unused", !shown.facts.rows);
    if (!shown.facts.rows) return;
    const api = await window.dash_ag_grid.getApiAsync("runs-grid").catch(() => null);
    if (!api || jt.shown !== shown) return;
    fill(api, shown.facts, shown.search);
    card.style.setProperty("--rows", shown.facts.rows.length);
    card.dataset.search = shown.search;
  });
})();
