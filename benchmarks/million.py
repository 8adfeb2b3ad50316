"""Fronts, Explore, Compare and `pareto` on a million simulated runs, in 40 workloads."""

from functools import partial
from pathlib import Path

import jouletrace
from benchmarks.measure import in_new_process, report, timed
from benchmarks.memory import RUNS, build_narrow
from benchmarks.stores import cached
from jouletrace.callbacks.pages import view_of
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.views import rendered

_MOST_S, _MOST_MB = 2, 1000


def _show(folder: Path, link: str) -> None:
    page, catalog, search = view_of(link)[0], Catalog(Store(folder)), link.partition("?")[2]
    assert rendered(page, catalog, search).figures
    rendered(page, catalog, search, "late")


def _views_s(folder: Path, links: dict[str, str]) -> dict[str, float]:
    """Each link is of other runs than the last, as a worker's requests may be."""
    return {what: timed(partial(_show, folder, link)).cpu_ms / 1e3 for what, link in links.items()}


def _pareto_s(folder: Path) -> float:
    def ask() -> None:
        rows = jouletrace.open(folder).pareto().rows
        assert rows.groupby(["campaign", "workload"]).ngroups == 40

    return timed(ask).cpu_ms / 1e3


def main() -> None:
    folder = cached("memory-narrow", build_narrow)
    sql = "SELECT min(run_id) FROM runs WHERE workload = 'w0' GROUP BY campaign ORDER BY campaign"
    run_ids = Catalog(Store(folder)).query(sql)[0].to_pylist()
    links = {
        "Fronts": "/?campaign=simulated-0",
        "Fronts, with a point's runs": f"/?campaign=simulated-1&workload=w0&point={run_ids[1]}",
        "Explore": "/explore?campaign=simulated-2",
        "Compare, two campaigns": "/compare?by=campaign&a=simulated-3&b=simulated-4",
        "Compare, why a setting wins": f"/compare?run={run_ids[5]}",
    }
    times_s, peak_mb = in_new_process(partial(_views_s, folder, links))
    for what, time_s in times_s.items():
        report(f"{what}, CPU time", time_s, "s", at_most=_MOST_S)
    report("  peak memory over these", peak_mb, "MB", at_most=_MOST_MB)
    what = "Compare, two systems in all ten campaigns"
    times_s, peak_mb = in_new_process(partial(_views_s, folder, {what: "/compare?by=system"}))
    report(f"{what}, CPU time", times_s[what], "s")
    report("  peak memory", peak_mb, "MB")
    time_s, peak_mb = in_new_process(partial(_pareto_s, folder))
    report(f"pareto on all {RUNS:,} runs, CPU time", time_s, "s")
    report("  peak memory", peak_mb, "MB", at_most=_MOST_MB)
