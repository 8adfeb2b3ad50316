"""The first view of a 5M-row run, against reading its logs and plotting every point."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import plotly.graph_objects as go
from plotly.io.json import to_json_plotly

from benchmarks import catalogs, logs
from benchmarks.measure import in_new_process, report, timed
from benchmarks.stores import trace_store
from jouletrace.callbacks.pages.timeline import PAGE
from jouletrace.layouts.components import Stage
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.views import rendered

_REPEATS = 3


def page_json(store: Store, search: str, stage: Stage = "first") -> str:
    """The tracks and totals; or what the browser asks for next: overview, histograms and rows."""
    view = rendered(PAGE, Catalog(store), search, stage)
    assert ("overview" if stage == "late" else "tracks") in view.figures
    return str(to_json_plotly([view.parts, view.figures]))


def _all_points_json(paths: list[Path]) -> str:
    """The peer draws one track, where the page draws all its default ones."""
    tables = map(logs.read_with_pandas, paths)
    dots = [go.Scattergl(x=log.timestamp, y=log.rx_bytes, mode="markers") for log in tables]
    return str(go.Figure(dots).to_json())


def _in_order(steps: list[Callable[[], str]]) -> list[tuple[float, int]]:
    """Each step's time, and the size of its answer."""
    sizes: list[int] = []

    def take(step: Callable[[], str]) -> None:
        sizes.append(len(step()))

    return [(timed(partial(take, step)).wall_ms, sizes[-1]) for step in steps]


def _measure(steps: dict[str, Callable[[], str]]) -> list[float]:
    """Median times over several new processes, each of which takes the steps in order."""
    rounds = [in_new_process(partial(_in_order, list(steps.values())))[0] for _ in range(_REPEATS)]
    medians_ms = []
    for what, results in zip(steps, zip(*rounds, strict=True), strict=True):
        medians_ms.append(statistics.median(wall_ms for wall_ms, _ in results))
        report(f"{what} ({results[0][1] / 1e6:.3g} MB)", medians_ms[-1], "ms")
    return medians_ms


def main() -> None:
    # Each side starts on other work, as a running server has: its libraries are loaded, but
    # nothing that the timed view reads is cached in the process.
    store, other_store = trace_store("5m"), catalogs.sweep_store(100)
    _, own_ms, _ = _measure(
        {
            "A new process's first view": partial(page_json, other_store, ""),
            "First view of an unopened run of 5M rows": partial(page_json, store, "run=5m"),
            "Then its overview, histograms and rows": partial(page_json, store, "run=5m", "late"),
        }
    )
    paths = sorted(logs.log_folder("5m").iterdir())
    _, peer_ms = _measure(
        {
            "Peer: a new process, one core's log": partial(_all_points_json, paths[:1]),
            "Peer: pandas read_csv and plotly, all points": partial(_all_points_json, paths),
        }
    )
    report("First view, against the peer", peer_ms / own_ms, "×", at_least=20)
