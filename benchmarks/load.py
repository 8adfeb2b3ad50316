"""A hundred users ask four workers for every page, while imports run."""

import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import catalogs
from benchmarks.measure import p95, report, timed
from benchmarks.workers import mean_memory_mb, worker_folders
from jouletrace.callbacks.pages import PAGES, view_of
from rigs.logs import write_logs
from rigs.servers import COMMAND, fetch, serving
from rigs.visitors import Visit, Visitor

USERS, DURATION_S, THINK_S = 100, 100, (5, 25)
_ZOOMS, _POLL_S = 30, 3
_SUBJECT = "campaign=simulated-0&workload=memcached"


def zoom_link(chance: random.Random) -> str:
    width_s = 5 * 10 ** -chance.uniform(0, 5)
    from_s = chance.uniform(0, 5 - width_s)
    window = f"from_s={from_s:.9f}&to_s={from_s + width_s:.9f}"
    return f"/timeline?run={catalogs.run_id(chance.randrange(20))}&{window}"


def _links(chance: random.Random) -> list[str]:
    """Give every page at each load, and the zooms. No import changes what any of them shows."""
    links = [zoom_link(chance) for _ in range(_ZOOMS)]
    for page in (page for page in PAGES if page.name != "timeline"):
        name = "peak" if page.name == "plan" else "load"
        links += [f"/{page.path}?{_SUBJECT}&{name}={load}00000" for load in (4, 6)]
    return links


@dataclass
class _Tally:
    view_ms: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    whole_ms: list[float] = field(default_factory=list)
    poll_ms: list[float] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def _answer(page_name: str, visit: Visit) -> object:
    """Around its grid, the Runs page counts the whole store and lists the imports."""
    return visit.facts, None if page_name == "runs" else visit.content


def _use(address: str, expected: dict[str, Visit], tally: _Tally, end_s: float, seed: int) -> None:
    """Open a page, and read it for a while, during which it asks whether the store has changed."""
    chance, visitor = random.Random(seed), Visitor(address)
    time.sleep(chance.uniform(0, THINK_S[1]))
    while time.monotonic() < end_s:
        page, _ = view_of(link := chance.choice(list(expected)))
        try:
            visit = visitor.open(link)
            tally.view_ms[page.label].append(visit.view_ms)
            tally.whole_ms.append(visit.whole_ms)
            if _answer(page.name, visit) != _answer(page.name, expected[link]):
                tally.faults.append(f"{link}: {'failed' if visit.has_failed else 'wrong answer'}")
            read_s = min(end_s, time.monotonic() + chance.uniform(*THINK_S))
            while time.monotonic() < read_s:
                time.sleep(_POLL_S)
                asked = f"{address}/version/{page.name}"
                tally.poll_ms.append(timed(lambda: fetch(asked).read()).wall_ms)  # noqa: B023
        except OSError as error:
            tally.faults.append(f"{link}: {error}")


def _import(store: Path, logs: Path, number: int) -> None:
    command = [COMMAND, "import", logs, "--store", store, "--campaign", f"added-{number}"]
    subprocess.run([*map(str, command), "--jobs", "1"], check=True, capture_output=True)


def _import_until(is_done: threading.Event, store: Path, logs: Path) -> int:
    imports = 0
    while not is_done.is_set():
        _import(store, logs, imports := imports + 1)
    return imports


def main() -> None:
    tally, is_done, memory_mb = _Tally(), threading.Event(), []
    with tempfile.TemporaryDirectory() as name:
        store = shutil.copytree(str(catalogs.sweep_store(20_000).root), Path(name, "store"))
        write_logs(logs := Path(name, "logs"), 10, rows=20_000)
        # The first import brings new columns and a new system, which some pages list.
        _import(store, logs, 0)
        with serving(store, workers=4) as address, ThreadPoolExecutor(USERS + 1) as pool:
            workers, links = worker_folders(), _links(random.Random(0))
            with ThreadPoolExecutor(2) as pair:
                expected = dict(zip(links, pair.map(Visitor(address).open, links), strict=True))
            assert not [link for link, visit in expected.items() if visit.has_failed]
            importing = pool.submit(_import_until, is_done, store, logs)
            end_s = time.monotonic() + DURATION_S
            users = [pool.submit(_use, address, expected, tally, end_s, n) for n in range(USERS)]
            try:
                while time.monotonic() < end_s:
                    time.sleep(0.5)
                    memory_mb.append(mean_memory_mb(workers))
            finally:
                is_done.set()
            for user in users:
                user.result()
    for fault in sorted(set(tally.faults)):
        print(fault)
    report(
        f"Errors or wrong answers, in {len(tally.whole_ms):,} pages", len(tally.faults), at_most=0
    )
    report("Pages that nobody opened", len(PAGES) - len(tally.view_ms), at_most=0)
    report("Imports meanwhile", importing.result(), at_least=1)
    for label, times_ms in sorted(tally.view_ms.items()):
        report(f"{label}, p95 of {len(times_ms)} views", p95(times_ms), "ms")
    every_ms = [each for times_ms in tally.view_ms.values() for each in times_ms]
    report("Any view, p50", statistics.median(every_ms), "ms")
    report("Any view, p95", p95(every_ms), "ms")
    report("With all of its details, p95", p95(tally.whole_ms), "ms")
    report("An open page's check for new runs, p95", p95(tally.poll_ms), "ms")
    size = len(memory_mb) // 4
    quarters_mb = [statistics.median(memory_mb[at * size :][:size]) for at in range(4)]
    for at, quarter_mb in enumerate(quarters_mb, 1):
        report(f"Memory of a worker, in quarter {at}", quarter_mb, "MB")
    report("Its growth over the last two", quarters_mb[3] / quarters_mb[1], "×", at_most=1.1)
