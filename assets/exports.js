// The Export menu. Its choices change only saved files, so they are kept out of the view's address.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const KEPT_NAMES = "jouletrace.names";

  // An author calls a system the same in every figure, so the browser remembers the names.
  function keptNames() {
    return new Map(JSON.parse(localStorage.getItem(KEPT_NAMES) ?? "[]"));
  }

  function nameField(system) {
    const input = Object.assign(document.createElement("input"), { type: "text" });
    input.value = keptNames().get(system) ?? "";
    input.placeholder = system;
    input.addEventListener("input", () => {
      localStorage.setItem(KEPT_NAMES, JSON.stringify([...keptNames().set(system, input.value)]));
    });
    const label = document.createElement("label");
    label.append(Object.assign(document.createElement("span"), { textContent: system }), input);
    return label;
  }

  async function systems() {
    return (await jt.get(`systems${location.search}`)).json();
  }

  // The view's query, with the menu's choices added.
  jt.withExportOptions = async function (search) {
    const query = new URLSearchParams();
    for (const box of document.querySelectorAll("#export-menu :checked[name]")) {
      query.set(box.name, "true");
    }
    const names = [...keptNames()].filter(([, name]) => name.trim());
    const known = names.length ? await systems() : [];
    for (const [system, name] of names) {
      if (known.includes(system)) query.append("name", `${system}=${name}`);
    }
    return query.size ? `${search || "?"}&${query}` : search;
  };

  function saveMainImage({ kind }) {
    const buttons = document.querySelectorAll(`.figure [data-format=${kind}]`);
    const first = [...buttons].find((button) => button.offsetParent);
    if (!first) throw new Error("this view has no figure");
    return jt.actions.image(first.dataset);
  }

  async function savePaperTable({ ending }) {
    const search = await jt.withExportOptions(await jt.exportable());
    await jt.download(`export/${jt.shown.name}.${ending}${search}`);
  }

  jt.actions = { ...jt.actions, main_image: saveMainImage, paper_table: savePaperTable };

  // The event does not bubble.
  document.addEventListener(
    "toggle",
    async ({ target, newState }) => {
      if (target.id !== "export-menu" || newState !== "open") return;
      const list = target.querySelector(".names");
      try {
        list.replaceChildren(...(await systems()).map(nameField));
      } catch (error) {
        list.textContent = `The systems could not be listed: ${error.message}.`;
      }
    },
    true,
  );
})();
