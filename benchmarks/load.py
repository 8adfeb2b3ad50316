"""Twenty users zoom and filter on four workers for two minutes, while imports run."""

import json
import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from plotly.io.json import to_json_plotly

from benchmarks import catalogs
from benchmarks.measure import p95, report
from jouletrace.callbacks.pages import page_at
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.logs import write_logs
from rigs.servers import COMMAND, fetch, serving
from rigs.views import rendered

USERS, DURATION_S, THINK_S = 20, 120, (1, 3)
_FIGURES = {"": "fronts", "timeline": "tracks"}

# A page's path, and its URL's query.
Link = tuple[str, str]


def _links(chance: random.Random) -> Iterator[Link]:
    for _ in range(120):
        width_s = 5 * 10 ** -chance.uniform(0, 5)
        from_s = chance.uniform(0, 5 - width_s)
        window = f"from_s={from_s:.9f}&to_s={from_s + width_s:.9f}"
        yield "timeline", f"run={catalogs.run_id(chance.randrange(20))}&{window}"
    for _ in range(40):
        filters = f"load={chance.choice([2, 4, 6])}00000&power_cap_w={chance.choice([55, 135])}"
        yield (
            "",
            f"campaign=simulated-0&workload=memcached&{filters}&sla_us={chance.randint(200, 600)}",
        )


def _expected(store: Store, link: Link) -> Any:
    """Computed in this process, before the server starts."""
    page = page_at(link[0])
    assert page
    figure = rendered(page, Catalog(store), link[1]).figures[_FIGURES[link[0]]]
    return json.loads(to_json_plotly(figure["data"]))


def _ask(address: str, callback: str, link: Link) -> Any:
    """The request that the browser makes when its address changes."""

    def output(kind: str, name: str, field: str) -> list[dict[str, Any]]:
        return [{"id": {kind: name, "stage": "first"}, "property": field}]

    figure = _FIGURES[link[0]]
    outputs = [output("slot", "headline", "children"), output("graph", figure, "figure")]
    value = {"path": link[0], "search": link[1]}
    body = {
        "output": callback,
        "outputs": [
            *outputs,
            output("frame", figure, "style"),
            {"id": "shown", "property": "data"},
        ],
        "inputs": [{"id": "request", "property": "data", "value": value}],
        "changedPropIds": ["request.data"],
    }
    request = urllib.request.Request(
        f"{address}/_dash-update-component",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    parts = json.load(fetch(request, timeout=60))["response"].values()
    return next(part["figure"]["data"] for part in parts if "figure" in part)


def _workers_mb() -> float:
    """Of the gunicorn workers: this process's grandchildren."""

    def children(pid: str) -> list[str]:
        return [
            c for f in Path("/proc", pid).glob("task/*/children") for c in f.read_text().split()
        ]

    (master,) = (
        p for p in children("self") if b"serve" in Path("/proc", p, "cmdline").read_bytes()
    )
    pages = [int(Path("/proc", pid, "statm").read_text().split()[1]) for pid in children(master)]
    return statistics.mean(pages) * 4096 / 1e6


def _import_until(is_done: threading.Event, store: Store, logs: Path) -> int:
    imports = 0
    while not is_done.is_set():
        campaign = f"added-{(imports := imports + 1)}"
        command = [COMMAND, "import", logs, "--store", store.root, "--campaign", campaign]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return imports


def _use(address: str, expected: dict[Link, Any], seed: int) -> list[tuple[str, float, bool]]:
    """Each request's page, its time in ms, and whether its answer was right."""
    chance, end_s, results = random.Random(seed), time.monotonic() + DURATION_S, []
    callbacks = json.load(fetch(f"{address}/_dash-dependencies"))
    (callback,) = (each["output"] for each in callbacks if "shown.data" in each["output"])
    while time.monotonic() < end_s:
        time.sleep(chance.uniform(*THINK_S))
        link, started_s = chance.choice(list(expected)), time.perf_counter()
        try:
            answer = _ask(address, callback, link)
        except OSError:
            answer = None
        results.append((link[0], (time.perf_counter() - started_s) * 1e3, answer == expected[link]))
    return results


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        store = Store(shutil.copytree(str(catalogs.sweep_store(20_000).root), Path(name, "store")))
        write_logs(logs := Path(name, "logs"), 40, rows=50_000)
        expected = {link: _expected(store, link) for link in _links(random.Random(0))}
        is_done, memory_mb = threading.Event(), []
        with serving(store.root, workers=4) as address, ThreadPoolExecutor(USERS + 1) as pool:
            importing = pool.submit(_import_until, is_done, store, logs)
            users = [pool.submit(_use, address, expected, seed) for seed in range(USERS)]
            try:
                for _ in range(DURATION_S):
                    time.sleep(1)
                    memory_mb.append(_workers_mb())
                results = [result for user in users for result in user.result()]
            finally:
                is_done.set()
    report(
        f"Errors or wrong answers, of {len(results):,}", sum(not r[2] for r in results), at_most=0
    )
    report("Imports of 2M rows meanwhile", importing.result())
    for path, title in (("timeline", "Zoom"), ("", "Filter")):
        times_ms = [time_ms for page, time_ms, _ in results if page == path]
        report(f"{title}, p50", statistics.median(times_ms), "ms")
        report(f"{title}, p95", p95(times_ms), "ms")
    quarters_mb = [statistics.median(memory_mb[at : at + 30]) for at in range(0, DURATION_S, 30)]
    for at, quarter_mb in enumerate(quarters_mb, 1):
        report(f"Memory of a worker, in half minute {at}", quarter_mb, "MB")
    report("Its growth over the last minute", quarters_mb[-1] / quarters_mb[-3], "×", at_most=1.1)
