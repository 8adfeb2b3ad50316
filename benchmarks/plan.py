"""The model across loads, and the plans made with it, at loads that are left out whole."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd

import jouletrace
from benchmarks.measure import report
from benchmarks.study import study_folder
from jouletrace.api.fit import SharedFits
from jouletrace.api.questions import FitQuestion
from jouletrace.api.workloads import workloads
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.filters import Filters
from jouletrace.models.fit.loads.families import Family, families
from jouletrace.models.fit.loads.fitting import Fitter, left_out_loads
from jouletrace.models.fit.sweeps import find_sweeps
from jouletrace.models.frames import matching
from jouletrace.models.plan.curves import LoadCurve
from jouletrace.models.plan.plans import Fleet, Request, make_plan
from jouletrace.models.plan.strategies import NO_SETTING
from jouletrace.models.workloads import Workload

SLAS_US = range(100, 501, 25)
_KNOBS = ["itr_us", "dvfs_ghz", "power_cap_w"]


def _workloads(store: Path) -> list[Workload]:
    return [each for each in workloads(Catalog(Store(store)), FitQuestion()) if each.is_rate]


def _families(found: list[Workload], filters: Filters) -> list[Family]:
    sweeps = [s for each in found for s in find_sweeps(each, each.goal(), filters)]
    return [family for family in families(sweeps) if not family.whole.is_polling]


def _scores(found: list[Family]) -> pd.DataFrame:
    rows = {
        f"{family.whole.title}, {load:,.0f}": astuple(score)
        for family in found
        if (fit := family.fit())
        for load, score in left_out_loads(fit)
    }
    return pd.DataFrame(rows, ["p99", "power", "p99 covered", "power covered"]).T


def _accuracy(title: str, found: list[Family], has_targets: bool = False) -> None:
    scores = _scores(found)
    print(f"\n{title}\n{scores.round(1).to_string()}")
    for name, mean in scores.mean().dropna().items():
        targets = {"p99": {"at_most": 3.2}, "power": {"at_most": 1.0}}
        target = targets.get(name, {"at_least": 85, "at_most": 95}) if has_targets else {}
        report(f"  {name}, mean of {len(scores)} loads", mean, "%", **target)


def _cases(workload: Workload, filters: Filters) -> Iterator[tuple[Workload, pd.DataFrame, float]]:
    """Leave out each interior load of each tuned system. Give the rest, the load's means, the load.

    Only settings that were measured at that load are candidates, so that each can be checked.
    """
    for system, runs in matching(workload.runs, filters).groupby("system"):
        if str(system).endswith("_tuned"):
            for load in sorted(runs.load.unique())[1:-1]:
                truth = (
                    runs[runs.load == load]
                    .groupby(_KNOBS)
                    .agg(
                        p99_us=("p99_us", "mean"),
                        median_us=("p99_us", "median"),
                        power_w=("power_w", "mean"),
                    )
                )
                is_known = pd.MultiIndex.from_frame(runs[_KNOBS]).isin(truth.index)
                rest = runs[is_known & (runs.load != load)]
                yield Workload("", workload.name, "open", True, rest, rest[:0]), truth, load


def _remembering() -> Fitter:
    """Fit each family once, for all the SLAs."""
    fits: dict[str, object] = {}

    def remember(key: object, compute: Callable[[], object]) -> object:
        return fits[name] if (name := repr(key)) in fits else fits.setdefault(name, compute())

    return SharedFits(remember).across_loads


def _plans(title: str, found: list[Workload], filters: Filters) -> None:
    """Plan a day spent at the left-out load, with no headroom, and look the setting up there."""
    outcomes = []
    for rest, truth, load in (case for each in found for case in _cases(each, filters)):
        fitter = _remembering()
        curve = LoadCurve.of(np.array([load]), np.array([24.0]))
        for sla_us in (sla_us for sla_us in SLAS_US if (truth.p99_us <= sla_us).any()):
            best_w, outcome = truth.power_w[truth.p99_us <= sla_us].min(), {}
            for name, own in (("planned", fitter), ("borrowed", None)):
                request = Request(curve, Filters(), None, 0, False, Fleet(), own)
                row = make_plan(rest, rest.goal(sla_us=sla_us), request).parts["schedule"].iloc[0]
                if row.choice != NO_SETTING:
                    p99_us, median_us, power_w = truth.loc[tuple(row[_KNOBS])]
                    outcome[f"{name}_broke"] = 100.0 * (p99_us > sla_us)
                    outcome[f"{name}_median"] = 100.0 * (median_us > sla_us)
                    outcome[f"{name}_excess"] = 100 * max(power_w / best_w - 1, 0)
            outcomes.append(outcome)
    table = pd.DataFrame(outcomes)
    both, counts = table.dropna(), table.count()
    print(f"\n{title}: {len(table)} cases that some setting holds")
    print(f"  planned in {counts.planned_broke}, borrowed in {counts.borrowed_broke}")
    for kind, statistic in (("broke", "mean"), ("median", "median")):
        planned, lent = (table[f"{name}_{kind}"].mean() for name in ("planned", "borrowed"))
        report(f"  planned settings whose {statistic} breaks the SLA", planned, "%", at_most=5)
        report(f"  borrowed settings whose {statistic} breaks the SLA", lent, "%")
    borrowed = both.borrowed_excess.mean()
    report(f"  excess energy of borrowing, in the {len(both)} with both", borrowed, "%")
    report(
        "  excess energy of the plan",
        both.planned_excess.mean(),
        "%",
        at_most=round(borrowed / 2, 2),
    )


def main() -> None:
    if not (paper := study_folder() / "paper").is_dir():
        report("The study (set JOULETRACE_STUDY_DATA)", None)
        return
    outside = Path(os.environ.get("JOULETRACE_OUTSIDE_DATA") or study_folder().parent / "outside")
    with tempfile.TemporaryDirectory() as folder:
        jouletrace.open(store := Path(folder) / "paper").import_(paper)
        found = _workloads(store)
        uncapped, capped = Filters(power_cap_w=[135]), Filters(power_cap_w=[55, 75, 95])
        _accuracy("The study at 135 W", _families(found, uncapped), has_targets=True)
        _accuracy("The study at lower caps", _families(found, capped))
        if (outside / "flink").exists():
            jouletrace.open(flink := Path(folder) / "flink").import_(outside / "flink")
            _accuracy("Flink", _families(_workloads(flink), Filters()))
        else:
            report("Flink (set JOULETRACE_OUTSIDE_DATA)", None)
        _plans("Plans at 135 W", found, uncapped)
        _plans("Plans over every cap", found, Filters())
