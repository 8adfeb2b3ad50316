"""Split the variance of one sweep's results among its knobs, their interactions and noise.

Each knob's effect is fitted beside the others' by least squares, on the settings' means. Its share
is the variance of that effect over its values, less what chance adds to it. So the shares are those
of the full grid, however many repeats each setting has and whichever settings are missing. On a
full grid with equal repeats, a knob's share is the ω² of an analysis of variance.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import linalg, special
from scipy.sparse import coo_array, csgraph

from jouletrace.models.arrays import Array
from jouletrace.models.blas import use_one_thread
from jouletrace.models.errors import UserError
from jouletrace.models.explore.fields import Scale, noun
from jouletrace.models.frames import varying_knobs

# The fit's time grows with the cube of this.
_MOST_LEVELS = 500
_CURVE_DEGREE = 3
# Settings apart from a grid that holds this share of the sweep are left out, and confound nothing.
_MAIN_GRID = 0.75
# Knobs overlap if the others predict this share of the variance of some contrast of theirs.
_OVERLAP = 0.7
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Effect:
    # More than one if the sweep changed them together, so that their effects cannot be told apart.
    knobs: tuple[str, ...]
    share: float
    # Twice the share's standard error. None if nothing shows how far the results scatter.
    margin: float | None
    # Whether an F test cannot tell it from no effect.
    may_be_chance: bool
    # Whether it mostly changed along with other knobs.
    overlaps: bool
    # Whether it was fitted as a curve, where it has too many values to fit each.
    is_curve: bool


@dataclass(frozen=True)
class Shares:
    """Shares of the variance. They add up to 1."""

    # The largest first.
    effects: list[Effect]
    # What the knobs' separate effects leave. None if the grid cannot show it.
    interactions: float | None
    # None if no setting was repeated. Noise then lies within the other shares.
    noise: float | None
    settings: int
    # Settings that share no value of some two knobs with the main grid.
    left_out: int


@dataclass(frozen=True)
class _Term:
    knobs: tuple[str, ...]
    # Each setting's level.
    codes: Array
    # A row per level. Its columns are orthonormal, and each adds up to 0.
    basis: Array
    is_curve: bool = False

    @property
    def columns(self) -> Array:
        return np.asarray(self.basis[self.codes])


def shares(points: pd.DataFrame, name: str) -> Shares | None:
    """Take one load's and system's settings, with NAME_sd and NAME_runs. None if nothing varies."""
    use_one_thread()
    codes = {knob: Scale.stepped(points, knob).place(points) for knob in varying_knobs(points)}
    is_main = _main_grid(list(codes.values()), len(points))
    grid = points[is_main]
    if not (terms := _terms(grid, {knob: _dense(own[is_main]) for knob, own in codes.items()})):
        return None
    # Dividing first keeps the squares finite.
    unit = grid[name].abs().max() or 1
    ys, repeats = grid[name].to_numpy(float) / unit, grid[f"{name}_runs"].to_numpy(float)
    noise = ((grid[f"{name}_sd"] / unit) ** 2).mean()
    has_repeats = not math.isnan(noise)
    noise_of_means = noise / repeats if has_repeats else np.zeros(len(ys))

    design = _design(terms)
    solver = np.linalg.pinv(design)
    residuals = ys - design @ (solver @ ys)
    spare = len(ys) - design.shape[1]
    leverage = np.einsum("ij,ji->i", design, solver)
    misfit = max(0, residuals @ residuals - (1 - leverage) @ noise_of_means) / spare if spare else 0
    cells = math.prod(float(len(term.basis)) for term in terms)
    interactions = misfit * (1 - design.shape[1] / cells)
    # Interactions cancel out of a knob's effect on a full grid, and act as noise on a sparse one.
    chance = noise_of_means + misfit * (1 - len(ys) / cells)
    error, freedom = (chance, (repeats - 1).sum()) if has_repeats else (misfit + 0 * ys, spare)

    rows = np.split(solver[1:], np.cumsum([term.basis.shape[1] for term in terms])[:-1])
    variances = [
        max(0, np.sum((own @ ys) ** 2) - np.sum(own**2 @ chance)) / len(term.basis)
        for term, own in zip(terms, rows, strict=True)
    ]
    total = sum(variances) + interactions + (noise if has_repeats else 0)
    if total < 1e-24:
        return None
    # By the delta method: how each variance, and so each share, moves with each setting's mean.
    slopes = [2 * (own @ ys) @ own / len(term.basis) for term, own in zip(terms, rows, strict=True)]
    effects = [
        Effect(
            term.knobs,
            variance / total,
            2 * math.sqrt((slope - variance / total * sum(slopes)) ** 2 @ error) / total
            if freedom
            else None,
            _may_be_chance(own, ys, error, freedom),
            _overlap(term, terms) > _OVERLAP,
            term.is_curve,
        )
        for term, own, variance, slope in zip(terms, rows, variances, slopes, strict=True)
    ]
    return Shares(
        sorted(effects, key=lambda effect: -effect.share),
        interactions / total if spare else None,
        noise / total if has_repeats else None,
        len(grid),
        len(points) - len(grid),
    )


def _may_be_chance(solver: Array, ys: Array, error: Array, freedom: float) -> bool:
    if not freedom or not error.any():
        return False
    fitted = solver @ ys
    ratio = fitted @ np.linalg.solve((solver * error) @ solver.T, fitted) / len(fitted)
    return bool(special.fdtrc(len(fitted), freedom, ratio) > _SIGNIFICANCE)


def _overlap(term: _Term, terms: list[_Term]) -> float:
    """Give the largest squared canonical correlation of a term with the others."""
    if len(terms) == 1:
        return 0
    others = np.hstack([other.columns for other in terms if other is not term])
    own, rest = (linalg.orth(each - each.mean(axis=0)) for each in (term.columns, others))
    return float(np.linalg.norm(own.T @ rest, 2) ** 2)


def _dense(levels: Array) -> Array:
    """Number the distinct values, or the distinct rows, from 0."""
    return np.unique(levels, axis=0, return_inverse=True)[1]


def _main_grid(levels: list[Array], settings: int) -> Array:
    """Mark all but the few settings that no chain of shared values links to the rest.

    One run with adaptive ITR under the governor would otherwise confound both knobs.
    """
    is_kept = np.ones(settings, dtype=bool)
    for pair in combinations(levels, 2):
        first, second = (_dense(own[is_kept]) for own in pair)
        second = second + first.max() + 1
        links = coo_array((np.ones(len(first)), (first, second)), shape=(second.max() + 1,) * 2)
        islands = csgraph.connected_components(links, directed=False)[1][first]
        if (is_main := islands == np.bincount(islands).argmax()).mean() >= _MAIN_GRID:
            is_kept[np.flatnonzero(is_kept)] = is_main
    return is_kept


def _design(terms: list[_Term]) -> Array:
    return np.column_stack([np.ones(len(terms[0].codes)), *(term.columns for term in terms)])


def _factor(knobs: tuple[str, ...], codes: Array) -> _Term:
    if codes.max() >= _MOST_LEVELS:
        raise UserError(
            f"{noun(knobs[0])} has over {_MOST_LEVELS} values, which is too many to give it a "
            "share of the variance. Filter by it."
        )
    return _Term(knobs, codes, linalg.helmert(codes.max() + 1).T)


def _curve(points: pd.DataFrame, name: str, codes: Array) -> _Term | None:
    """Fit a cubic in the rank of a knob's numbers, and each of its modes on its own."""
    scale = Scale.stepped(points, name)
    numbers = sum(not isinstance(value, str) for value in scale.categories)
    if numbers <= _CURVE_DEGREE + 1:
        return None
    powers = np.vander(np.linspace(-1, 1, numbers), _CURVE_DEGREE + 1)
    columns = linalg.block_diag(powers, np.eye(len(scale.categories) - numbers))
    return _Term((name,), codes, linalg.orth(columns - columns.mean(axis=0)), True)


def _tangled(terms: list[_Term]) -> list[_Term]:
    """Find terms whose effects these settings cannot tell apart. Empty if there are none."""
    design = _design(terms)
    null = linalg.null_space(design.T @ design, rcond=1e-11)[1:]
    owners = np.repeat(np.arange(len(terms)), [term.basis.shape[1] for term in terms])
    is_linked = np.abs(null @ null.T) > 1e-7
    first = owners == owners[is_linked.any(axis=1).argmax()]
    return [terms[at] for at in np.unique(owners[is_linked[first].any(axis=0)])]


def _terms(points: pd.DataFrame, levels: dict[str, Array]) -> list[_Term]:
    """Give each knob a term. Those that cannot be told apart become curves, or else share one."""
    terms = []
    for name, codes in levels.items():
        if codes.any():
            curve = _curve(points, name, codes) if codes.max() >= _MOST_LEVELS else None
            terms.append(curve or _factor((name,), codes))
    while terms and (tangled := _tangled(terms)):
        rest = [term for term in terms if all(term is not each for each in tangled)]
        curves = [
            (_curve(points, term.knobs[0], term.codes) if len(term.knobs) == 1 else None) or term
            for term in tangled
        ]
        is_smoother = any(a.is_curve > b.is_curve for a, b in zip(curves, tangled, strict=True))
        if is_smoother and not _tangled(curves):
            terms = [*rest, *curves]
        else:
            together = np.column_stack([term.codes for term in tangled])
            knobs = tuple(name for term in tangled for name in term.knobs)
            terms = [*rest, _factor(knobs, _dense(together))]
    return terms
