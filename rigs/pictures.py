"""python -m rigs.pictures [NAME…]: take the manual's pictures again, from the simulated demo."""

import io
import json
import sys
from urllib.parse import quote

from PIL import Image
from playwright.sync_api import sync_playwright

from jouletrace.loaders.importing.demo import build_demo
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.store import Store
from rigs.browser import HEADLESS_SHELL, QUIET_FLAGS, Tab
from rigs.journey import journey
from rigs.printed import Proofreader
from rigs.servers import fetch, serving

FOLDER = ROOT / "docs" / "pictures"
STORE = ROOT / ".bench" / "demo-store"

_MEMCACHED = "campaign=simulated-demo&workload=memcached"
_NAMES = "name=linux_default=Stock+Linux&name=linux_tuned=Tuned+Linux&name=ebbrt_tuned=EbbRT"
_SYSTEMS = "system=linux_default&system=linux_tuned&system=ebbrt_tuned"
_SQL = """SELECT system, itr_us, avg(rx_bytes) AS bytes_per_interrupt
FROM events WHERE itr_us > 0
GROUP BY ALL ORDER BY ALL"""
# Each picture's link. One under /figure is a saved figure, and any other is a whole page.
PICTURES = {
    "fronts": f"/?{_MEMCACHED}&focus=100000",
    "compare": f"/compare?{_MEMCACHED}&by=system&a=linux_tuned&b=ebbrt_tuned",
    "plan": f"/plan?{_MEMCACHED}",
    "explore": f"/explore?{_MEMCACHED}&plot=heatmap&load=100000",
    "timeline": "/timeline?run=73aebc90bb73ffbd&from_s=0.01&to_s=0.02",
    "model": f"/model?{_MEMCACHED}&load=100000&system=linux_tuned",
    "tune": f"/tune?{_MEMCACHED}&load=100000&system=linux_tuned",
    "query": f"/query?{_MEMCACHED}&load=100000&sql={quote(_SQL)}",
    "runs": f"/runs?{_MEMCACHED}",
    "policies": "/?campaign=simulated-policies&sla_us=1000&focus=80000",
    "export": f"/figure/pareto/fronts/page?{_MEMCACHED}&{_SYSTEMS}&{_NAMES}"
    "&panel_labels=true&shared_axes=true&fronts_only=true",
}
NAMES = [*PICTURES, "journey"]


def _save(png, name):
    """With a palette, a picture takes a third of the space."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)


def take(names):
    build_demo(Store(STORE))
    FOLDER.mkdir(exist_ok=True)
    with serving(STORE, workers=1) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=HEADLESS_SHELL, args=QUIET_FLAGS)
        tab = Tab(browser, address, width=1280, height=800)
        tab.page.set_default_timeout(180_000)
        for name in names:
            if name == "journey":
                png, words = journey(tab), tab.text("main")
            elif (link := PICTURES[name]).startswith("/figure/"):
                printed = Proofreader(browser)
                words = printed.read(json.load(fetch(address + link))["figure"])["texts"]
                png = printed.screenshot()
            else:
                words, png = tab.open(link).text("main"), tab.page.screenshot()
                assert "Ignored" not in words, f"The link of {name} is stale."
            assert "Simulated data" in words, f"The picture {name} would not be labelled."
            _save(png, name)
            print(name)


if __name__ == "__main__":
    take(sys.argv[1:] or NAMES)
