"""From `jouletrace demo` on an empty folder to its first plot in Chromium.

Set JOULETRACE_BENCH_PEER to the first release's `jouletrace` program, to time that in turn.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.measure import report
from rigs.browser import HEADLESS_SHELL, QUIET_FLAGS, Tab
from rigs.servers import COMMAND, free_port, running

_REPEATS = 3
_IS_DRAWN = "document.querySelector('.js-plotly-plot')?._fullData?.length"
_UNFINISHED = "The demo has simulated"


def _start(browser: Browser, program: str, until_whole: bool = False) -> tuple[float, str]:
    """Give the seconds until the first plot, or until the page has every run, and its headline."""
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        tab = Tab(browser, f"http://127.0.0.1:{port}")
        tab.page.set_default_timeout(300_000)
        command = [program, "demo", "--store", Path(folder, "demo"), "--port", port]
        started_s = time.perf_counter()
        with running(command, port, cwd=folder) as address:
            tab.page.goto(address)
            tab.page.wait_for_function(_IS_DRAWN, polling=50)
            if until_whole:
                tab.page.get_by_text(_UNFINISHED).wait_for(state="detached")
            found = time.perf_counter() - started_s, tab.text(".headline h1")
            tab.context.close()
    return found


def main() -> None:
    peer = os.environ.get("JOULETRACE_BENCH_PEER")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=HEADLESS_SHELL, args=QUIET_FLAGS)
        whole_s, answer = _start(browser, COMMAND, until_whole=True)
        programs = [COMMAND, peer] if peer else [COMMAND]
        turns = [[_start(browser, program) for program in programs] for _ in range(_REPEATS)]
    own_s, *peer_s = (statistics.median(s for s, _ in each) for each in zip(*turns, strict=True))
    report("To the first plot", own_s, "s")
    report("The peer's", peer_s[0] if peer else None, "s")
    report("Against the peer's", own_s / peer_s[0] if peer else None, "×", at_most=0.5)
    report("Until the open page has every run", whole_s, "s")
    changed = sum(turn[0][1] != answer for turn in turns)
    report("First headlines that differ from the finished demo's", changed, at_most=0)
