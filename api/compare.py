"""Is the difference real?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from jouletrace.api import sides
from jouletrace.api.questions import CompareQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, marked
from jouletrace.api.workloads import checked, colours, knob_column
from jouletrace.layouts.compare.changes import (
    changes_figure,
    fronts_figure,
    plane_figure,
    side_colours,
)
from jouletrace.layouts.figures import Figure
from jouletrace.layouts.paper_table import for_paper
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.compare import answers, cautions
from jouletrace.models.compare.comparison import Comparison, Strays
from jouletrace.models.compare.pairing import SINGLE, Pairing
from jouletrace.models.compare.plane import Plane
from jouletrace.models.errors import UserError
from jouletrace.models.filters import column_named
from jouletrace.models.metrics import SUM_SIGN, checked_sum
from jouletrace.models.parsing import nearest_hint

COLUMNS = ("metric", "a", "b", "change_pct", "low_pct", "high_pct", "pairs", "verdict")


@dataclass(frozen=True)
class Compared:
    """A comparison, with the question as it was understood."""

    question: CompareQuestion
    comparison: Comparison

    @property
    def knobs(self) -> tuple[str, ...]:
        return sides.knobs_of(self.question)

    @property
    def remarks(self) -> list[str]:
        doubts = cautions.cautions(self.comparison)
        found = [f"Caution: {'; '.join(doubts)}"] if doubts else []
        return [*found, *cautions.remarks(self.comparison)]

    def report(self) -> Iterator[str]:
        comparison = self.comparison
        yield "".join(answers.answer(comparison))
        yield " · ".join([SIMULATED, *self.remarks] if comparison.is_simulated else self.remarks)
        yield from (f"  {line}" for line in self.findings())

    def findings(self) -> Iterator[str]:
        comparison = self.comparison
        if comparison.pairs:
            yield from (answers.metric_line(*item) for item in comparison.changes.items())
        yield from answers.details(comparison)

    def rows(self) -> pd.DataFrame:
        changes = self.comparison.changes.items()
        rows = [[name, *(getattr(found, n) for n in COLUMNS[1:])] for name, found in changes]
        table = marked(pd.DataFrame(rows, columns=COLUMNS), self.comparison.is_simulated)
        a, b = self.comparison.names
        caption = [f"A: {a}", f"B: {b}", "The change is B against A, with its 95% interval"]
        return for_paper(table, COLUMNS, caption)

    def pass_gates(self) -> list[str]:
        """Say how each gate was passed. Raises UserError if any was not."""
        gates, changes = self.question.fail_if, self.comparison.changes
        if gates and not self.comparison.pairs:
            raise UserError(
                f"There is nothing to compare. {answers.no_pair_words(self.comparison)}"
            )
        if failures := [words for gate in gates if (words := gate.failure(changes[gate.metric]))]:
            raise UserError("\n".join(f"--fail-if {words}" for words in failures))
        return [gate.passing_words(changes[gate.metric]) for gate in gates]

    def require_any(self) -> None:
        comparison = self.comparison
        if not comparison.pairs and not any(comparison.bests):
            raise UserError(f"There is nothing to compare. {answers.no_pair_words(comparison)}")

    def plane(self) -> Plane:
        return self.comparison.planes[0][self.comparison.leading_metric]


def compare(catalog: Catalog, question: CompareQuestion) -> Compared:
    question = checked(catalog, question)
    if question.by is None:
        raise UserError("Say what to compare, as in: compare --by campaign before after.")
    try:
        by = knob_column(catalog, question.by)
    except ValueError as error:
        raise UserError(f"--by {question.by!r}: {error}.") from None
    question = replace(question, by=by)
    if by == SINGLE:
        pairings = [sides.setting_pairing(catalog, question, question.a, question.b)]
        names, strays = sides.setting_names(pairings[0]), Strays()
    else:
        pairings, strays = sides.pairings(catalog, question, by)
        names = sides.value_names(question, by, pairings[0])
    if any(a.index.isin(b.index).any() for a, b in (each.runs for each in pairings)):
        what = "repeats of one setting" if by == SINGLE else "the same runs"
        raise UserError(f"{question.a!r} and {question.b!r} name {what}. Name two that differ.")
    question = _with_metrics(catalog, question, pairings)
    shown = question.metric or default_metrics(pairings)
    metrics = list(dict.fromkeys([*shown, *(gate.metric for gate in question.fail_if)]))
    if not metrics:
        raise UserError("These runs have no energy, power, latency or time. Name a --metric.")
    return Compared(question, Comparison(by, names, pairings, metrics, strays))


def default_metrics(pairings: Sequence[Pairing]) -> list[str]:
    """List the cost, then what it trades against and what is bounded."""
    names = []
    for each in [each for each in pairings if len(each)] or pairings:
        wanted = [each.goal.cost, "energy_j", *each.goal.metrics]
        names += [name for name in wanted if name in each.workload.metrics]
    return list(dict.fromkeys(names))


def _with_metrics(
    catalog: Catalog, question: CompareQuestion, pairings: Sequence[Pairing]
) -> CompareQuestion:
    """Give the metrics their stored names. One that these runs lack is an error."""
    known = list(dict.fromkeys(name for each in pairings for name in each.workload.metrics))

    def named(flag: str, text: str) -> str:
        found = (each.workload.metric_named(text) for each in pairings)
        if name := next(filter(None, found), None):
            return name
        if SUM_SIGN in text:
            checked_sum(text, catalog.columns())
        is_column = column_named(text, catalog.columns())
        reason = "these runs did not measure it" if is_column else "runs have no such metric"
        raise UserError(
            f"{flag} {text!r}: {reason}{'' if is_column else nearest_hint(text, known)}."
        )

    gates = (replace(gate, metric=named("--fail-if", gate.metric)) for gate in question.fail_if)
    metrics = tuple(named("--metric", text) for text in question.metric)
    return replace(question, metric=metrics, fail_if=tuple(gates))


def comparison_figures(catalog: Catalog, compared: Compared) -> dict[str, Figure]:
    """Draw where the change lies, and both fronts. The intervals stand in for either."""
    comparison = compared.comparison
    plane = plane_figure(compared.plane(), comparison.names)
    fronts = fronts_figure(comparison, side_colours(comparison, colours(catalog)))
    has_main_figure = plane if comparison.pairs else fronts
    changes = None if has_main_figure else changes_figure(comparison)
    drawn = {"plane": plane, "changes": changes, "fronts": fronts}
    return {name: figure for name, figure in drawn.items() if figure}


def compare_result(catalog: Catalog, question: CompareQuestion) -> Result:
    compared = compare(catalog, question)
    compared.require_any()
    passed = compared.pass_gates()
    comparison, question = compared.comparison, compared.question
    first = comparison.pairings[0]
    pinned = replace(question, metric=tuple(comparison.metrics), fail_if=())
    if first.goal.cost in first.workload.metrics:
        pinned = pinned.pinned(first.workload, first.goal)
    # The page shows one workload, of all the campaigns that the sides are in.
    shown = [each for each in comparison.pairings if each.workload.name == first.workload.name]
    own = {
        name: sorted(
            {value for each in shown for runs in each.runs for value in runs[name].unique()}
        )
        for name in ("campaign", "workload")
    }
    own |= {name: [] for name in own if name == question.by}
    pinned = replace(pinned, filters=pinned.filters.replace(**own))
    parameters = pinned.parameters() | {"a": [question.a], "b": [question.b]}
    remarks = [*compared.remarks, *compared.findings(), *passed]
    return Result(
        "".join(answers.answer(comparison)),
        [SIMULATED, *remarks] if comparison.is_simulated else remarks,
        compared.rows(),
        dashboard_link(catalog.settings, "compare", parameters),
        lambda: next(iter(comparison_figures(catalog, compared).values())),
        COLUMNS,
    )
