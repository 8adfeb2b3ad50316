// The address bar is the only state. Everything that changes a view goes through `go`.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const SAME_GESTURE_MS = 700;
  // The page that is wanted. Its number tells a quick return to a page from never having left it.
  let visit = { path: null, number: 0 };
  const newVisit = () => (visit = { path: currentPath(), number: visit.number + 1 });
  let lastGesture = { name: null, at: 0 };
  // Whether an answer is on its way.
  let isWaiting = false;
  jt.shown = null;

  const currentPath = () => location.pathname.split("/").pop();
  const request = () => ({ path: currentPath(), search: location.search, at: Date.now() });
  const setProps = (id, props) => window.dash_clientside.set_props(id, props);
  const isShownPage = () => jt.shown && jt.shown.path === currentPath();

  function busy(isBusy) {
    document.body.classList.toggle("busy", isBusy);
  }

  jt.search = function (parameters) {
    const text = parameters.toString().replaceAll("%3A", ":").replaceAll("%2C", ",");
    return text ? "?" + text : "";
  };

  // The URL's parameters, with the defaults that the store chose written out.
  jt.parameters = function () {
    const parameters = new URLSearchParams(location.search);
    if (isShownPage() && jt.shown.search === location.search) {
      for (const [name, texts] of Object.entries(jt.shown.pinned)) put(parameters, name, texts);
    }
    return parameters;
  };

  function put(parameters, name, value) {
    const texts = [].concat(value ?? []).filter((text) => text !== "");
    if (texts.length === 1) return parameters.set(name, texts[0]);
    parameters.delete(name);
    texts.forEach((text) => parameters.append(name, text));
  }

  // Steps of one `gesture` that follow each other closely share a history entry.
  jt.go = function (address, gesture) {
    if (new URL(address, location.href).href === location.href) return;
    const now = performance.now();
    const continues = gesture && gesture === lastGesture.name && now - lastGesture.at < SAME_GESTURE_MS;
    lastGesture = { name: gesture, at: now };
    history[continues ? "replaceState" : "pushState"](null, "", address);
    follow(continues);
  };

  jt.change = function (changes, gesture) {
    const parameters = jt.parameters();
    for (const [name, value] of Object.entries(changes)) put(parameters, name, value);
    jt.go(location.pathname + jt.search(parameters), gesture);
  };

  // Within a gesture, wait for the answer on its way: `arrived` then asks for the latest.
  function follow(mayWait) {
    busy(true);
    updateTabs();
    if (currentPath() !== visit.path) {
      jt.shown = null;
      window.scrollTo(0, 0);
      setProps("path", { data: newVisit() });
    } else if (!(mayWait && isWaiting) && document.querySelector("#page main")) {
      ask();
    }
  }

  function ask() {
    isWaiting = true;
    setProps("request", { data: request() });
  }

  function updateTabs() {
    const carried = new URLSearchParams();
    const given = new URLSearchParams(location.search);
    for (const [name, text] of jt.parameters()) {
      // A load or system that a page chose for itself must not narrow the other pages.
      const isWanted = given.has(name) || name === "campaign" || name === "workload";
      if (isWanted && jt.shown?.carried.includes(name)) carried.append(name, text);
    }
    for (const tab of document.querySelectorAll(".bar nav a")) {
      if (jt.shown) tab.setAttribute("href", (tab.dataset.path || "./") + jt.search(carried));
      if (tab.dataset.path === currentPath()) tab.setAttribute("aria-current", "page");
      else tab.removeAttribute("aria-current");
    }
  }

  // Returns the request for the view's details, once the view itself has had time to paint.
  async function arrived(shown) {
    const nothing = window.dash_clientside.no_update;
    if (!shown) return nothing;
    if (shown.path !== currentPath()) {
      // A page that was left has answered late, into the slots that this one shares with it.
      if (visit.isMounted) {
        busy(true);
        ask();
      }
      return nothing;
    }
    const isFirst = !jt.shown;
    jt.shown = shown;
    isWaiting = false;
    if (shown.search !== location.search) {
      ask();
      return nothing;
    }
    if (!isFirst) await new Promise((done) => requestAnimationFrame(() => setTimeout(done, 30)));
    if (jt.shown !== shown || shown.search !== location.search) return nothing;
    jt.showControls(shown.controls, isFirst);
    document.title = shown.label + " · jouletrace";
    updateTabs();
    busy(false);
    document.dispatchEvent(new CustomEvent("jouletrace:shown"));
    const { path, search, at, facts } = shown;
    return shown.has_details ? { path, search, at, is_blank: facts.failed } : nothing;
  }

  window.addEventListener("popstate", () => {
    lastGesture = { name: null, at: 0 };
    follow(false);
  });

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    const isPlain = !(event.button || event.ctrlKey || event.metaKey || event.shiftKey);
    if (!link || !isPlain || link.hasAttribute("download")) return;
    if (!/^[a-z./]*(\?|$)/.test(link.getAttribute("href")) || link.origin !== location.origin) return;
    if (link.pathname.includes("/export/")) return;
    event.preventDefault();
    jt.go(link.href);
  });

  window.dash_clientside = window.dash_clientside || {};
  window.dash_clientside.jouletrace = {
    ...window.dash_clientside.jouletrace,
    start() {
      busy(true);
      return newVisit();
    },
    mounted({ number }) {
      if (number !== visit.number) return window.dash_clientside.no_update;
      visit = { ...visit, isMounted: true };
      return request();
    },
    arrived,
  };
})();
