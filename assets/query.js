// The Query page's editor. Its text joins the address only when it is run.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const MOST_LINES = 18;
  // The editor and the query that it was last given, so that no answer overwrites typing.
  let filled = { editor: null, sql: null };

  const editor = () => document.getElementById("sql");

  function update() {
    const box = editor();
    box.rows = Math.min(Math.max(box.value.split("\n").length, 3), MOST_LINES);
    const isEdited = box.value !== jt.shown?.facts.sql && box.value !== jt.parameters().get("sql");
    document.getElementById("sql-state").textContent = isEdited ? "Not run yet: press Ctrl+Enter" : "";
  }

  function run() {
    const sql = editor().value;
    if (!sql.trim()) return jt.toast("Type a query, or choose an example");
    filled = { editor: editor(), sql };
    // A choice of axes stays for as long as the answer has its columns.
    jt.change({ sql, page: null, zoom: null, plot: null });
    update();
  }

  function insert({ column }) {
    const box = editor();
    const name = /^[a-z_][a-z0-9_]*$/.test(column) ? column : `"${column.replaceAll('"', '""')}"`;
    box.setRangeText(name, box.selectionStart, box.selectionEnd, "end");
    box.focus();
    update();
  }

  document.addEventListener("jouletrace:shown", () => {
    const box = editor();
    if (!box) return;
    const sql = jt.shown.facts.sql ?? jt.parameters().get("sql") ?? "";
    box.closest(".editor").hidden = Boolean(jt.shown.facts.is_off) || jt.shown.run_count === 0;
    if (filled.editor !== box || filled.sql !== sql) box.value = sql;
    filled = { editor: box, sql };
    update();
  });

  // Choosing the example that is already shown still undoes any typing.
  document.addEventListener("click", (event) => event.target.closest(".editor a") && (filled.sql = null));
  document.addEventListener("input", (event) => event.target === editor() && update());
  document.addEventListener("keydown", (event) => {
    if (event.target !== editor() || event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run();
  });
  jt.actions = { ...jt.actions, query: run, column: insert };
})();
