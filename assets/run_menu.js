// The timeline's menu of runs. It holds only the first runs of a store, so the server does its
// searching.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const MENU = "[data-control=run]";
  const PAUSE_MS = 120;
  // Every label seen, by run. Dash unticks a run that the options lack.
  const labels = new Map();
  // The server's last answer, and the query that it is for.
  let found = null;
  let timer;

  const typed = () => document.querySelector(`${MENU} .dash-dropdown-search`)?.value;

  function options(ticked) {
    const runs = [...new Set([...ticked, ...found.runs.map(([run]) => run)])].filter((run) => labels.has(run));
    const label = `${found.more.toLocaleString("en-US")} more: type to narrow the list`;
    const more = found.more ? [{ value: "", label, search: found.text, disabled: true }] : [];
    return [...runs.map((value) => ({ value, label: labels.get(value) })), ...more];
  }

  async function search() {
    const text = typed();
    if (text === undefined) return void (found = null);
    if (text === found?.text) return;
    const parameters = jt.parameters();
    parameters.set("search", text);
    // Without an answer, the menu still searches the runs that it holds.
    const answer = await jt.get(`menu/runs?${parameters}`).then((response) => response.json(), () => null);
    if (!answer || text !== typed() || jt.shown?.name !== "timeline") return;
    found = { ...answer, text };
    for (const [run, label] of found.runs) labels.set(run, label);
    const ticked = [...jt.shown.controls.run.value, ...jt.parameters().getAll("run")];
    window.dash_clientside.set_props({ menu: "run" }, { options: options(ticked) });
  }

  for (const name of ["click", "input", "keyup"]) {
    document.addEventListener(name, (event) => {
      if (jt.shown?.name !== "timeline" || !event.target.closest?.(MENU)) return;
      if (typed() === undefined) found = null;
      clearTimeout(timer);
      timer = setTimeout(search, PAUSE_MS);
    }, true);
  }

  jt.controlScripts = {
    ...jt.controlScripts,
    timeline: {
      // Ticking one of the runs that were found must not take the others away.
      show({ run }) {
        for (const { value, label } of run.options) labels.set(value, label);
        if (found && typed() !== undefined) run.options = options(run.value);
      },
      // The window and the cores stay for as long as any of the runs does.
      change(changes) {
        if (changes.run?.length === 0) Object.assign(changes, { run: "none", from_s: null, to_s: null, cpu: null });
      },
    },
  };
})();
