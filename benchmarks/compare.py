"""How often `compare` is wrong, and how near `explain` comes to the truth."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

import jouletrace
from benchmarks.compare_speed import study_store
from benchmarks.measure import report
from benchmarks.stores import cached
from benchmarks.study import study_folder
from jouletrace.loaders.importing.demo import build_demo
from jouletrace.loaders.store import store as stores
from jouletrace.models.arrays import Floats
from jouletrace.models.compare.intervals import Means, Noise, change
from jouletrace.models.compare.picked import Pick, picked_change
from jouletrace.models.workloads import workloads_in
from rigs.true_causes import true_parts

TRIALS = 2000
PLANTED = 1.03
# Settings in a comparison. None takes all that a sweep has.
_PAIRS = (1, 3, 20, None)


def _sweeps(runs: pd.DataFrame) -> Iterator[Floats]:
    """Give each system's results in each metric: a row per setting, padded with NaN."""
    for workload in workloads_in(runs):
        for _, own in workload.runs.groupby("system"):
            for name in workload.goal().axes:
                known = own[own[name].notna()]
                places = known.assign(place=known.groupby("setting").cumcount())
                yield places.pivot(index="setting", columns="place", values=name).to_numpy()


def _means(values: Floats) -> Means:
    rows = np.repeat(np.arange(len(values)), values.shape[1])
    return Means.of(values.ravel(), rows, len(values))


def _halves(values: Floats, is_single: bool, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Deal each setting's repeats to two sides at random. An odd one goes to the second."""
    order = np.argsort(random.random(values.shape) + np.isnan(values), axis=1)
    dealt, places = np.take_along_axis(values, order, axis=1), np.arange(values.shape[1])
    if is_single:
        return dealt[:, :1], dealt[:, 1:2]
    is_first = places < np.isfinite(values).sum(axis=1, keepdims=True) // 2
    return np.where(is_first, dealt, np.nan), np.where(is_first, np.nan, dealt)


def _peer(a: Floats, b: Floats) -> bool:
    """scipy's own test on logarithms: paired over the settings' means, or Welch's for one."""
    with warnings.catch_warnings(action="ignore"):
        if len(a) == 1:
            test = stats.ttest_ind(np.log(a[a > 0]), np.log(b[b > 0]), equal_var=False)
        else:
            test = stats.ttest_rel(*(np.log(np.nanmean(side, axis=1)) for side in (a, b)))
    return bool(test.pvalue < 0.05)


def _verdicts(sweeps: list[Floats], pairs: int | None, is_single: bool) -> None:
    random, outcomes = np.random.default_rng(0), []
    repeated = [each[np.isfinite(each).sum(axis=1) >= (2 if is_single else 4)] for each in sweeps]
    repeated = [each for each in repeated if len(each) >= max(pairs or 0, 20)]
    for trial in range(TRIALS):
        values = repeated[trial % len(repeated)]
        values = values[random.permutation(len(values))]
        a, b = _halves(values[:pairs], is_single, random)
        # A lone run borrows from the other settings, as it does in a store.
        usual = _means(values[1:]).noise() if pairs == 1 else Noise()
        same, planted = (change(_means(a), _means(b * f), (usual, usual)) for f in (1, PLANTED))
        is_covered = planted.low_pct <= 100 * (PLANTED - 1) <= planted.high_pct
        is_found_by_peer = _peer(a, b * PLANTED) if trial % 5 == 0 else np.nan
        outcomes.append((same.is_real, is_covered, planted.is_real, is_found_by_peer))
    different, covered, found, by_peer = 100 * np.nanmean(np.array(outcomes, dtype=float), axis=0)
    what = f"{pairs or 'All'} paired, {'one repeat' if is_single else 'many repeats'} a side"
    report(f"{what}: called different", different, "%", at_most=6)
    report("  interval covers a planted 3%", covered, "%", at_least=93)
    report("  and excludes zero", found, "%")
    report("  Peer: scipy's t-test on logarithms finds it", by_peer, "%")


def _luck(sweeps: list[Floats]) -> None:
    """Set the best of 50 truly equal settings against one more, in the noise of the study."""
    random, allowed, naive, none = np.random.default_rng(0), [], [], np.empty(0)
    noises = []
    for values in sweeps:
        many = values[np.isfinite(values).sum(axis=1) >= 6]
        shares = many / np.nanmean(many, axis=1, keepdims=True) if len(many) else many
        noises += [row[np.isfinite(row)] for row in shares]
    for _ in range(TRIALS):
        runs = random.choice(noises[random.integers(len(noises))], (51, 3))
        means = _means(runs)
        best, usual = 1 + int(means.mean[1:].argmin()), means.noise()
        a = Pick(means[[0]], usual, none, none)
        b = Pick(means[[best]], usual, means.mean[1:], means.runs[1:])
        allowed.append(picked_change(a, b).is_real)
        naive.append(change(a.means, b.means).is_real)
    report("Best of 50 equal settings, called better", 100 * np.mean(allowed), "%", at_most=6)
    report("  with no allowance for luck", 100 * np.mean(naive), "%")


def _causes() -> None:
    store = jouletrace.open(cached("demo", lambda folder: build_demo(stores.Store(folder))))
    runs, random = store.runs(campaign="simulated-demo"), np.random.default_rng(0)
    panels = [own for _, own in runs[runs.repeat == 0].groupby(["workload", "load"], dropna=False)]
    errors, agreed = [], []
    for trial in range(42):
        panel = panels[trial % len(panels)]
        a, b = (panel.iloc[at] for at in random.choice(len(panel), 2, replace=False))
        found = store.explain(b.run_id, against=a.run_id).rows.set_index("part").energy_j
        truth = pd.Series(true_parts(a, b))
        found = found.reindex(truth.index, fill_value=0)
        errors.append(100 * (found - truth).abs().max() / truth.abs().sum())
        agreed.append(found.abs().idxmax() == truth.abs().idxmax())
    report("Simulated: worst part's error, of all that moved; median", np.median(errors), "%")
    report("  at the 90th percentile", np.percentile(errors, 90), "%")
    report("  the largest part is the true largest", 100 * np.mean(agreed), "%")


def main() -> None:
    if (study_folder() / "paper").is_dir():
        sweeps = list(_sweeps(study_store().runs()))
        for is_single in (True, False):
            for pairs in _PAIRS:
                _verdicts(sweeps, pairs, is_single)
        _luck(sweeps)
    else:
        report("Verdicts on the study: set JOULETRACE_STUDY_DATA", None)
    _causes()
