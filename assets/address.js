// The address is the only state. Everything that changes a view goes through `go`.
//
// Once a view has arrived, the address bar holds all of it, defaults included. The history entry
// also remembers what the user chose, so that a later change lets the other defaults follow.
// callbacks/addresses.py writes both.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const SAME_GESTURE_MS = 700;
  const GESTURE_PAUSE_MS = 150;
  const GESTURE_REST_MS = 100;
  // The page that is wanted. Its number tells a quick return to a page from never having left it.
  let visit = { path: null, number: 0 };
  const newVisit = () => (visit = { path: currentPath(), number: visit.number + 1 });
  let lastGesture = { name: null, at: 0 };
  // Whether an answer is on its way.
  let isWaiting = false;
  // What was chosen in the view that the user is changing. Null for a link that was opened.
  let before = null;
  jt.shown = null;

  const currentPath = () => location.pathname.split("/").pop();
  const chosen = () => history.state?.chosen ?? location.search;
  // In a window this narrow, the server puts a figure's panels one above another.
  const narrow = matchMedia("(max-width: 640px)");
  // Printing and screenshots resize the window for a moment, which is no reason to ask again.
  const refit = () => jt.shown && jt.shown.is_narrow !== narrow.matches && follow(false);
  narrow.addEventListener("change", () => setTimeout(refit, 100));
  const request = () => ({ path: currentPath(), search: chosen(), before, at: Date.now(), is_narrow: narrow.matches });
  const setProps = (id, props) => window.dash_clientside.set_props(id, props);
  const announce = (name) => document.dispatchEvent(new CustomEvent(`jouletrace:${name}`));

  jt.isBusy = () => document.body.classList.contains("busy");
  const busy = (isBusy) => document.body.classList.toggle("busy", isBusy);

  // Without any user name and password in the address, which `fetch` refuses.
  jt.route = (path) => location.origin + location.pathname.replace(/[^/]*$/, "") + path;

  jt.search = function (parameters) {
    const text = parameters.toString().replaceAll("%3A", ":").replaceAll("%2C", ",");
    return text ? "?" + text : "";
  };

  // What the user chose, and what the page is about.
  jt.parameters = () => new URLSearchParams(chosen());

  function put(parameters, name, value) {
    const texts = [].concat(value ?? []).filter((text) => text !== "");
    if (texts.length === 1) return parameters.set(name, texts[0]);
    parameters.delete(name);
    texts.forEach((text) => parameters.append(name, text));
  }

  // Steps of one `gesture` that follow each other closely share a history entry.
  jt.go = function (address, gesture) {
    const target = new URL(address, location.href);
    const [wanted, held] = [target.searchParams, jt.parameters()];
    const isSamePage = target.pathname === location.pathname;
    // Asking again puts a default back into a control that was emptied, and retries a failure.
    if (isSamePage && wanted.toString() === held.toString()) return gesture || jt.askAgain();
    const now = performance.now();
    const continues = gesture && gesture === lastGesture.name && now - lastGesture.at < SAME_GESTURE_MS;
    lastGesture = { name: gesture, at: now };
    before ??= chosen();
    const isKept = (name) => isSamePage && String(wanted.getAll(name)) === String(held.getAll(name));
    const unasked = (history.state?.unasked ?? []).filter(isKept);
    history[continues ? "replaceState" : "pushState"]({ unasked }, "", address);
    follow(Boolean(gesture));
  };

  jt.change = function (changes, gesture) {
    const parameters = jt.parameters();
    for (const [name, value] of Object.entries(changes)) put(parameters, name, value);
    jt.go(location.pathname + jt.search(parameters), gesture);
  };

  // Within a gesture, wait for the answer on its way: `arrived` then asks for the latest.
  function follow(isGesture) {
    busy(true);
    updateTabs();
    if (currentPath() !== visit.path) {
      // Dash would hold the next page back until this one had answered, unless its slots are gone.
      if (isWaiting) setProps("page", { children: [] });
      isWaiting = false;
      jt.shown = null;
      window.scrollTo(0, 0);
      setProps("path", { data: { ...newVisit() } });
    } else if (visit.isMounted) {
      if (!isGesture) ask();
      else if (!isWaiting) askAfterPaint();
    }
  }

  // A gesture's preview gets its frame before Dash and the server take the processor.
  function askAfterPaint(restMs = 0) {
    const { number } = visit;
    isWaiting = true;
    const askIfStillHere = () => visit.number === number && ask();
    requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(askIfStillHere, restMs)));
  }

  function ask() {
    isWaiting = true;
    setProps("request", { data: request() });
  }

  // Ask for the same view again, and for its page too if that never came.
  jt.askAgain = function () {
    if (!visit.isMounted) visit.path = null;
    follow(false);
  };

  // Take in what is being typed, and give the address once its view is on screen.
  jt.settled = async function () {
    if (document.activeElement?.matches("input, textarea")) document.activeElement.blur();
    jt.retry();
    if (!jt.isBusy()) return location.search;
    const waiting = new AbortController();
    return new Promise((resolve, reject) => {
      const on = (name, act) => document.addEventListener(name, act, { signal: waiting.signal });
      on("jouletrace:shown", () => resolve(location.search));
      on("jouletrace:failed", () => reject(new Error("the server did not answer")));
    }).finally(() => waiting.abort());
  };

  function updateTabs() {
    const carried = new URLSearchParams();
    for (const [name, text] of jt.parameters()) {
      // A load or system that a page chose for itself must not narrow the other pages.
      const isWanted = !history.state?.unasked?.includes(name) || name === "campaign" || name === "workload";
      if (isWanted && jt.shown?.carried.includes(name)) carried.append(name, text);
    }
    for (const tab of document.querySelectorAll(".bar nav a")) {
      if (jt.shown) tab.setAttribute("href", (tab.dataset.path || "./") + jt.search(carried));
      if (tab.dataset.path === currentPath()) tab.setAttribute("aria-current", "page");
      else tab.removeAttribute("aria-current");
    }
  }

  function writeAddress(shown) {
    const unasked = [...new Set([...(history.state?.unasked ?? []), ...shown.unasked])];
    history.replaceState({ chosen: shown.chosen, unasked }, "", location.pathname + shown.whole);
    shown.search = location.search;
    before = null;
  }

  // Returns the request for the view's details, once the view itself has had time to paint.
  async function arrived(answer) {
    const nothing = window.dash_clientside.no_update;
    if (!answer) return nothing;
    if (answer.path !== currentPath()) {
      // A page that was left has answered late, into the slots that this one shares with it.
      if (visit.isMounted) follow(false);
      return nothing;
    }
    const shown = (jt.shown = { ...answer });
    isWaiting = false;
    if (shown.search !== chosen()) {
      // Taking in an answer holds up the keys, so a gesture gets some frames between two of them.
      if (lastGesture.name) askAfterPaint(GESTURE_REST_MS);
      else ask();
      return nothing;
    }
    writeAddress(shown);
    // A gesture may not be over, and the details of each of its steps would queue up on the server.
    const pauseMs = lastGesture.name ? lastGesture.at + GESTURE_PAUSE_MS - performance.now() : 0;
    if (visit.isFilled) await new Promise((done) => requestAnimationFrame(() => setTimeout(done, Math.max(30, pauseMs))));
    if (jt.shown !== shown || shown.search !== location.search) return nothing;
    jt.showControls(shown.controls, !visit.isFilled);
    visit.isFilled = true;
    document.title = shown.label + " · jouletrace";
    updateTabs();
    busy(false);
    if (shown.lapsed) jt.toast(shown.lapsed);
    announce("shown");
    const { path, at, facts } = shown;
    return shown.has_details ? { path, search: shown.chosen, at, is_blank: facts.failed, is_narrow: narrow.matches } : nothing;
  }

  window.addEventListener("popstate", () => {
    lastGesture = { name: null, at: 0 };
    before = null;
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
      // A reload opens the address as any link would.
      history.replaceState(null, "");
      busy(true);
      return { ...newVisit() };
    },
    mounted({ number }) {
      if (number !== visit.number) return window.dash_clientside.no_update;
      visit = { ...visit, isMounted: true };
      isWaiting = true;
      return request();
    },
    arrived,
  };
})();
