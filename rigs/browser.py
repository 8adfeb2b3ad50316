"""Drive the dashboard as a user would."""

import csv
import io
import shutil
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

_PROGRAMS = ("chromium", "chromium-browser", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, _PROGRAMS)), None)
# The same engine without the browser's own windows, which take longer to open than our pages do.
HEADLESS_SHELL = shutil.which("chromium-headless-shell") or CHROMIUM
QUIET_FLAGS = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]

SETTLED = """() => {
  const shown = window.jouletrace?.shown;
  if (!shown || shown.search !== location.search) return false;
  if (document.querySelector('body.busy, [data-dash-is-loading=true], .dash-graph--pending'))
    return false;
  return [...document.querySelectorAll('.figure')].every(
    card => !card.offsetParent || card.querySelector('.painted canvas')?.rows
      || card.querySelector('.js-plotly-plot')?._fullData?.length);
}"""
_PIXEL = """([plot, trace, x, y]) => {
  const box = plot.getBoundingClientRect();
  if (plot.rows)
    return [box.left + plot.x.toPx(x), box.top + plot.rows[plot.data[trace].yaxis].toPx(y)];
  const [xs, ys] = ['x', 'y'].map(
    name => plot._fullLayout[name + 'axis' + plot._fullData[trace][name + 'axis'].slice(1)]);
  return [box.left + xs._offset + xs.d2p(x), box.top + ys._offset + ys.d2p(y)];
}"""
# Dash takes 204 as "no update".
_WITHHOLD_DETAILS = """() => {
  const send = (window.realFetch = window.fetch);
  const asksForDetails = /"id":"(slow_)?details","property":"data","value"/;
  window.fetch = (url, options) => asksForDetails.test(options?.body)
    ? Promise.resolve(new Response(null, { status: 204 })) : send(url, options);
}"""


class Tab:
    """A fresh browser profile. It notes console errors, and requests to any other host."""

    def __init__(self, browser, address, width=1280, height=720, **options):
        self.address, self.faults = address, []
        # An animation would be painted in software for as long as the server works.
        options = {"reduced_motion": "reduce"} | options
        self.context = browser.new_context(viewport={"width": width, "height": height}, **options)
        self.page = self.context.new_page()
        self.page.set_default_timeout(60_000)
        self.page.on("console", self._check_message)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("request", self._check_host)

    def _check_message(self, message):
        # A tab that outlives its server goes on asking for the version.
        if message.type == "error" and "/version/" not in message.location["url"]:
            self.faults.append(message.text)

    def _check_host(self, request):
        url = urlsplit(request.url)
        if url.scheme not in ("data", "blob") and url.netloc != urlsplit(self.address).netloc:
            self.faults.append(f"asked for {request.url}")

    def clear(self):
        """Make ready for another test. Scripts stay compiled, which halves the time of `open`."""
        self.page.goto(self.address + "/healthz")
        self.context.new_cdp_session(self.page).send("Page.resetNavigationHistory")
        self.page.evaluate("localStorage.clear(), sessionStorage.clear()")
        self.faults.clear()

    def open(self, path):
        self.page.goto(path if path.startswith("http") else self.address + path)
        return self.settle()

    def settle(self):
        # Twice, since details are asked for just after the view arrives.
        for _ in range(2):
            self.page.wait_for_timeout(120)
            self.page.wait_for_function(SETTLED, polling=30)
        return self

    @contextmanager
    def passing_through(self):
        """Leave out the slow details of views on the way to another, then load that one's."""
        self.page.evaluate(_WITHHOLD_DETAILS)
        yield
        self.page.evaluate("window.fetch = realFetch; dispatchEvent(new PopStateEvent('popstate'))")
        self.settle()

    @property
    def parameters(self):
        return parse_qs(urlsplit(self.page.evaluate("location.href")).query)

    def text(self, selector=".headline"):
        return self.page.inner_text(selector)

    def control(self, name):
        return self.page.locator(f"[data-control={name}]")

    def choose(self, name, label):
        """Pick from a menu, a row of choices or a switch."""
        control = self.control(name)
        if control.locator(".dash-dropdown").count():
            control.locator(".dash-dropdown").click()
            self.page.locator(".dash-dropdown-content").get_by_text(label, exact=True).click()
            self.settle().page.keyboard.press("Escape")
        else:
            control.locator("label", has_text=label).click()
        return self.settle()

    def type(self, name, text):
        self.control(name).locator("input").fill(text)
        self.page.keyboard.press("Enter")
        return self.settle()

    def click(self, text):
        self.page.locator("a, button").filter(has_text=text, visible=True).first.click()
        return self.settle()

    def back(self):
        self.page.go_back()
        return self.settle()

    def plot(self, name):
        return self.page.locator(f".figure[data-figure={name}] :is(.js-plotly-plot, .sheet canvas)")

    def traces(self, name):
        """What is drawn, with arrays as lists."""
        return self.plot(name).evaluate(
            """plot => (plot._fullData ?? plot.data).map(trace => ({
              ...Object.fromEntries(['name', 'meta', 'mode', 'type', 'xaxis', 'yaxis']
                .map(key => [key, trace[key] ?? null])),
              ...Object.fromEntries(['x', 'y', 'customdata'].map(key => [key,
                Array.from(trace[key] ?? [], value => Number.isNaN(value) ? null : value)]))}))"""
        )

    def pixel(self, name, trace, x, y):
        """Where a value on a trace's axes lies on the screen."""
        return self.page.evaluate(_PIXEL, [self.plot(name).element_handle(), trace, x, y])

    def click_at(self, x, y):
        self.page.mouse.move(x, y, steps=2)
        self.page.wait_for_timeout(150)
        self.page.mouse.click(x, y)
        return self.settle()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=6)
        self.page.mouse.up()
        return self.settle()

    def download(self, selector):
        with self.page.expect_download() as saving:
            self.page.locator(selector).first.click()
        return saving.value.path().read_bytes()

    def csv_rows(self):
        text = self.download("[data-action=csv]").decode()
        return list(csv.DictReader(io.StringIO(text, newline="")))
