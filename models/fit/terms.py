"""Record a formula's array operations, to run it cheaply and to find its exact slopes.

A formula is called once, with a `Term` for each parameter and knob. Whatever depends on no free
parameter is worked out there and then. Whatever depends on one knob is worked out for that knob's
few levels, and spread over the settings only where it meets another knob.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy.special import expit

from jouletrace.models.arrays import Array

# What a formula takes and gives: a number, an array, or a Term that stands for one.
Numbers = Any

_TINY = 1e-300
# From a result and its arguments, the result's slope in each argument.
_SLOPES: dict[np.ufunc, tuple[Callable[..., Numbers], ...]] = {
    np.add: (lambda y, a, b: 1, lambda y, a, b: 1),
    np.subtract: (lambda y, a, b: 1, lambda y, a, b: -1),
    np.multiply: (lambda y, a, b: b, lambda y, a, b: a),
    np.divide: (lambda y, a, b: 1 / b, lambda y, a, b: -y / b),
    np.power: (lambda y, a, b: b * a ** (b - 1), lambda y, a, b: y * np.log(a + _TINY)),
    np.minimum: (lambda y, a, b: np.sign(b - y), lambda y, a, b: 1 - np.sign(b - y)),
    np.square: (lambda y, a: 2 * a,),
    np.sqrt: (lambda y, a: 0.5 / y,),
    np.log: (lambda y, a: 1 / a,),
    expit: (lambda y, a: y * (1 - y),),
}
# The second argument that leaves the first as it is.
_NEUTRAL = {np.add: 0, np.subtract: 0, np.multiply: 1, np.divide: 1, np.power: 1}


@dataclass(eq=False)
class Term(NDArrayOperatorsMixin):
    """An array of (problems, trials, settings). An axis along which it is the same has length 1."""

    recording: "Recording"
    # What its last axis runs over: one knob's levels, the settings, or nothing.
    axis: "_Axis | None"
    # Known at once if it depends on no free parameter.
    value: Array | None = None
    # The numbers of the free parameters that it depends on.
    free: frozenset[int] = frozenset()
    function: Callable[..., Array] | None = None
    arguments: Sequence[Numbers] = ()
    # Terms that it was made from, each with a function that gives its slope in that one.
    slopes: Sequence[tuple[Numbers, Callable[[], Numbers]]] = ()

    def __array_ufunc__(self, function: Any, method: Any, *arguments: Any, **_: Any) -> Numbers:
        return self.recording.apply(function, *arguments)

    @property
    def is_scratch(self) -> bool:
        """Whether it is a full array of floats that is made anew at every step."""
        return self.axis is _SETTINGS and bool(self.free) and self.function is not _positions


@dataclass(frozen=True, eq=False)
class _Axis:
    # Spreads a term along it over the settings.
    spread: Callable[[Term], Numbers]


_SETTINGS = _Axis(lambda term: term)


def over_settings(term: Numbers) -> Numbers:
    """Give a term that runs over a knob's levels a value for each setting instead."""
    return term.axis.spread(term) if isinstance(term, Term) and term.axis else term


def with_slopes(result: Numbers, *slopes: tuple[Numbers, Callable[[], Numbers]]) -> Numbers:
    """Give a result its slopes in what it was made from, where the chain rule would be slower."""
    if isinstance(result, Term):
        result.slopes = slopes
    return result


def is_number(argument: Numbers, number: float) -> bool:
    return isinstance(argument, int | float) and argument == number


def _positions(level_of: Array, like: Array, levels: int) -> Array:
    """Find each setting's level in a flattened array with the problems and trials of `like`."""
    problems, trials, _ = like.shape
    return level_of + levels * np.arange(problems * trials).reshape(problems, trials, 1)


@dataclass
class Recording:
    """The terms of one formula. An operation that is asked for twice is recorded once."""

    parameters: list[Term] = field(default_factory=list)
    # With each result are its arguments, which keeps their ids from being used again.
    _made: dict[object, tuple[Numbers, object]] = field(default_factory=dict)
    _slopes: dict[tuple[int, int], Numbers] = field(default_factory=dict)

    def close(self) -> None:
        """Undo the terms' circular references, or their arrays would wait for the collector."""
        for made, _ in self._made.values():
            with_slopes(made)
        self.parameters, self._made, self._slopes = [], {}, {}

    def parameter(self) -> Term:
        self.parameters.append(Term(self, None, free=frozenset([len(self.parameters)])))
        return self.parameters[-1]

    def per_problem(self, values: Array | float) -> Numbers:
        return self._known(np.reshape(values, (-1, 1, 1)), None)

    def per_setting(self, values: Array) -> Term:
        """`values` has a row for each problem, or one row for all."""
        return Term(self, _SETTINGS, values[:, None])

    def knob(self, values: Array, settings: Array) -> Numbers:
        """`settings` chooses among the values, in a row for each problem or in one for all."""
        levels, level_of = np.unique(values, return_inverse=True)
        chosen = self.per_setting(level_of[settings])

        def spread(term: Term) -> Numbers:
            like = self.parameters[0] if term.free else term
            positions = self._once(_positions, (chosen, like, len(levels)), _SETTINGS)
            return self._once(np.ndarray.take, (term, positions), _SETTINGS)

        return self._known(levels[None, None], _Axis(spread))

    def apply(self, function: Any, *given: Numbers) -> Numbers:
        if function in (np.add, np.multiply) and not isinstance(given[0], Term):
            given = given[::-1]
        if function in _NEUTRAL and is_number(given[1], _NEUTRAL[function]):
            return given[0]
        if function is np.multiply and is_number(given[1], 0):
            return 0.0
        if function is np.power and is_number(given[1], 2):
            return self.apply(np.square, given[0])
        axes, arguments = {a.axis for a in given if isinstance(a, Term) and a.axis}, given
        if len(axes) > 1:
            axes, arguments = {_SETTINGS}, tuple(map(over_settings, given))
        result = self._once(function, arguments, next(iter(axes), None))
        if function in _SLOPES and isinstance(result, Term) and not result.slopes:
            rules = (partial(rule, result, *given) for rule in _SLOPES[function])
            result.slopes = list(zip(given, rules, strict=True))
        return result

    def slope(self, term: Numbers, parameter: int) -> Numbers:
        """Differentiate a term by the parameter of this number."""
        if not isinstance(term, Term) or parameter not in term.free:
            return 0.0
        if not term.function:
            return 1.0
        if not term.slopes:
            raise NotImplementedError(f"_SLOPES has no entry for {term.function}")
        if (key := (id(term), parameter)) not in self._slopes:
            inner = [(self.slope(source, parameter), outer) for source, outer in term.slopes]
            self._slopes[key] = sum(outer() * own for own, outer in inner if not is_number(own, 0))
        return self._slopes[key]

    def _known(self, value: Array, axis: _Axis | None) -> Numbers:
        is_uniform = value.dtype == float and (value == value.flat[0]).all()
        return value.flat[0] if is_uniform else Term(self, axis, value)

    def _once(self, function: Any, arguments: Sequence[Numbers], axis: _Axis | None) -> Numbers:
        key = function, *((id(a),) if isinstance(a, Term) else float(a) for a in arguments)
        if key not in self._made:
            if free := frozenset().union(*(a.free for a in arguments if isinstance(a, Term))):
                made = Term(self, axis, None, free, function, arguments)
            else:
                values = (a.value if isinstance(a, Term) else a for a in arguments)
                made = self._known(function(*values), axis)
            self._made[key] = made, arguments
        return self._made[key][0]


class Program:
    """The operations that lead to some terms, in order."""

    def __init__(self, parameters: Sequence[Term], results: Sequence[Numbers]) -> None:
        # The parameters come first. What depends on them is None until it is worked out.
        self._slots: list[Numbers] = [None] * len(parameters)
        self._slot_of = {id(term): at for at, term in enumerate(parameters)}
        self._per_problem: list[int] = []
        self._scratch: set[int] = set()
        self._steps: list[tuple[Callable[..., Array], list[int], int, list[int]]] = []
        self._results = [self._place(result) for result in results]
        last_use = {at: spent for _, arguments, _, spent in self._steps for at in arguments}
        for at in sorted((last_use.keys() & self._scratch) - {*self._results}):
            last_use[at].append(at)

    def _place(self, term: Numbers) -> int:
        if not isinstance(term, Term):
            self._slots.append(term)
            return len(self._slots) - 1
        if id(term) not in self._slot_of:
            arguments = [self._place(argument) for argument in term.arguments]
            at = self._slot_of[id(term)] = self._place(term.value)
            if term.is_scratch:
                self._scratch.add(at)
            if term.function:
                self._steps.append((term.function, arguments, at, []))
            elif len(self._slots[at]) > 1:
                self._per_problem.append(at)
        return self._slot_of[id(term)]

    def run(self, values: Array, problems: Array) -> list[Numbers]:
        """Give the results for these problems, from values (parameters, problems, trials, 1)."""
        slots = self._slots.copy()
        slots[: len(values)] = values
        for at in self._per_problem:
            slots[at] = slots[at][problems]
        for function, arguments, at, spent in self._steps:
            given = [slots[each] for each in arguments]
            # An array that is done with takes the result, since it is still in the cache.
            slots[at] = function(*given, out=slots[spent[0]]) if spent else function(*given)
            for each in spent:
                slots[each] = None
        return [slots[at] for at in self._results]
