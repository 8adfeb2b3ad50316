"""Read what the Compare page is to compare, and choose something worth seeing by default."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jouletrace.api.explain import baseline_run, front_of
from jouletrace.api.questions import CompareQuestion, ExplainQuestion, RunsQuestion
from jouletrace.api.sides import workload_of
from jouletrace.api.workloads import knob_column, load_workload, overview
from jouletrace.callbacks import selection
from jouletrace.callbacks.forms import Link, Reading
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.compare.cautions import column_label
from jouletrace.models.compare.pairing import SINGLE, levels_of, merged
from jouletrace.models.errors import UserError
from jouletrace.models.filters import NOT_SET
from jouletrace.models.frames import level_values, matching, varying_knobs
from jouletrace.models.goals import Ranking
from jouletrace.models.knobs import KNOB_PREFIX, is_knob
from jouletrace.models.labels import plain, run_label
from jouletrace.models.metrics import SUM_SIGN, metric, terms_of
from jouletrace.models.pareto.points import Pareto
from jouletrace.models.unlike import FOLDER, folders_of, is_comment
from jouletrace.models.workloads import Workload

_MOST_IN_A_MENU = 1000
# A value with a smaller share of the runs than this is a stray, and no default side.
_LEAST_SHARE = 0.05


def read_choices(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    """With `run`, the page explains one setting against another. Otherwise it compares sides."""
    run = link.one("run", lambda text: _counted_run(catalog, text), None)
    if run.value:
        yield from _read_settings(catalog, link, run)
    else:
        yield run.hidden()
        yield from _read_sides(catalog, link)
    yield link.switch("hide_suspect")


def _counted_run(catalog: Catalog, run_id: str) -> str:
    try:
        workload_of(catalog, CompareQuestion(), run_id)
    except UserError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return run_id


def _read_settings(catalog: Catalog, link: Link, run: Reading[Any]) -> Iterator[Reading[Any]]:
    stored = catalog.run(run.value)
    own = link.replace(campaign=[stored["campaign"]], workload=[stored["workload"]])
    (_, _, knobs), workload = selection.read_workload(catalog, own)
    readings = [knobs, selection.read_where(workload.runs, link)]
    readings += selection.read_goal(catalog, workload, link)
    question = ExplainQuestion.of({reading.name: reading.value for reading in readings})
    pareto = front_of(catalog, question, run.value)
    against = link.one("against", lambda text: _counted_run(catalog, text), None)
    other = against.value or _default_other(pareto, workload, run.value)
    chosen = [run.value, *filter(None, [other])]
    menu = _setting_menu(catalog, pareto, workload, chosen)
    yield replace(run, options=menu)
    yield replace(against, value=other, options=menu, is_pinned=not against.value).showing(other)
    yield from readings
    if not other:
        raise UserError("This run's load has no other setting to set it against.")


def _default_other(pareto: Pareto | None, workload: Workload, run_id: str) -> str | None:
    """Name the baseline. For the baseline itself, or with none, name the best of the others."""
    runs = workload.runs
    named = runs[runs.run_id == run_id].iloc[0]
    repeats = set(runs.run_id[runs.setting == named.setting])
    if (baseline := baseline_run(pareto)) and baseline not in repeats:
        return baseline
    if pareto and len(others := pareto.points[~pareto.points.example_run_id.isin(repeats)]):
        return str(Ranking(others, pareto.goal).best["example_run_id"])
    at_load = runs.run_id[levels_of(runs, "load") == levels_of(runs, "load")[named.name]]
    return next((each for each in at_load if each not in repeats), None)


def _setting_menu(
    catalog: Catalog, pareto: Pareto | None, workload: Workload, chosen: list[str]
) -> dict[str, str]:
    """Offer the settings at the run's load, the best first, each by one of its runs."""
    menu, runs = {}, workload.runs
    if pareto and len(pareto.points):
        own = runs[runs.run_id.isin(chosen)]
        named, goal = dict(zip(own.setting, own.run_id, strict=True)), pareto.goal
        ranked = pareto.points.iloc[Ranking(pareto.points, goal).positions[:_MOST_IN_A_MENU]]
        needed = ["setting", "example_run_id", "system", goal.cost, "itr_mode", "dvfs_mode"]
        for point in ranked[[*needed, *pareto.knobs]].to_dict("records"):
            run_id = named.get(point["setting"], point["example_run_id"])
            menu[run_id] = f"{pareto.point_words(point)}: {goal.cost_text(point[goal.cost])}"
    return {each: run_label(catalog.run(each)) for each in chosen if each not in menu} | menu


def _read_sides(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    asked = link.one("by", lambda text: knob_column(catalog, text), None)
    named = [*link["a"], *link["b"]] if asked.value == "campaign" else link["campaign"]
    counts = overview(catalog)
    own = link.replace(campaign=[each for each in named if each in set(counts.campaign)][:1])
    (_, name, knobs), first = selection.read_workload(catalog, own)
    name = link.choose("workload", sorted(set(counts.workload)), first.name, pin=True)
    if name.value != first.name:
        (_, _, knobs), first = selection.read_workload(catalog, link.replace(campaign=()))
    if asked.value != "workload":
        counts = counts[counts.workload == first.name]
    sizes = counts.groupby("campaign").runs.sum()
    by = asked.value or _default_column(first, sizes, link)
    campaigns: Reading[Any] = link.choose_many("campaign", sizes.index)
    yield (
        replace(name, value=None, is_pinned=False).hidden() if by in (SINGLE, "workload") else name
    )
    chosen, sides = campaigns.value, []
    if by == "campaign":
        substantial = sizes.index[sizes >= _LEAST_SHARE * sizes.max()]
        # Campaigns are often named by date, and then the last two are the news.
        defaults = substantial[-2:] if len(substantial) > 1 else sizes.nlargest(2).index
        sides = _read_values(link, by, {each: each for each in sizes.index}, list(defaults))
        chosen = [side.value for side in sides]
    places = counts[counts.campaign.isin(chosen or sizes.index)][["campaign", "workload"]]
    places = places.drop_duplicates().itertuples(index=False)
    whole = merged([load_workload(catalog, c, w, knobs.value) for c, w in places], catalog.sums)
    # The sides take the place of a filter on their own column.
    filters = [campaigns, *selection.read_filters(whole, link)]
    filters = [Reading(by, (), None) if each.name == by else each for each in filters]
    yield from filters
    yield replace(knobs, suggested=[column for column in knobs.suggested if column != by])
    yield from selection.read_goal(catalog, whole, link)
    titles = {each: metric(each).title for each in (*whole.metrics, *_sums(catalog, link))}
    yield link.choose_many("metric", titles)
    if by is None:
        raise UserError("These runs are all of one setting, so there is nothing to compare yet.")
    columns = [*(["campaign"] if len(sizes) > 1 else []), *_columns(whole), by]
    menu = {column: column_label(column) for column in columns}
    yield replace(asked, value=by, options=menu, is_pinned=not asked.value).showing(by)
    if by == SINGLE:
        sides = [_read_run(catalog, link, side) for side in "ab"]
    elif by != "campaign":
        allowed = RunsQuestion.of({each.name: each.value for each in filters}).filters
        sides = _read_values(link, by, *_values(whole, matching(whole.runs, allowed), by, link))
    yield from sides


def _sums(catalog: Catalog, link: Link) -> list[str]:
    """List the link's metrics that are sums of stored columns."""
    columns = catalog.columns()
    return [
        text
        for text in link["metric"]
        if all(map(columns.get, terms_of(text))) and SUM_SIGN in text
    ]


def _columns(whole: Workload) -> list[str]:
    """List the columns worth comparing by, the likeliest first."""
    runs = whole.runs
    labels = [name for name in selection.label_columns(runs) if not is_comment(name)]
    unlike = [found.column for found in whole.unlike]
    names = [*unlike, "system", *filter(is_knob, labels), *varying_knobs(runs), "load", *labels]
    return [n for n in dict.fromkeys(names) if n == FOLDER or levels_of(runs, n).nunique() > 1]


def _default_column(workload: Workload, sizes: pd.Series, link: Link) -> str | None:
    """Prefer what was not swept, such as a kernel or a campaign, to a knob."""
    # A filter that holds a column to one value was not meant to be undone.
    columns = sorted(_columns(workload), key=lambda name: len(link[name]) == 1)
    rivals = int((sizes >= _LEAST_SHARE * sizes.max()).sum())
    if (rivals > 1 and not workload.unlike) or (len(sizes) > 1 and not columns):
        return "campaign"
    return next(iter(columns), None)


def _read_run(catalog: Catalog, link: Link, side: str) -> Reading[Any]:
    found = link.one(side, lambda text: _counted_run(catalog, text), None)
    if not found.value:
        raise UserError("To compare two single settings, give a and b a run's id each.")
    return replace(found, options={found.value: run_label(catalog.run(found.value))})


def _values(
    whole: Workload, runs: pd.DataFrame, by: str, link: Link
) -> tuple[dict[str, str], list[str]]:
    """Give the menu of a column's values, and the two that have most runs."""
    column = by if by in runs else KNOB_PREFIX + by
    if column not in runs:
        runs = runs.assign(**{column: folders_of(runs) if by == FOLDER else None})
    values = [plain(value) for value in level_values(runs, column)[1]]
    sizes = levels_of(runs, column).value_counts().reindex(values)
    sizes = sizes.drop(NOT_SET, errors="ignore") if len(values) > 2 else sizes
    defaults, cost = sorted(sizes.nlargest(2).index, key=values.index), whole.default_cost[0]
    if by == "system" and cost in whole.metrics:
        # From the costlier to the cheaper, so that the change reads as a saving.
        defaults.sort(key=lambda system: -runs[cost][runs.system == system].median())
    if len(values) > _MOST_IN_A_MENU:
        values = [value for value in values if value in (*defaults, *link["a"], *link["b"])]
    is_load = {value: by == "load" and value != NOT_SET for value in values}
    return {v: whole.load_label(float(v)) if is_load[v] else v for v in values}, defaults


def _read_values(
    link: Link, by: str, menu: dict[str, str], defaults: list[str]
) -> list[Reading[Any]]:
    if len(defaults) < 2:
        raise UserError(
            f"These runs do not differ in {by}. Choose another column, or clear a filter."
        )
    taken = link.choose("b", menu, None).value
    a = link.choose("a", menu, next(v for v in defaults if v != taken), pin=True)
    return [a, link.choose("b", menu, next(v for v in defaults[::-1] if v != a.value), pin=True)]
