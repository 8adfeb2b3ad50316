"""From a question to the runs that it is about."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import pandas as pd

from jouletrace.api.questions import GoalQuestion, RunsQuestion
from jouletrace.layouts.theme import system_colours
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters, column_named
from jouletrace.models.knobs import KNOB_NAMES, KNOB_PREFIX, MODE_OF, own_knobs
from jouletrace.models.metrics import SUM_SIGN, checked_sum
from jouletrace.models.parsing import nearest_hint
from jouletrace.models.repeats import Loop
from jouletrace.models.runs import setting_fields
from jouletrace.models.unlike import FOLDER
from jouletrace.models.workloads import Workload

Asked = TypeVar("Asked", bound=RunsQuestion)


def setting_columns(table: pd.DataFrame) -> list[str]:
    """List the columns that name a setting in a short table."""
    modes = [MODE_OF["itr_us"]]
    return ["campaign", "workload", "load", "system", *modes, *KNOB_NAMES, *own_knobs(table)]


def run_columns(table: pd.DataFrame) -> list[str]:
    """List the columns of a short table of runs."""
    return ["run_id", *setting_columns(table), "time_s", "p99_us", "energy_j", "status", "origin"]


def stored_column(catalog: Catalog, name: str) -> str:
    """Find the column that a user means. Raises ValueError if there is none."""
    columns = catalog.columns()
    found = column_named(name, columns) or column_named(name.removeprefix(KNOB_PREFIX), columns)
    if found is None:
        raise ValueError(f"runs have no such column{nearest_hint(name, columns)}")
    return found


def knob_column(catalog: Catalog, name: str) -> str:
    """Find the column that a user wants as a knob. The runs' folder may be one too."""
    return FOLDER if name == FOLDER else stored_column(catalog, name)


def checked(catalog: Catalog, question: Asked) -> Asked:
    """Give the question's columns their stored names. A mistyped one would match no run."""

    def stored(flag: str, name: str) -> str:
        try:
            return (knob_column if flag == "--knob" else stored_column)(catalog, name)
        except ValueError as error:
            raise UserError(f"{flag} {name!r}: {error}.") from None

    allowed: dict[str, list[str | float]] = {}
    for name, values in question.filters.active().items():
        allowed.setdefault(stored("--where", name), []).extend(values)
    changes: dict[str, object] = {"filters": Filters(**allowed)}
    if isinstance(question, GoalQuestion):
        changes["knob"] = tuple(stored("--knob", name) for name in question.knob)
    return replace(question, **changes)  # type: ignore[arg-type]


def list_runs(catalog: Catalog, question: RunsQuestion) -> pd.DataFrame:
    found = catalog.runs(checked(catalog, question).filters)
    order = [*setting_fields(found.columns), "repeat", "run_id"]
    return found.sort_values(order, ignore_index=True)


@lru_cache(maxsize=2)
def _overview(catalog: Catalog) -> tuple[pd.DataFrame, dict[str, str], list[str]]:
    counts = catalog.overview()
    return counts[counts.runs > 0], system_colours(counts.system), catalog.damage


def overview(catalog: Catalog) -> pd.DataFrame:
    """Count the usable runs of each campaign, workload and system that has any."""
    counts, _, damage = _overview(catalog)
    catalog.note_damage(damage)
    return counts.copy(deep=False)


def colours(catalog: Catalog) -> dict[str, str]:
    return dict(_overview(catalog)[1])


def default_workload(counts: pd.DataFrame) -> tuple[str, str]:
    """Choose among rows of the overview: the largest campaign, and its first workload."""
    campaign = counts.groupby("campaign").runs.sum().idxmax()
    return campaign, counts.workload[counts.campaign == campaign].iloc[0]


@lru_cache(maxsize=2)
def _load(
    catalog: Catalog,
    campaign: str,
    name: str,
    knobs: tuple[str, ...],
    loop: Loop | None,
    sums: tuple[str, ...],
) -> tuple[Workload, list[str]]:
    runs = catalog.frame("WHERE campaign = ? AND workload = ?", [campaign, name], scope=None)
    if not len(runs):
        raise UserError(
            " ".join([f"The store has no run of {campaign} / {name}.", *catalog.damage])
        )
    inline = {expression: checked_sum(expression, catalog.columns()) for expression in sums}
    return Workload.of(runs, loop, knobs, catalog.sums | inline, is_marked=False), catalog.damage


def load_workload(
    catalog: Catalog,
    campaign: str,
    name: str,
    knobs: Sequence[str] = (),
    loop: Loop | None = None,
    metrics: Sequence[str | None] = (),
) -> Workload:
    """Load all of a workload's runs. Any of `metrics` that is written as a sum becomes a column."""
    sums = [m for m in metrics if m and SUM_SIGN in m and m not in catalog.columns()]
    workload, damage = _load(catalog, campaign, name, tuple(knobs), loop, tuple(sums))
    catalog.note_damage(damage)
    return workload


def reads_marks(columns: Iterable[str]) -> bool:
    """Tell whether some of these columns says which runs may be cut short."""
    return not {"status", "notes"}.isdisjoint(columns)


def workloads(
    catalog: Catalog, question: GoalQuestion, loop: Loop | None = None
) -> Iterator[Workload]:
    """Load, one by one, the workloads in which some run passes a checked question's filters."""
    names, found = question.filters.only("campaign", "workload"), list[dict[str, Any]]()
    if len(names["campaign"]) == len(names["workload"]) == 1:
        # As on every page. The overview is at hand, where a query would read the store again.
        counts, [campaign], [name] = overview(catalog), names["campaign"], names["workload"]
        if (campaign, name) in zip(counts.campaign.tolist(), counts.workload.tolist(), strict=True):
            found = [{"campaign": campaign, "workload": name}]
    else:
        condition, parameters = question.filters.sql(catalog.columns())
        sql = f"SELECT DISTINCT campaign, workload FROM runs WHERE {condition} ORDER BY ALL"
        scope = names if reads_marks(question.filters.active()) else None
        found = catalog.judged(sql, parameters, scope, question.knob).to_pylist()
    metrics = [question.cost, *(bound.metric for bound in question.sla)]
    for row in found:
        yield load_workload(catalog, row["campaign"], row["workload"], question.knob, loop, metrics)


def shown_first(catalog: Catalog, found: Sequence[Workload]) -> tuple[int, list[str]]:
    """Say which of several workloads a page would open on, with a remark if there are several."""
    names = [(workload.campaign, workload.name) for workload in found]
    first, remarks = first_among(catalog, names)
    return names.index(first), remarks


def first_among(
    catalog: Catalog, names: Sequence[tuple[str, str]]
) -> tuple[tuple[str, str], list[str]]:
    """Do the same for workloads that are named by their campaign and their name."""
    counts = overview(catalog)
    counts = counts[[pair in names for pair in zip(counts.campaign, counts.workload, strict=True)]]
    first = default_workload(counts)
    if len(set(names)) == 1:
        return first, []
    whole = f"the rows hold all {len(set(names))} workloads that match"
    return first, [f"this is {' / '.join(first)}; {whole}"]
