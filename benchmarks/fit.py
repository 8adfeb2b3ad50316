"""The models' cross-validated errors, their intervals' coverage, and the time to a fit on screen.

docs/model.md gives the protocol. The study's files are read from JOULETRACE_STUDY_DATA.
"""

import statistics
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from benchmarks.measure import report
from benchmarks.study import study_folder
from jouletrace.layouts.links import href
from jouletrace.loaders.importing.demo import build_demo
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.arrays import Floats
from jouletrace.models.filters import Filters
from jouletrace.models.fit import MODELS
from jouletrace.models.fit.fitting import (
    FOLD_SEED,
    FOLDS,
    Score,
    cross_validate,
    fold_numbers,
)
from jouletrace.models.fit.observations import Observations, observe, shortfall
from jouletrace.models.fit.predictions import predict
from jouletrace.models.fit.sweeps import Sweep, at_highest_limits, find_sweeps
from jouletrace.models.labels import plain
from jouletrace.models.workloads import workloads_in
from rigs import generated_sweeps as generated
from rigs.browser import CHROMIUM, QUIET_FLAGS, Tab
from rigs.servers import serving

# The most error in time and in energy.
TARGETS_PCT = {"extended": (4.0, 2.5), "corrected": (3.0, 1.5)}
COVERAGE_PCT = (85, 95)
OTHER_FOLD_SEEDS = (1, 2, 3)
ON_SCREEN_S = 2

Result = tuple[Sweep, dict[str, Score]]

_PAINTED = """() => document.querySelector('.figure .scatterlayer .point')
  && performance.now()"""


def sweeps_in(runs: pd.DataFrame, *caps_w: float) -> list[Sweep]:
    """List the sweeps at these power caps, by default each at its highest."""
    filters = Filters(power_cap_w=caps_w)
    found = [s for own in workloads_in(runs) for s in find_sweeps(own, own.goal(), filters)]
    return at_highest_limits(found, filters.active())


def fittable(sweeps: Iterable[Sweep], polling: bool = False) -> list[Sweep]:
    return [s for s in sweeps if s.is_polling == polling and not shortfall(observe(s))]


def cross_validated(
    sweeps: Sequence[Sweep], models: Sequence[str] = tuple(TARGETS_PCT), seed: int = FOLD_SEED
) -> list[Result]:
    return [(sweep, cross_validate(observe(sweep), models, seed)) for sweep in sweeps]


def summarise(title: str, results: Sequence[Result], judged: bool = True) -> None:
    """Report the mean scores over sweeps.

    The targets are for the study's mix of easy and hard sweeps, so other mixes are not `judged`.
    """
    print(f"\n{title}: {len(results)} cases")
    for model in results[0][1] if results else ():
        by_sweep = np.array([astuple(scores[model]) for _, scores in results])
        targets_pct = TARGETS_PCT.get(model) if judged else None
        least, most = COVERAGE_PCT if targets_pct else (None, None)
        means = np.nanmean(by_sweep, axis=0)
        for at, what in enumerate(("time", "energy")):
            target_pct = targets_pct[at] if targets_pct else None
            report(f"  {model}, {what} error", means[at], "%", at_most=target_pct)
            covered = "    within 90% intervals" + (f", at least {least}%" if least else "")
            report(covered, means[at + 2], "%", at_least=least, at_most=most)
            if model == "corrected":
                worst = int(by_sweep[:, at].argmax())
                report("    median sweep", float(np.median(by_sweep[:, at])), "%")
                report(f"    worst: {results[worst][0].title}", by_sweep[worst, at], "%")


def _peer_error_pct(data: Observations, measured: Floats) -> float:
    """Score a Gaussian process that knows no formula, on the logs and the same folds."""
    places = np.column_stack([data.itr_us, data.dvfs_ghz])
    places = (places - places.min(axis=0)) / np.ptp(places, axis=0)
    kernel = kernels.ConstantKernel() * kernels.Matern([0.5, 0.5]) + kernels.WhiteKernel(0.01)
    folds, predicted = fold_numbers(len(data)), np.empty(len(data))
    for held_out in (folds == fold for fold in range(FOLDS)):
        process = GaussianProcessRegressor(kernel, normalize_y=True)
        process.fit(places[~held_out], np.log(measured[~held_out]))
        predicted[held_out] = np.exp(process.predict(places[held_out]))
    return float(100 * np.abs(predicted / measured - 1).mean())


def _peer(sweeps: Sequence[Sweep]) -> None:
    observed = [observe(sweep) for sweep in sweeps]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for what, name in (("time", "time_us"), ("energy", "energy_j")):
            error_pct = statistics.mean(_peer_error_pct(d, getattr(d, name)) for d in observed)
            report(f"  Peer: scikit-learn's Gaussian process, {what} error", error_pct, "%")


def on_screen(store: Store, sweeps: Sequence[Sweep]) -> None:
    """Time the page from its address to its curves, in a browser that has its scripts already."""
    first_s, whole_s, compared_s, again_s, fronts_s = [], [], [], [], []
    with serving(store.root, workers=2) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)
        tab = Tab(browser, address).open("/")

        def paint_s(sweep: Sweep, path: str = "model") -> float:
            names = ("campaign", "workload", "load", "system")
            keys = {name: [plain(sweep.keys[name])] for name in names if sweep.keys[name]}
            tab.settle().page.goto(f"{address}/{href(path, keys)}", wait_until="commit")
            return float(tab.page.wait_for_function(_PAINTED).json_value()) / 1e3

        for sweep in sweeps:
            first_s.append(paint_s(sweep))
            tab.page.wait_for_selector(".parameters", state="attached")
            whole_s.append(tab.page.evaluate("performance.now()") / 1e3)
            tab.page.wait_for_selector(".finding", state="attached", timeout=120_000)
            compared_s.append(tab.page.evaluate("performance.now()") / 1e3)
            again_s.append(paint_s(sweep))
            fronts_s.append(paint_s(sweep, ""))
    print(f"\nThe largest sweep of each workload, never fitted before: {len(sweeps)} sweeps")
    report("  Fit on screen, slowest", max(first_s), "s", at_most=ON_SCREEN_S)
    report("  Fit on screen, median", statistics.median(first_s), "s")
    report("  With intervals, slowest", max(whole_s), "s")
    report("  With the comparison of systems and loads, slowest", max(compared_s), "s")
    report("  Fit on screen once cached, slowest", max(again_s), "s")
    report(
        "  For scale: the Fronts page of the same sweeps, median", statistics.median(fronts_s), "s"
    )


def _largest_of_each_workload(sweeps: Sequence[Sweep]) -> list[Sweep]:
    by_size = sorted(sweeps, key=lambda sweep: sweep.setting_count)
    return list({sweep.keys["workload"]: sweep for sweep in by_size}.values())


def _study(folder: Path, scratch: Path) -> None:
    import_paths(store := Store(scratch / "paper"), [folder / "paper"])
    runs = Catalog(store).runs()
    top = sweeps_in(runs, 135)
    tuned = fittable(top)
    summarise("Tuned sweeps at 135 W", cross_validated(tuned, MODELS))
    _peer(tuned)
    others = [result for seed in OTHER_FOLD_SEEDS for result in cross_validated(tuned, seed=seed)]
    summarise("The same, three other sets of folds", others)
    mild, tight = (
        cross_validated(fittable(sweeps_in(runs, *caps_w)), MODELS) for caps_w in ((75, 95), (55,))
    )
    summarise("Held out: the caps of 75 and 95 W", mild)
    summarise("The cap of 55 W, which throttles", tight, judged=False)
    summarise("All three lower caps", mild + tight, judged=False)
    polling = cross_validated(fittable(top, polling=True))
    summarise("Polling sweeps, of 8 to 10 settings", polling, judged=False)
    if (folder / "earlier").is_dir():
        import_paths(earlier := Store(scratch / "earlier"), [folder / "earlier"])
        closed = cross_validated(fittable(sweeps_in(Catalog(earlier).runs())))
        summarise("Held out: earlier campaigns, all closed loops", closed, judged=False)
    on_screen(store, _largest_of_each_workload(tuned))


def _holds(data: Observations, model: str, truths: dict[str, float]) -> list[bool]:
    found = {each.parameter.name: each for each in generated.fit_model(data, model).estimates()}
    return [found[name].low <= truth <= found[name].high for name, truth in truths.items()]


def coverage() -> None:
    """Count how often intervals hold the truth, on sweeps drawn from known equations."""
    print("\nGenerated sweeps with known exponents")
    exponents = [(-0.7, 0), (-0.3, 0.5), (0, 1), (0.3, 0.8)] * 3
    for model, loop in product(("timeline", "extended"), generated.LOOPS):
        held = []
        for seed, (alpha, beta) in enumerate(exponents):
            data = generated.observed(loop, alpha=alpha, beta=beta, noise=0.003, seed=seed)
            held += _holds(data, model, {"alpha": alpha, "beta": beta})
        # Of 24 honest 95% intervals, four or more miss in 3% of draws.
        report(
            f"  α and β within their intervals, {model}, {loop}", sum(held), "of 24", at_least=21
        )
    held = []
    for seed in range(30):
        table, random = generated.runs(busy=False, noise=0), np.random.default_rng(seed)
        table["p99_us"] = (20 + table.p99_us) * random.lognormal(0, 0.005, len(table))
        held += _holds(observe(generated.sweep_of(table)), "extended", {"alpha": -0.3})
    # Honest 95% intervals miss more often than this in 0.3% of draws.
    report("  α within its interval beside a fixed time", sum(held), "of 30", at_least=25)
    for loop in generated.LOOPS:
        held = []
        for seed in range(8):
            fit = generated.fit_model(generated.observed(loop, noise=0.02, seed=seed))
            new = generated.runs(loop, noise=0.02, seed=100 + seed, delays_us=(5, 15, 35, 75, 150))
            rows = predict(fit, new.itr_us, new.dvfs_ghz)
            for name in fit.data.metrics:
                held += new[name].between(rows[f"{name}_low"], rows[f"{name}_high"]).tolist()
        share_pct = 100 * statistics.mean(held)
        report(f"  New runs within 90% intervals, {loop}", share_pct, "%", at_least=85, at_most=96)


def main() -> None:
    coverage()
    with tempfile.TemporaryDirectory() as scratch:
        build_demo(demo := Store(Path(scratch) / "demo"))
        simulated = fittable(sweeps_in(Catalog(demo).runs()))
        summarise("Held out: the simulated demo", cross_validated(simulated), judged=False)
        if (study_folder() / "paper").is_dir():
            _study(study_folder(), Path(scratch))
        else:
            missing = "Errors on the study (set JOULETRACE_STUDY_DATA)"
            report(missing, None, "%", at_most=TARGETS_PCT["corrected"][0])
            on_screen(demo, _largest_of_each_workload(simulated))
