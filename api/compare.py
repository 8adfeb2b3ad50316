"""Is the difference real?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from jouletrace.api.questions import CompareQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, marked
from jouletrace.api.workloads import checked, colours, knob_column, load_workload, workloads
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
from jouletrace.models.compare.comparison import Comparison
from jouletrace.models.compare.pairing import SINGLE, Pairing, merged
from jouletrace.models.compare.plane import Plane
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters, column_named, identifier
from jouletrace.models.frames import matching
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import KNOB_FIELDS, is_knob, knob
from jouletrace.models.labels import listed, plain, setting_label
from jouletrace.models.metrics import SUM_SIGN, checked_sum
from jouletrace.models.parsing import nearest_hint
from jouletrace.models.repeats import is_suspect
from jouletrace.models.runs import KEY_FIELDS, Run
from jouletrace.models.workloads import Workload

COLUMNS = ("metric", "a", "b", "change_pct", "low_pct", "high_pct", "pairs", "verdict")
_VALUES_NAMED = 12


@dataclass(frozen=True)
class Compared:
    """A comparison, with the question as it was understood."""

    question: CompareQuestion
    comparison: Comparison

    @property
    def knobs(self) -> tuple[str, ...]:
        return _knobs(self.question)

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
        return Plane.of(self.comparison.pairings[0], self.comparison.leading_metric)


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
        pairings = [setting_pairing(catalog, question, question.a, question.b)]
        names = setting_names(pairings[0])
    else:
        pairings = _pairings(catalog, question, by)
        names = _side_name(by, question.a, pairings[0]), _side_name(by, question.b, pairings[0])
    if any(a.run_id.isin(b.run_id).any() for a, b in (each.runs for each in pairings)):
        what = "repeats of one setting" if by == SINGLE else "the same runs"
        raise UserError(f"{question.a!r} and {question.b!r} name {what}. Name two that differ.")
    question = _with_metrics(catalog, question, pairings)
    shown = question.metric or default_metrics(pairings)
    metrics = list(dict.fromkeys([*shown, *(gate.metric for gate in question.fail_if)]))
    if not metrics:
        raise UserError("These runs have no energy, power, latency or time. Name a --metric.")
    return Compared(question, Comparison(by, names, pairings, metrics))


def default_metrics(pairings: Sequence[Pairing]) -> list[str]:
    """List the cost, then what it trades against and what is bounded."""
    names = []
    for each in [each for each in pairings if len(each)] or pairings:
        wanted = [each.goal.cost, "energy_j", *each.goal.metrics]
        names += [name for name in wanted if name in each.workload.metrics]
    return list(dict.fromkeys(names))


def _asked_metrics(question: CompareQuestion) -> list[str]:
    return [*question.metric, *(gate.metric for gate in question.fail_if)]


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


def _goal(question: CompareQuestion, workload: Workload) -> Goal:
    """Runs with no cost can still be compared in what they do have."""
    if question.cost or workload.default_cost[0] in workload.metrics:
        return question.goal(workload)
    return Goal(performance=next(iter(workload.latencies), None), is_rate=workload.is_rate)


def _kept(runs: pd.DataFrame, question: CompareQuestion) -> pd.DataFrame:
    return runs[~is_suspect(runs)] if question.hide_suspect else runs


def _knobs(question: CompareQuestion) -> tuple[str, ...]:
    """As a knob, the column compared keeps its values' runs from being averaged as repeats."""
    if not question.by or question.by in (SINGLE, *KEY_FIELDS) or is_knob(question.by):
        return question.knob
    return tuple(dict.fromkeys([*question.knob, question.by]))


def _pairings(catalog: Catalog, question: CompareQuestion, by: str) -> list[Pairing]:
    """Pair the sides within each workload. The one with the most pairs comes first."""
    values = question.a, question.b
    scope = question.filters
    if by in catalog.columns() and not scope[by]:
        scope = scope.replace(**{by: values})
    asked = replace(question, filters=scope, knob=_knobs(question))

    def sides(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        chosen = matching(runs, question.filters)
        a, b = (_kept(matching(chosen, Filters(**{by: [value]})), question) for value in values)
        return a, b

    def pairing(workload: Workload, runs: tuple[pd.DataFrame, pd.DataFrame]) -> Pairing:
        goal = _goal(asked, workload) if all(map(len, runs)) else Goal()
        return Pairing(workload, goal, by, runs, sides(workload.failed))

    # A campaign that has both sides is compared within itself. The others face one another.
    found, one_sided = list[Pairing](), dict[str, list[Workload]]()
    for workload in workloads(catalog, asked, metrics=_asked_metrics(question)):
        runs = sides(workload.runs)
        if any(map(len, runs)) and not all(map(len, runs)):
            one_sided.setdefault("" if by == "workload" else workload.name, []).append(workload)
        else:
            found.append(pairing(workload, runs))
    for group in one_sided.values():
        workload = merged(group, catalog.sums)
        found.append(pairing(workload, sides(workload.runs)))
    for side, value in enumerate(values):
        if not any(len(each.runs[side]) for each in found):
            failed = sum(len(each.failed[side]) for each in found)
            raise UserError(_no_runs_words(catalog, question, by, value, failed))
    return sorted(found, key=lambda each: (-len(each), -min(map(len, each.runs))))


def _no_runs_words(
    catalog: Catalog, question: CompareQuestion, by: str, value: str, failed: int
) -> str:
    lead = "There is nothing to compare:"
    if failed:
        return f"{lead} every run with {by} {value!r} failed or is excluded."
    runs = "no run that passes these filters" if question.filters else "no run"
    words = f"{lead} {runs} has {by} {value!r}."
    if by not in catalog.columns():
        return words
    condition, parameters = question.filters.sql(catalog.columns())
    column = identifier(by)
    sql = (
        f"SELECT DISTINCT {column} FROM runs WHERE {condition} AND {column} IS NOT NULL ORDER BY 1"
    )
    found = catalog.judged(f"{sql} LIMIT {_VALUES_NAMED + 1}", parameters, question.filters)
    texts = [plain(each) for each in found[0].to_pylist()]
    texts[_VALUES_NAMED:] = ["more"] if texts[_VALUES_NAMED:] else []
    return f"{words} Its values are {listed(texts)}." if texts else words


def _side_name(by: str, value: str, pairing: Pairing) -> str:
    if by in ("system", "campaign", "workload"):
        return value
    try:
        number = float(value)
    except ValueError:
        return knob(by).modes.get(value) or f"{cautions.column_label(by)} {value}"
    if by == "load":
        return pairing.workload.load_label(number)
    return knob(by).words(value) if is_knob(by) else f"{by} {value}"


def repeat_filters(filters: Filters, knobs: Sequence[str]) -> Filters:
    """Keep the filters that choose among a setting's repeats, and not among settings."""
    names = [name for name in filters.active() if is_knob(name)]
    return filters.without(*KEY_FIELDS, *KNOB_FIELDS, *names, *knobs)


def workload_of(catalog: Catalog, question: CompareQuestion, run_id: str) -> Workload:
    """Load the workload of a run that counts."""
    run = catalog.run(run_id)
    if run["status"] == "failed":
        reason = f" ({run['notes']})" if run["notes"] else ""
        raise UserError(f"Run {run_id} failed or is excluded{reason}, so it is in no setting.")
    metrics = [question.cost, *(bound.metric for bound in question.sla), *_asked_metrics(question)]
    return load_workload(catalog, run["campaign"], run["workload"], question.knob, None, metrics)


def setting_pairing(catalog: Catalog, question: CompareQuestion, *run_ids: str) -> Pairing:
    """Pair the settings of two runs. The run that was named comes first among its repeats."""
    found = [workload_of(catalog, question, run_id) for run_id in run_ids]
    if found[0].name != found[1].name:
        raise UserError(
            f"These runs are of different workloads, {found[0].name} and {found[1].name}, so "
            "neither says anything about the other."
        )
    workload = merged(list({each.campaign: each for each in found}.values()), catalog.sums)
    filters, sides, failed = repeat_filters(question.filters, question.knob), [], []
    for run_id in run_ids:
        [setting] = workload.runs.setting[workload.runs.run_id == run_id]
        runs = _kept(matching(workload.runs[workload.runs.setting == setting], filters), question)
        if not len(runs):
            raise UserError(f"No repeat of run {run_id} passes these filters.")
        sides.append(runs.iloc[(runs.run_id != run_id).argsort(kind="stable")])
        failed.append(matching(workload.failed[workload.failed.setting == setting], filters))
    goal = _goal(replace(question, filters=filters), workload)
    return Pairing(workload, goal, SINGLE, (sides[0], sides[1]), (failed[0], failed[1]))


def setting_names(pairing: Pairing) -> tuple[str, str]:
    """Name two settings in as few words as tell them apart."""
    differing = [each.column for each in pairing.differences]
    knobs = [name for name in differing if is_knob(name)]

    def name(run: Run) -> str:
        # A system that leaves its knobs to the OS needs no more than its name.
        is_automatic = "system" in differing and pd.isna(run["itr_us"]) and pd.isna(run["dvfs_ghz"])
        is_automatic &= run["itr_mode"] != "poll"
        setting = "" if is_automatic else setting_label(run, knobs, otherwise="")
        words = f"{run['system']} with {setting}" if setting else str(run["system"])
        if "load" in differing:
            words += f" at {pairing.workload.load_label(run['load']) or 'no stated load'}"
        return f"{words} in {run['campaign']}" if "campaign" in differing else words

    a, b = (name(dict(runs.iloc[0])) for runs in pairing.runs)
    return a, b


def comparison_figures(catalog: Catalog, compared: Compared) -> dict[str, Figure]:
    """Draw where the change lies, or with one pair each metric's interval; then both fronts."""
    comparison = compared.comparison
    plane = plane_figure(compared.plane(), comparison.names)
    drawn = {
        "plane": plane,
        "changes": changes_figure(comparison) if comparison.pairs and not plane else None,
        "fronts": fronts_figure(comparison, side_colours(comparison, colours(catalog))),
    }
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
    own = {
        name: [] if name == question.by else sorted({*first.runs[0][name], *first.runs[1][name]})
        for name in ("campaign", "workload")
    }
    pinned = replace(pinned, filters=pinned.filters.replace(**own))
    parameters = pinned.parameters() | {"a": [question.a], "b": [question.b]}
    remarks = [*compared.remarks, *compared.findings(), *passed]
    return Result(
        "".join(answers.answer(comparison)),
        [SIMULATED, *remarks] if comparison.is_simulated else remarks,
        compared.rows(),
        dashboard_link(catalog.settings, "compare", parameters),
        lambda: next(
            iter(comparison_figures(catalog, compared).values()), changes_figure(comparison)
        ),
        COLUMNS,
    )
