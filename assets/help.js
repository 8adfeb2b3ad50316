// Explain a term that is pointed at, tapped or focused. The meanings are those of the help dialog.
(function () {
  "use strict";
  const GAP_PX = 8;
  // The titles and legends of figures are searched for terms when pointed at.
  const IN_FIGURE = ".infolayer > [class^=g-], .infolayer .traces, .infolayer .annotation, .titles > span, .keys > span";
  let explained = null;

  function meaningsOf(element) {
    if (element.dataset.term) return [document.getElementById(element.getAttribute("aria-describedby"))];
    const isUsed = (meaning) => new RegExp(meaning.dataset.pattern).test(element.textContent);
    return [...document.querySelectorAll("#help [data-pattern]")].filter(isUsed);
  }

  function paragraph(meaning) {
    const words = document.createElement("p");
    const name = Object.assign(document.createElement("b"), { textContent: meaning.previousSibling.textContent });
    words.append(name, ". ", meaning.textContent);
    return words;
  }

  function explain(element) {
    const box = document.getElementById("meaning");
    if (!box || !(element || explained)) return;
    box.replaceChildren(...(element ? meaningsOf(element).map(paragraph) : []));
    explained = box.firstChild ? element : null;
    if (!explained) return;
    const { left, top, bottom } = element.getBoundingClientRect();
    const { clientWidth, clientHeight } = document.documentElement;
    const fitsBelow = bottom + box.offsetHeight + 2 * GAP_PX < clientHeight;
    box.style.left = `${Math.max(GAP_PX, Math.min(left, clientWidth - box.offsetWidth - GAP_PX))}px`;
    box.style.top = `${fitsBelow ? bottom + GAP_PX : top - GAP_PX - box.offsetHeight}px`;
  }

  for (const name of ["pointerover", "focusin"]) {
    document.addEventListener(name, ({ target }) => explain(target.closest?.(`[data-term], ${IN_FIGURE}`)));
  }
  // The term may have moved, or gone with the old answer.
  for (const name of ["scroll", "jouletrace:shown"]) {
    document.addEventListener(name, () => explain(explained === document.activeElement ? explained : null), true);
  }
  window.addEventListener(
    "keydown",
    (event) => {
      if (event.key !== "Escape" || !explained) return;
      // With the focus elsewhere, the key was meant for a menu or the drawer too.
      if (explained === document.activeElement) event.stopPropagation();
      explain(null);
    },
    true,
  );
})();
