"""The store as notebooks and programs see it. Its methods' keywords are the commands' flags."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from jouletrace.api import corrections, sums
from jouletrace.api.attaching import AttachQuestion, attach
from jouletrace.api.compare import compare_result
from jouletrace.api.explain import explain_result
from jouletrace.api.fit import fit_result
from jouletrace.api.fit_loads import load_fit_result
from jouletrace.api.fit_one_knob import curves_result, knob_curves
from jouletrace.api.importing import ImportQuestion, import_into
from jouletrace.api.options import as_text
from jouletrace.api.pareto import pareto_result
from jouletrace.api.plan import plan_result
from jouletrace.api.questions import (
    CompareQuestion,
    ExplainQuestion,
    FitQuestion,
    FrontsView,
    ParetoQuestion,
    PlanQuestion,
    RunsQuestion,
    TimelineQuestion,
    TuneQuestion,
)
from jouletrace.api.results import Result
from jouletrace.api.timeline import timeline_result
from jouletrace.api.tune import tune_result
from jouletrace.api.workloads import checked, list_runs
from jouletrace.loaders.importing.report import Report
from jouletrace.loaders.locations import store_path
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store import log
from jouletrace.loaders.store import store as stores
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.sql import run_sql
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count

_MOST_WARNINGS = 20


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=3)


class Store:
    """A store of runs. Each call sees the store as it is at that moment."""

    def __init__(self, settings: Settings) -> None:
        self._store = stores.Store(store_path(settings), settings)
        # Refuses at once a store that this release cannot read.
        self._store.exists()

    def __repr__(self) -> str:
        return (
            f"<jouletrace store of {count(len(Catalog(self._store)), 'run')} in {self._store.root}>"
        )

    @contextmanager
    def _catalog(self) -> Iterator[Catalog]:
        """Damaged files are named in warnings, and the rest of the store answers."""
        self._store.require()
        catalog = Catalog(self._store)
        try:
            yield catalog
        finally:
            for damage in catalog.damage:
                _warn(damage)

    def import_(self, *paths: str | os.PathLike[str], **options: object) -> Report:
        """Add files, folders or other stores. What cannot be read is named in warnings."""
        question = ImportQuestion.parse(options)
        report = import_into(self._store, [os.fspath(path) for path in paths], question)
        problems = [str(problem) for problem in report.problems[:_MOST_WARNINGS]]
        if report.fruitless_paths:
            failure = f"Nothing in {', '.join(report.fruitless_paths)} could be imported."
            raise UserError("\n".join([failure, *problems]))
        for problem in (*problems, *map(str, report.cautions)):
            _warn(problem)
        report.require_whole_copies()
        return report

    def attach(self, file: str | os.PathLike[str], as_: str, **options: object) -> pd.DataFrame:
        """Join a meter's timestamped watts to runs, and list the runs that its log reaches."""
        return attach(self._store, os.fspath(file), as_, AttachQuestion.parse(options), _warn)

    def define(self, name: str, sum: str | None) -> None:
        """Name a sum of columns, such as "energy_j+dram_energy_j". None forgets the name."""
        self._store.require()
        sums.define(self._store, name, sum)

    def set(
        self, values: Mapping[str, object], *run_ids: str, all: bool = False, **filters: object
    ) -> int:
        """Set columns of the runs named or filtered, and count those that changed. None clears."""
        self._store.require()
        chosen = corrections.Selection(RunsQuestion.parse(filters), run_ids, all)
        texts = [(name, "" if value is None else str(value)) for name, value in values.items()]
        return corrections.set_columns(self._store, chosen, texts).runs

    def exclude(self, *run_ids: str, reason: str | None, **filters: object) -> int:
        """Take runs out of every answer. With a reason of None they count again."""
        self._store.require()
        chosen = corrections.Selection(RunsQuestion.parse(filters), run_ids)
        return corrections.exclude(self._store, chosen, reason).runs

    def log(self) -> pd.DataFrame:
        """List every change to the store, oldest first."""
        rows, faults = log.log(self._store)
        for fault in faults:
            _warn(fault)
        return rows

    def undo(self, *, redo: bool = False) -> str:
        """Reverse the last change, and say what that did."""
        return log.undo(self._store, redo).sentence

    def copy(self, *run_ids: str, to: str | os.PathLike[str], **filters: object) -> int:
        """Write the runs named or filtered as a store of their own, and count them."""
        self._store.require()
        chosen = corrections.Selection(RunsQuestion.parse(filters), run_ids, allows_all=True)
        return corrections.copy_runs(self._store, chosen, to).runs

    def runs(self, **filters: object) -> pd.DataFrame:
        """List the runs, failed ones included, with their derived metrics."""
        with self._catalog() as catalog:
            return list_runs(catalog, RunsQuestion.parse(filters))

    def sql(self, query: str, **filters: object) -> pd.DataFrame:
        """Run DuckDB SQL over the tables `runs`, `events` and `samples`."""
        with self._catalog() as catalog:
            question = checked(catalog, RunsQuestion.parse(filters))
            empty, *pieces = run_sql(catalog, query, question.filters, _warn)
        # Whole numbers with nulls among them arrive as Python objects.
        return pd.concat(pieces or [empty], ignore_index=True).infer_objects()

    def pareto(
        self,
        *,
        all: bool = False,
        size: str | None = None,
        shade: str | None = None,
        log: bool = False,
        **options: object,
    ) -> Result:
        """Find each system's front, and the best setting. `all` keeps the points behind it too."""
        view = FrontsView.parse({"size": size, "shade": shade, "log": log})
        with self._catalog() as catalog:
            return pareto_result(catalog, ParetoQuestion.parse(options), view, all)

    def compare(
        self,
        *values: object,
        by: str | Sequence[object] = (),
        a: object = None,
        b: object = None,
        **options: object,
    ) -> Result:
        """Say whether two values of a column really differ: `compare("6.1", "6.6", by="kernel")`.

        A gate of `fail_if` that is not passed raises UserError.
        """
        named = [*([by] if isinstance(by, str) else by), *values, a, b]
        if len(words := [as_text(each) for each in named if each is not None]) != 3:
            raise UserError('Name a column and two values: compare("6.1", "6.6", by="kernel").')
        question = CompareQuestion.parse({**options, "by": words[0]})
        with self._catalog() as catalog:
            return compare_result(catalog, replace(question, a=words[1], b=words[2]))

    def explain(self, run_id: str, **options: object) -> Result:
        """Split the difference in energy between a run's setting and another's into its causes."""
        with self._catalog() as catalog:
            return explain_result(catalog, ExplainQuestion.parse(options), run_id)

    def fit(self, **options: object) -> Result:
        """Fit the α/β models to each sweep, and recommend a setting, measured or untried."""
        question = FitQuestion.parse(options)
        answer = load_fit_result if question.across_loads else fit_result
        with self._catalog() as catalog:
            if curves := knob_curves(catalog, question):
                return curves_result(catalog, curves)
            return answer(catalog, question, _warn)

    def plan(self, *, output: str | os.PathLike[str] | None = None, **options: object) -> Result:
        """Plan a day's load curve: stock, one setting, and a schedule. `output` saves PLAN.toml."""
        with self._catalog() as catalog:
            return plan_result(catalog, PlanQuestion.parse(options), output)

    def tune(self, *, replay: bool = True, **options: object) -> Result:
        """Replay the tuner on stored sweeps, and say how few trials find the best setting."""
        if not replay:
            raise UserError("The library only replays. `jouletrace tune SWEEP.toml` tunes live.")
        with self._catalog() as catalog:
            return tune_result(catalog, TuneQuestion.parse(options))

    def timeline(
        self,
        run_id: str | Sequence[str],
        *more: str,
        perfetto: str | os.PathLike[str] | None = None,
        **options: object,
    ) -> Result:
        """Look at a window of one run's trace, or compare several. `perfetto` also saves it."""
        run_ids = [run_id, *more] if isinstance(run_id, str) else [*run_id, *more]
        with self._catalog() as catalog:
            return timeline_result(catalog, run_ids, TimelineQuestion.parse(options), perfetto)
