"""Ten visitors open one cold link of the Model page at once, while another uses cheap pages."""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks import catalogs
from benchmarks.load import zoom_link
from benchmarks.measure import p95, report, timed
from benchmarks.workers import total_cpu_s, worker_folders
from rigs.servers import fetch, serving
from rigs.visitors import Visit, Visitor

_VISITORS, _WORKERS, _PAUSE_S = 10, 2, 0.02
# No two of these share a fit, even in their comparisons of α and β.
_FIRST, *_OTHERS = (
    f"/model?campaign=simulated-0&workload=memcached&system=linux_tuned&power_cap_w={watts}"
    for watts in (135, 95, 75, 55)
)


def _crowd(address: str, link: str, size: int) -> list[Visit]:
    with ThreadPoolExecutor(size) as pool:
        visitors = [Visitor(address) for _ in range(size)]
        return list(pool.map(lambda visitor: visitor.open(link), visitors))


def _cheap_times_ms(address: str, goes_on: Callable[[], bool]) -> dict[str, list[float]]:
    """The other visitor has seen Fronts and Runs before, but never makes one zoom twice."""
    visitor, chance, times_ms = Visitor(address), random.Random(), defaultdict(list)
    while goes_on():
        times_ms["/healthz"].append(timed(lambda: fetch(f"{address}/healthz").read()).wall_ms)
        for name, link in {"Fronts": "/", "Runs": "/runs", "A zoom": zoom_link(chance)}.items():
            time.sleep(_PAUSE_S)
            visit = visitor.open(link)
            assert not visit.has_failed, link
            times_ms[name].append(visit.view_ms)
    return times_ms


def _warm_up(address: str) -> None:
    """Give each worker its first view of the cheap pages."""
    rounds = itertools.count()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: _cheap_times_ms(address, lambda: next(rounds) < 8), range(4)))


def _cpu_s_and_visits(address: str, size: int) -> tuple[float, list[Visit]]:
    before_s = total_cpu_s(workers := worker_folders())
    visits = _crowd(address, _FIRST, size)
    return total_cpu_s(workers) - before_s, visits


def main() -> None:
    store = catalogs.sweep_store(20_000)
    with serving(store.root, _WORKERS) as address:
        _warm_up(address)
        alone_s, (alone,) = _cpu_s_and_visits(address, 1)
    with serving(store.root, _WORKERS) as address, ThreadPoolExecutor(1) as pool:
        _warm_up(address)
        crowd_s, visits = _cpu_s_and_visits(address, _VISITORS)
        # On other links, so that the cheap pages' CPU time is not counted above.
        crowds = [pool.submit(_crowd, address, link, _VISITORS) for link in _OTHERS]
        times_ms = _cheap_times_ms(address, lambda: not crowds[-1].done())
    report("The workers' CPU time for one visitor", alone_s, "s")
    report("For ten at once", crowd_s, "s")
    report("Against one", crowd_s / alone_s, "×", at_most=1.5)
    wrong = sum(each.has_failed or each.content != alone.content for each in visits)
    failed = sum(each.has_failed for crowd in crowds for each in crowd.result())
    report("Failures, and answers that differ from the lone visitor's", wrong + failed, at_most=0)
    for name, found in times_ms.items():
        report(f"{name} meanwhile, p95 of {len(found)}", p95(found), "ms", at_most=300)
