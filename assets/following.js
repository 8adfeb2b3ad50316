// Keep the page true to the server: notice new runs, and say when an answer did not come.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  const POLL_MS = 3000;
  const FIRST_RETRY_MS = 1000;
  const LONGEST_RETRY_MS = 8000;
  // How many requests for the view have failed in a row.
  let failures = 0;
  let retryTimer = null;
  let isPointerDown = false;
  let runCount = null;

  // With no words, the banner goes.
  function report(words) {
    document.getElementById("connection")?.remove();
    document.body.classList.toggle("stale", Boolean(words));
    if (!words) return;
    const banner = Object.assign(document.createElement("div"), { id: "connection", role: "alert" });
    const button = Object.assign(document.createElement("button"), { className: "button" });
    button.textContent = "Try now";
    button.addEventListener("click", tryNow);
    banner.append(words, button);
    document.querySelector(".bar").after(banner);
  }

  function reportFailure(status, effect) {
    const offline = navigator.onLine ? "The server is not answering" : "This computer is offline";
    const words = `${status ? `The server answered with error ${status}` : offline}. ${effect} Trying again…`;
    // Saying it anew at each attempt would make a screen reader repeat it.
    if (document.getElementById("connection")?.firstChild.textContent !== words) report(words);
  }

  // Dash calls this after every callback.
  jt.callbackResolved = function (callback, { error }) {
    if (!error || callback.clientside_function) return;
    reportFailure(error.status, "What is shown is stale.");
    clearTimeout(retryTimer);
    retryTimer = setTimeout(jt.retry, Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS));
    document.dispatchEvent(new CustomEvent("jouletrace:failed"));
  };

  // Does nothing unless a request has failed.
  jt.retry = function () {
    if (retryTimer === null) return;
    clearTimeout(retryTimer);
    retryTimer = null;
    jt.askAgain();
  };

  document.addEventListener("jouletrace:shown", () => {
    clearTimeout(retryTimer);
    retryTimer = null;
    report("");
    const gained = jt.shown.run_count - (runCount ?? jt.shown.run_count);
    if (gained > 0) jt.toast(`${gained.toLocaleString("en")} new ${gained > 1 ? "runs" : "run"} in the store`);
    runCount = jt.shown.run_count ?? runCount;
  });

  // Ask for the view again if the store has changed since it was drawn.
  jt.catchUp = async function () {
    const shown = jt.shown;
    if (!shown) return;
    const response = await fetch(jt.route(`version/${shown.name}`)).catch(() => null);
    const version = response?.ok ? await response.text().catch(() => null) : null;
    if (jt.shown !== shown || jt.isBusy() || retryTimer !== null) return;
    if (version === null) return reportFailure(response?.status, "What is shown may be stale.");
    failures = 0;
    report("");
    if (version !== shown.version) jt.askAgain();
  };

  const tryNow = () => (retryTimer === null ? jt.catchUp() : jt.retry());

  // A redraw waits for a drag to end, and for slow details, which it would otherwise starve.
  async function poll() {
    const isLoading = jt.isBusy() || document.querySelector("[data-dash-is-loading=true]");
    if (!document.hidden && !isPointerDown && !isLoading) await jt.catchUp();
    setTimeout(poll, POLL_MS);
  }
  setTimeout(poll, POLL_MS);

  window.addEventListener("online", tryNow);
  document.addEventListener("visibilitychange", () => document.hidden || tryNow());
  for (const name of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
    window.addEventListener(name, (event) => (isPointerDown = event.buttons > 0), true);
  }
})();
