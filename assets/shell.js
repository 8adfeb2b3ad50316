// The top bar's own buttons, the keys of every page, and controls that assistive tools can read.
(function () {
  "use strict";
  const find = (selector) => document.querySelector(selector);

  function showFilters(isShown) {
    find(".show-filters").setAttribute("aria-expanded", isShown);
  }

  function stepPage(step) {
    const tabs = [...document.querySelectorAll(".bar nav a")];
    const at = tabs.findIndex((tab) => tab.hasAttribute("aria-current"));
    tabs.at((at + step) % tabs.length).click();
  }

  // layouts/help.py lists these.
  const KEYS = {
    "?": () => find("#help").showModal(),
    "/"() {
      showFilters(true);
      find(".control:not([hidden]) :is(button, input:not([hidden]))")?.focus();
    },
    "[": () => stepPage(-1),
    "]": () => stepPage(1),
  };

  window.addEventListener(
    "keydown",
    (event) => {
      // Behind the dialog, nothing may zoom or close.
      if (find("#help")?.open) return event.stopPropagation();
      const isTyping = event.target.closest?.(
        "input:not([type=checkbox], [type=radio]), select, textarea, .dash-dropdown-content",
      );
      // Some keyboards need AltGr, which reads as Ctrl and Alt, for a bracket.
      const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
      if (isTyping || isShortcut || !Object.hasOwn(KEYS, event.key)) return;
      event.preventDefault();
      event.stopPropagation();
      KEYS[event.key]();
      // A menu that has the focus would start a search when the key is released.
      const swallow = (release) => {
        if (release.code !== event.code) return;
        release.stopPropagation();
        window.removeEventListener("keyup", swallow, true);
      };
      window.addEventListener("keyup", swallow, true);
    },
    true,
  );

  document.addEventListener("click", ({ target }) => {
    if (target.matches(".show-help")) KEYS["?"]();
    if (target.matches("#help")) target.close();
    if (target.matches(".skip")) find("main")?.focus();
    if (target.matches(".show-filters")) showFilters(target.getAttribute("aria-expanded") === "false");
  });

  // On Fronts the drawer may open below the window's edge. The focus brings it into sight.
  let shownPoint;
  document.addEventListener("jouletrace:shown", () => {
    const point = new URLSearchParams(location.search).get("point");
    if (shownPoint === null && point) find(".fronts .drawer")?.focus();
    shownPoint = point;
  });

  // Dash puts a menu's tab stop on an input that it hides from screen readers, and calls native
  // radio buttons and checkboxes the options of a list, which may hold no control.
  function mendControls() {
    for (const stop of document.querySelectorAll(".dash-dropdown-focus-target:not([hidden])")) {
      stop.hidden = true;
      stop.nextElementSibling.tabIndex = 0;
    }
    for (const part of document.querySelectorAll(".control:is(.radio, .switch) :is([role=listbox], [aria-selected])")) {
      part.removeAttribute("role");
      part.removeAttribute("aria-selected");
    }
    for (const field of document.querySelectorAll(".control:is(.field, .slider) :is(input, [role=slider]):not([aria-labelledby])")) {
      field.setAttribute("aria-labelledby", field.closest(".control").getAttribute("aria-labelledby"));
    }
  }

  const isInFilters = ({ target }) => target.id === "page" || target.closest?.(".filters");
  new MutationObserver((changes) => changes.some(isInFilters) && mendControls()).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ["aria-selected"],
  });
})();
