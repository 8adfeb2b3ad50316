"""The change in one metric between two sides, with its 95% interval: see docs/compare.md.

Changes are worked out on logarithms, so that every setting counts alike whatever its size. If some
mean is zero or negative, they are worked out on the values themselves.
"""

import math
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np

from jouletrace.models.arrays import Array, Floats
from jouletrace.models.labels import percent

Verdict = Literal["lower", "higher", "unclear"]

MOST_MORE_REPEATS = 1000
# Student's t for a handful of pairs is so wide that it would hide what their repeats plainly show.
_LEAST_FREEDOM = 8
# Closer than this share, two numbers differ only by the arithmetic that made them.
_EXACT = 1e-9


def t_quantile(freedom: Array | float, tail: float = 0.025) -> Floats:
    """Give the value that Student's t exceeds with this chance."""
    # Every command imports this module, and few need scipy.
    from scipy.special import stdtrit

    return np.asarray(stdtrit(freedom, 1 - tail))


class Noise(NamedTuple):
    """How much one run strays from its setting's mean."""

    variance: float = math.nan
    # Degrees of freedom. With none, nothing is known.
    freedom: float = 0


@dataclass(frozen=True)
class Means:
    """One metric on one side. Each array has an entry per setting."""

    mean: Floats
    # NaN for a single run.
    sd: Floats
    runs: Floats
    # The mean of the runs' logarithms. NaN if one has none.
    mean_log: Floats

    @classmethod
    def of(cls, values: Floats, setting: Array, settings: int) -> "Means":
        """Fold runs by their setting's number, from 0. A run with no value does not count."""
        known = np.isfinite(values)
        values, setting = values[known], setting[known]
        runs = np.bincount(setting, minlength=settings).astype(float)
        with np.errstate(all="ignore"):
            mean = np.bincount(setting, values, settings) / runs
            squares = np.bincount(setting, (values - mean[setting]) ** 2, settings)
            logs = np.log(np.where(values > 0, values, np.nan))
            sd = np.sqrt(squares / np.where(runs > 1, runs - 1, np.nan))
            return cls(mean, sd, runs, np.bincount(setting, logs, settings) / runs)

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, chosen: Array | list[int]) -> "Means":
        return Means(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def variances(self, is_relative: bool = True) -> Floats:
        """Give each setting's variance between runs, by default as a share of its mean squared."""
        with np.errstate(all="ignore"):
            return (self.sd / self.mean if is_relative else self.sd) ** 2

    def noise(self, is_relative: bool = True) -> Noise:
        """Pool the scatter of all settings that have repeats."""
        variances = self.variances(is_relative)
        known = np.isfinite(variances)
        return pooled(variances[known], self.runs[known] - 1)


def pooled(variances: Floats, freedoms: Floats) -> Noise:
    freedom = float(freedoms.sum())
    return Noise(float(variances @ freedoms) / freedom, freedom) if freedom else Noise()


@dataclass(frozen=True)
class Change:
    """B against A. A percentage is NaN where it has no meaning, or no noise is known."""

    a: float = math.nan
    b: float = math.nan
    change_pct: float = math.nan
    low_pct: float = math.nan
    high_pct: float = math.nan
    pairs: int = 0
    verdict: Verdict = "unclear"
    # What the interval rests on: the settings' own repeats, other settings' repeats, the scatter
    # among pairs, or the last digit of values that never vary. None if there is no interval.
    basis: Literal["repeats", "borrowed", "pairs", "rounding"] | None = None
    # If unclear: the further repeats of each setting, on each side, that would show a change of
    # the size seen four times in five. None if MOST_MORE_REPEATS would not.
    more_repeats: int | None = None
    # Whether the pairs disagree by more than their repeats do.
    depends_on_setting: bool = False

    @property
    def is_real(self) -> bool:
        return self.verdict != "unclear"

    @property
    def decimals(self) -> int:
        """Enough to tell the ends of the interval from each other, and from zero."""
        sizes = [abs(self.high_pct - self.low_pct), max(abs(self.low_pct), abs(self.high_pct))]
        if self.is_real:
            sizes.append(min(abs(self.low_pct), abs(self.high_pct)) * 2)
        least = min(sizes)
        return 3 if 1e-4 < least < 0.02 else 2 if 1e-4 < least < 0.2 else 1

    @property
    def change_words(self) -> str:
        return percent(None if math.isnan(self.change_pct) else self.change_pct, self.decimals)

    @property
    def interval_words(self) -> str:
        """Such as "−40.1% to −38.3%"; empty if there is no interval."""
        if math.isnan(self.low_pct):
            return ""
        return f"{percent(self.low_pct, self.decimals)} to {percent(self.high_pct, self.decimals)}"


class _Error(NamedTuple):
    """The uncertainty of a difference."""

    half_width: float
    basis: Literal["repeats", "borrowed", "pairs", "rounding"] | None
    # The part of its variance that more repeats would shrink, and the part that they would not.
    noise: float = math.nan
    lasting: float = 0


def change(
    a: Means,
    b: Means,
    usual: tuple[Noise, Noise] = (Noise(), Noise()),
    luck: tuple[float, float] = (0, 0),
) -> Change:
    """Compare paired settings. A pair counts only if both of its sides have the metric.

    The last two arguments serve a single pair. `usual` is each side's relative noise at other
    settings, for a lone run to borrow. `luck` is the share by which each side may look too low,
    because it was picked for being the lowest.
    """
    both = (a.runs > 0) & (b.runs > 0)
    if not both.any():
        return Change()
    a, b = a[both], b[both]
    is_relative = bool((a.mean > 0).all() and (b.mean > 0).all())
    level_a, level_b = levels(a, b) if is_relative else (a.mean, b.mean)
    start, end = float(level_a.mean()), float(level_b.mean())
    size = 1 if is_relative else max(abs(start), abs(end))
    difference = end - start if abs(end - start) > _EXACT * size else 0.0
    if len(a) > 1:
        error = _error_of_pairs(a, b, level_b - level_a, is_relative)
    else:
        error = _error_of_one(a, b, usual if is_relative else (Noise(), Noise()), is_relative)
    if error.half_width <= _EXACT * size:
        error = _Error(_rounding(a, b, is_relative), "rounding")
    low = difference - error.half_width - luck[0] * size
    high = difference + error.half_width + luck[1] * size
    verdict: Verdict = "higher" if low > 0 else "lower" if high < 0 else "unclear"
    with np.errstate(all="ignore"):
        ends = np.array([difference, low, high])
        shares = np.expm1(ends) if is_relative else ends / (abs(start) or math.nan)
    if not is_relative and start == end == 0:
        shares[0] = 0
    if is_relative:
        start, end = (a.mean[0], b.mean[0]) if len(a) == 1 else np.exp([start, end])
    change_pct, low_pct, high_pct = (100 * shares).tolist()
    more = _more_repeats(a, b, difference, error) if verdict == "unclear" else None
    about = len(a), verdict, error.basis, more, error.lasting > 0
    return Change(float(start), float(end), change_pct, low_pct, high_pct, *about)


def levels(a: Means, b: Means) -> tuple[Floats, Floats]:
    """Give the logarithm of each setting's mean, on each side.

    Of a skewed metric, that grows with the number of runs, and over many pairs the side with more
    would look higher. So a pair with unequal repeats takes the mean of its logarithms.
    """
    is_even = (a.runs == b.runs) | np.isnan(a.mean_log + b.mean_log) | (len(a) == 1)
    return (
        np.where(is_even, np.log(a.mean), a.mean_log),
        np.where(is_even, np.log(b.mean), b.mean_log),
    )


def _error_of_one(a: Means, b: Means, usual: tuple[Noise, Noise], is_relative: bool) -> _Error:
    """Take the wider of Welch's and Student's intervals.

    Welch's alone is too narrow when the side with fewer repeats happens to have close ones.
    """
    own = a.noise(is_relative), b.noise(is_relative)
    known = [mine if mine.freedom else borrowed for mine, borrowed in zip(own, usual, strict=True)]
    if not any(noise.freedom for noise in known):
        return _Error(math.nan, None)
    runs = np.array([a.runs[0], b.runs[0]])
    variances, freedoms = np.array([noise for noise in known if noise.freedom]).T
    common = pooled(variances, freedoms)
    student = common.variance * float((1 / runs).sum())
    basis: Literal["repeats", "borrowed"] = "repeats" if runs.min() > 1 else "borrowed"
    half_width = float(t_quantile(common.freedom)) * math.sqrt(student)
    if len(variances) == 1 or not student:
        return _Error(half_width, basis, student)
    shares = variances / runs
    freedom = 1 / ((shares / shares.sum()) ** 2 / freedoms).sum()
    welch = float(t_quantile(freedom)) * math.sqrt(shares.sum())
    if basis == "borrowed":
        # The many degrees of freedom behind a borrowed noise say nothing of the other side's.
        return _Error(welch, basis, float(shares.sum()))
    return _Error(max(welch, half_width), basis, max(float(shares.sum()), student))


def repeat_variances(a: Means, b: Means, is_relative: bool = True) -> tuple[Floats, Floats, float]:
    """Give the variance of each pair's difference, and the degrees of freedom behind them.

    The first array rests on each setting's own repeats, where it has any. The second rests on the
    pooled scatter of its side.
    """
    noises = a.noise(is_relative), b.noise(is_relative)
    own, common = np.zeros(len(a)), np.zeros(len(a))
    for side, mine, other in ((a, *noises), (b, *noises[::-1])):
        usual = mine.variance if mine.freedom else other.variance
        variances = side.variances(is_relative)
        own += np.where(np.isfinite(variances), variances, usual) / side.runs
        common += usual / side.runs
    return own, common, noises[0].freedom + noises[1].freedom


def _error_of_pairs(a: Means, b: Means, differences: Floats, is_relative: bool) -> _Error:
    """Take the scatter among the pairs, or the noise of their repeats if that is larger.

    Repeats made one after another miss whatever drifts between sessions. The pairs do not.
    """
    from scipy.special import fdtrc

    pairs = len(differences)
    among = float(differences.var(ddof=1)) / pairs
    variances, _, freedom = repeat_variances(a, b, is_relative)
    if freedom < pairs - 1:
        return _Error(float(t_quantile(pairs - 1)) * math.sqrt(among), "pairs", among)
    within = float(variances.sum()) / pairs**2
    quantile = float(t_quantile(max(pairs - 1, min(pairs - 1 + freedom, _LEAST_FREEDOM))))
    half_width = quantile * math.sqrt(max(among, within))
    if among > 2 * within and (not within or fdtrc(pairs - 1, freedom, among / within) < 0.01):
        return _Error(half_width, "pairs", within, among - within)
    return _Error(half_width, "pairs" if among > within else "repeats", max(among, within))


def _rounding(a: Means, b: Means, is_relative: bool) -> float:
    """Values that never vary may still be out by a step of their last digit."""
    values = np.concatenate([a.mean, b.mean])
    steps = 10.0 ** -np.arange(10)
    fits = (np.allclose(values, np.round(values / step) * step, 1e-12, 0) for step in steps)
    step = next((step for step, is_whole in zip(steps, fits, strict=True) if is_whole), 0)
    share = float(np.mean(step / values)) if is_relative else step
    return max(1.001 * share / math.sqrt(len(a)), _EXACT)


def _more_repeats(a: Means, b: Means, difference: float, error: _Error) -> int | None:
    if error.basis is None:
        # Three on each side are the fewest that give a useful interval.
        return 2
    more = np.unique(np.geomspace(1, MOST_MORE_REPEATS, 120).round())
    runs, settings = np.unique(np.concatenate([a.runs, b.runs]), return_counts=True)
    shrunk = (settings / (runs + more[:, None])).sum(axis=1) / (settings / runs).sum()
    freedom = (settings * (runs + more[:, None] - 1)).sum(axis=1)
    margin = t_quantile(freedom) + t_quantile(freedom, 0.2)
    is_enough = margin * np.sqrt(error.noise * shrunk + error.lasting) < abs(difference)
    return int(more[is_enough][0]) if is_enough.any() else None
