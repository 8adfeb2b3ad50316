"""Drive the dashboard in Debian's Firefox, through Marionette."""

import shutil
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from rigs.browser import SETTLED
from rigs.servers import free_port

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_TIMEOUT_S = 90
_PAGE_ERRORS = """return Services.console.getMessageArray()
  .filter(m => m instanceof Ci.nsIScriptError && m.category === 'content javascript'
    && m.flags === Ci.nsIScriptError.errorFlag && m.sourceName.startsWith('http'))
  .map(m => `${m.sourceName}: ${m.errorMessage}`)"""


@contextmanager
def firefox(folder):
    """Yields a window of a new profile in `folder`."""
    (downloads := folder / "downloads").mkdir()
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "dom.events.testing.asyncClipboard": True,
        "ui.prefersReducedMotion": 1,
        # Firefox's own requests go to a closed port. Those to loopback never use a proxy.
        "network.proxy.type": 1,
        **{f"network.proxy.{kind}": "127.0.0.1" for kind in ("http", "ssl")},
        **{f"network.proxy.{kind}_port": free_port() for kind in ("http", "ssl")},
        "network.proxy.failover_direct": False,
    }
    driver = Marionette(
        port=free_port(),
        bin=FIREFOX,
        app="fxdesktop",
        headless=True,
        prefs=preferences,
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
        startup_timeout=_TIMEOUT_S,
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1280, height=900)
        yield Window(driver, downloads)
    finally:
        driver.cleanup()


class Window:
    """The part of rigs.browser.Tab that the tour in Firefox needs."""

    def __init__(self, driver, downloads):
        self.driver, self._downloads = driver, downloads

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def until(self, condition):
        return Wait(self.driver, _TIMEOUT_S, 0.2).until(lambda _: condition())

    def faults(self):
        """The errors that pages' scripts have thrown."""
        with self.driver.using_context("chrome"):
            return self.driver.execute_script(_PAGE_ERRORS)

    def open(self, address):
        self.driver.navigate(address)
        return self.settle()

    def settle(self):
        # Twice, since details are asked for just after the view arrives.
        for _ in range(2):
            time.sleep(0.2)
            self.until(lambda: self.evaluate(f"({SETTLED})()"))
        return self

    @property
    def parameters(self):
        return parse_qs(urlsplit(self.driver.get_url()).query)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector, text=""):
        """Wait for the first such element that is in sight."""

        def found():
            return (
                each for each in self.all(selector) if each.is_displayed() and text in each.text
            )

        return self.until(lambda: next(found(), None))

    def text(self, selector=".headline h1"):
        return self.find(selector).text

    def click(self, selector, text=""):
        self.find(selector, text).click()
        return self.settle()

    def fill(self, selector, text):
        """Type over a field's text, and leave the focus there."""
        self.find(selector).click()
        keys = self.driver.actions.sequence("key", "keys")
        keys.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys(text).perform()

    def press(self, key):
        self.driver.actions.sequence("key", "keys").key_down(key).key_up(key).perform()
        return self.settle()

    def drag(self, selector, start, end):
        """The ends are in pixels from the element's centre."""
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        origin = self.find(selector)
        mouse.pointer_move(*start, origin=origin).pause(200).pointer_down()
        mouse.pointer_move(*end, duration=300, origin=origin).pointer_up().perform()
        return self.settle()

    def download(self, selector):
        for old in self._downloads.iterdir():
            old.unlink()
        self.find(selector).click()

        def whole():
            files = list(self._downloads.iterdir())
            is_done = len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size
            return files[0] if is_done else None

        return self.until(whole).read_bytes()
