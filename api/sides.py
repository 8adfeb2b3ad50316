"""From a question to the runs on each side of a comparison, and the sides' names."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from jouletrace.api.questions import CompareQuestion
from jouletrace.api.workloads import load_workload, reads_marks
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.compare import cautions
from jouletrace.models.compare.comparison import Strays
from jouletrace.models.compare.pairing import SINGLE, Pairing, merged
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters, identifier
from jouletrace.models.frames import matching
from jouletrace.models.goals import Goal
from jouletrace.models.knobs import is_knob, knob
from jouletrace.models.labels import listed, plain, setting_label
from jouletrace.models.repeats import is_suspect
from jouletrace.models.runs import KEY_FIELDS, Run, setting_fields
from jouletrace.models.workloads import Workload

_VALUES_NAMED = 12


def _load(catalog: Catalog, question: CompareQuestion, campaign: str, name: str) -> Workload:
    bounded = [bound.metric for bound in question.sla] + [gate.metric for gate in question.fail_if]
    metrics = [question.cost, *bounded, *question.metric]
    return load_workload(catalog, campaign, name, knobs_of(question), None, metrics)


def _goal(question: CompareQuestion, workload: Workload) -> Goal:
    """Runs with no cost can still be compared in what they do have."""
    if question.cost or workload.default_cost[0] in workload.metrics:
        return question.goal(workload)
    return Goal(performance=next(iter(workload.latencies), None), is_rate=workload.is_rate)


def _kept(runs: pd.DataFrame, question: CompareQuestion) -> pd.DataFrame:
    return runs[~is_suspect(runs)] if question.hide_suspect else runs


def knobs_of(question: CompareQuestion) -> tuple[str, ...]:
    """As a knob, the column compared keeps its values' runs from being averaged as repeats."""
    if not question.by or question.by in (SINGLE, *KEY_FIELDS) or is_knob(question.by):
        return question.knob
    return tuple(dict.fromkeys([*question.knob, question.by]))


def _census(catalog: Catalog, question: CompareQuestion, by: str) -> pd.DataFrame:
    """Count each side's settings and failed runs in every workload, without loading any."""
    columns = catalog.columns()
    fields = [name for name in (*setting_fields(columns), *question.knob) if name in columns]
    setting = f"hash({', '.join(map(identifier, fields))})"
    counts = "status = 'ok'" if question.hide_suspect else "status <> 'failed'"
    (is_chosen, parameters), sides = question.filters.sql(columns), list[str]()
    for value in (question.b, question.a):
        # The runs' folder is no stored column, so any workload may have either value.
        is_side, own = Filters(**{by: [value]} if by in columns else {}).sql(columns)
        sides, parameters = [is_side, *sides], [*own, *parameters]
    sql = f"""SELECT campaign, workload,
                  count(DISTINCT setting_) FILTER (counts_ AND a_) AS a,
                  count(DISTINCT setting_) FILTER (counts_ AND b_) AS b,
                  count(*) FILTER (status = 'failed' AND a_) AS failed_a,
                  count(*) FILTER (status = 'failed' AND b_) AS failed_b
              FROM (SELECT campaign, workload, status, {setting} AS setting_, {counts} AS counts_,
                           {sides[0]} AS a_, {sides[1]} AS b_ FROM runs WHERE {is_chosen})
              WHERE a_ OR b_ GROUP BY ALL ORDER BY ALL"""
    scope = question.filters.only("campaign", "workload")
    if by in ("campaign", "workload"):
        scope = scope.replace(**{by: [question.a, question.b]})
    is_marked = question.hide_suspect or reads_marks([by, *question.filters.active()])
    found = catalog.judged(sql, parameters, scope if is_marked else None, knobs_of(question))
    return found.to_pandas(use_threads=False)


def pairings(catalog: Catalog, question: CompareQuestion, by: str) -> tuple[list[Pairing], Strays]:
    """Pair the sides within each workload that both have. The one with most pairs comes first."""
    values, census = (question.a, question.b), _census(catalog, question, by)
    # A campaign that has both sides is compared within itself. The others face one another.
    has_both = (census.a > 0) & (census.b > 0)
    groups = [census.loc[[at]] for at in census.index[has_both]]
    others = census[~has_both & (census.a + census.b > 0)]
    facing = [others] if by == "workload" else [own for _, own in others.groupby("workload")]
    groups += [own for own in facing if own.a.any() and own.b.any()]
    filters = question.filters.without("campaign", "workload")

    def sides(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        chosen = matching(runs, filters)
        a, b = (_kept(matching(chosen, Filters(**{by: [value]})), question) for value in values)
        return a, b

    found = []
    for group in groups:
        places = zip(group.campaign, group.workload, strict=True)
        workload = merged([_load(catalog, question, c, w) for c, w in places], catalog.sums)
        if all(map(len, runs := sides(workload.runs))):
            # Doubts about other values' runs have no bearing on these two.
            own = replace(question, filters=filters.replace(**{by: values}))
            found.append(Pairing(workload, _goal(own, workload), by, runs, sides(workload.failed)))
    for side, value in zip("ab", values, strict=True):
        if not census[side].any():
            failed = census[f"failed_{side}"].sum()
            raise UserError(_no_runs_words(catalog, question, by, value, failed))
    if not found:
        both = listed([*map(repr, values)])
        raise UserError(f"There is nothing to compare: no workload has both {both} in {by}.")
    rest = census.drop([at for group in groups for at in group.index])
    a, b, failed_a, failed_b = (int(rest[name].sum()) for name in rest.columns[2:])
    found.sort(key=lambda each: (-len(each), -min(map(len, each.runs))))
    return found, Strays((a, b), (failed_a, failed_b))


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


def value_names(question: CompareQuestion, by: str, pairing: Pairing) -> tuple[str, str]:
    return _value_name(by, question.a, pairing), _value_name(by, question.b, pairing)


def _value_name(by: str, value: str, pairing: Pairing) -> str:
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
    return filters.without(*KEY_FIELDS, *names, *knobs)


def workload_of(catalog: Catalog, question: CompareQuestion, run_id: str) -> Workload:
    """Load the workload of a run that counts."""
    run = catalog.run(run_id)
    if run["status"] == "failed":
        reason = f" ({run['notes']})" if run["notes"] else ""
        raise UserError(f"Run {run_id} failed or is excluded{reason}, so it is in no setting.")
    return _load(catalog, question, run["campaign"], run["workload"])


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
        words = setting or str(run["system"])
        if setting and "system" in differing:
            words = f"{run['system']} with {setting}"
        if "load" in differing:
            words += f" at {pairing.workload.load_label(run['load']) or 'no stated load'}"
        return f"{words} in {run['campaign']}" if "campaign" in differing else words

    a, b = (name(dict(runs.iloc[0])) for runs in pairing.runs)
    return a, b
