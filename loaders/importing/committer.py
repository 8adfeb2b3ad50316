"""Commit runs as they are converted, so that an interruption loses little."""

import string
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import Problem
from jouletrace.loaders.formats.tables.runs import TableFile
from jouletrace.loaders.importing.known_files import Place, Settlement, Sighting, place_of, settle
from jouletrace.loaders.importing.reconcile import Verdict, contradicts, reconcile
from jouletrace.loaders.importing.report import Report
from jouletrace.loaders.importing.rereading import reconcile_tables
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.corrections import Uncorrected, as_imported, keeping_corrections
from jouletrace.loaders.store.records import RUN_FILE
from jouletrace.loaders.store.segments import join_tables, rows_of, runs_to_table
from jouletrace.loaders.store.store import Action, Store
from jouletrace.loaders.writing import delete
from jouletrace.models.labels import count
from jouletrace.models.runs import Run

# What an interruption can cost, against a manifest and a segment per commit.
_COMMIT_EVERY_S = 2.0
_RUNS_AT_ONCE = 65_536


@dataclass(frozen=True)
class Converted:
    """What one task of an import hands back."""

    runs: list[Run] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Runs that the store already has from these very files, which were therefore not read.
    unchanged: list[Run] = field(default_factory=list)
    cautions: list[Problem] = field(default_factory=list)
    # A table's runs come with their rows, and are not among `runs`.
    table: TableFile | None = None
    # Whether runs or traces of another store were left out, since it is damaged.
    is_incomplete: bool = False


class Committer:
    """Gathers converted runs, commits them now and then, and keeps the report's counts."""

    def __init__(
        self,
        store: Store,
        report: Report,
        options: ImportOptions | None = None,
        verb: str = "import",
    ) -> None:
        self._store = store
        self._report = report
        # All of its commits are one change for `store log` and `store undo`.
        self._action = Action(verb, " ".join(report.paths))
        self._options = options or ImportOptions()
        self._runs: list[Run] = []
        self._tables: list[TableFile] = []
        self._committed_at = time.monotonic()
        # Where this import read each run, by the id that it has in the store.
        self._seen: list[Sighting] = []
        # Each file's path as the user knows it, and the tables that were cut off.
        self._paths: dict[Place, str] = {}
        self._partial: set[Place] = set()
        # How many rows of the last tables were new, and how many unchanged.
        self._table_rows = (0, 0)
        # The campaigns and workloads of the runs that were read.
        self.workloads: set[tuple[str, str]] = set()

    def add(self, runs: Sequence[Run]) -> None:
        self._runs += runs
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S:
            self.flush()

    def add_table(self, table: TableFile, path: str) -> None:
        first = place_of(rows_of(table.runs[:1])[0])
        places = {first._replace(campaign=n) for n in table.runs["campaign"].unique().to_pylist()}
        self._paths |= dict.fromkeys(places, path)
        if table.is_cut_off:
            self._partial |= places
        self._tables.append(table)
        self.add([])

    def note_unchanged(self, runs: Sequence[Run], folder: str, names: Collection[str]) -> None:
        """Take note of stored runs that these files still give."""
        for run in runs:
            place = place_of(run | {"source_folder": folder})
            self._seen.append((place, pa.array([run["run_id"]])))
            self.workloads.add((run["campaign"], run["workload"]))
            if place.file in names:
                self._paths.setdefault(place, f"{folder}/{place.file}")

    def flush(self) -> None:
        runs, tables, self._runs, self._tables = self._runs, self._tables, [], []
        # One after the other, since an exported table and logs may hold the same run.
        if tables:
            self._commit(lambda catalog: reconcile_tables(catalog, tables, self._options), {})
        if runs:
            read, clock_was_given = list(map(as_imported, runs)), bool(self._options.tsc_khz)
            corrected = {run["run_id"]: run for run in runs if run.get("corrections")}
            self._commit(lambda catalog: reconcile(catalog, read, clock_was_given), corrected)
        self._committed_at = time.monotonic()

    def _commit(self, judge: Callable[[Catalog], Verdict], corrected: dict[str, Run]) -> None:
        verdict = Verdict()

        def decide(catalog: Catalog) -> Change:
            nonlocal verdict
            verdict = judge(Uncorrected(catalog))
            _accept_exports(catalog, verdict)
            refused = {run["run_id"] for run in verdict.conflicting}
            theirs = {run_id: run for run_id, run in corrected.items() if run_id not in refused}
            change = keeping_corrections(catalog, verdict.change(), theirs)
            return replace(change, action=self._action)

        stored = commit(self._store, decide).add
        for run in (*verdict.present, *verdict.conflicting):
            # A repair that ran meanwhile may have taken the trace in.
            if (
                run.get("trace_path")
                and not (self._store.path(run["trace_path"]) / RUN_FILE).exists()
            ):
                with suppress(OSError):
                    delete(self._store.path(run["trace_path"]))
        added = join_tables([verdict.new_rows, runs_to_table(stored)])
        self._note_places(join_tables([verdict.present_rows, runs_to_table(verdict.present)]))
        self._note_places(added)
        self._table_rows = len(verdict.new_rows), len(verdict.present_rows)
        report = self._report
        report.added += len(verdict.added) + len(verdict.new_rows)
        report.replaced += len(verdict.replaced)
        report.removed += len(verdict.retracted)
        report.already_present += len(verdict.present) + len(verdict.present_rows)
        report.with_trace += pc.sum(added["has_trace"], min_count=0).as_py()
        report.suspect += len(added["status"].filter(pc.equal(added["status"], "suspect")))
        report.failed += len(added["status"].filter(pc.equal(added["status"], "failed")))
        for run in verdict.conflicting:
            file, _, line = run["source"].rpartition(":")
            cause = f"run_id {run['run_id']!r} is taken by a different run, which is kept"
            report.problems.append(Problem(file, int(line) if line.isdigit() else None, cause))
        kept = Counter((place_of(run), flags) for run, flags in verdict.kept_flags)
        for (place, flags), runs in kept.items():
            cause = (
                f"{count(runs, 'stored run')} kept the earlier reading with {flags}; give that "
                "again to read new rows alike, or --replace to drop it"
            )
            report.cautions.append(Problem(self._paths[place], None, cause))

    def _note_places(self, runs: pa.Table) -> None:
        keys = ["campaign", "workload", "source_folder", "log_identity", "has_trace"]
        for part in runs.select([*keys, "source", "run_id"]).to_batches(_RUNS_AT_ONCE):
            # The rows of a table differ in their line, and any line will do.
            files = pc.utf8_rtrim(part["source"], string.digits)
            is_row = pc.and_(pc.ends_with(files, ":"), part["log_identity"].is_null())
            files = pc.if_else(is_row, pc.binary_join_element_wise(files, "1", ""), part["source"])
            grouped = pa.table(part.drop_columns("source")).append_column("source", files)
            groups = grouped.group_by([*keys, "source"], use_threads=False)
            self._note_groups(groups.aggregate([("run_id", "list")]))

    def _note_groups(self, groups: pa.Table) -> None:
        examples = groups.drop_columns("run_id_list").to_pylist()
        for run, run_ids in zip(examples, groups["run_id_list"], strict=True):
            self.workloads.add((run["campaign"], run["workload"]))
            if run["source_folder"]:
                place = place_of(run)
                self._seen.append((place, run_ids.values))
                self._paths.setdefault(place, f"{place.folder}/{place.file}")

    def finish(self) -> None:
        """Deal with the rows that changed files have lost, and with folders of one name."""
        if not self._paths or self._is_whole_campaign():
            return
        pa.default_memory_pool().release_unused()
        report, options = self._report, self._options
        settlement, removed = Settlement(), set[str]()

        def decide(catalog: Catalog) -> Change:
            nonlocal settlement, removed
            settlement = settle(
                Uncorrected(catalog), self._paths, self._seen, bool(report.added), options
            )
            swapped = settlement.stale.keys() - self._partial if options.replace else set()
            removed = {run_id for place in swapped for run_id in settlement.stale[place]}
            moved = settlement.moved.keys() - removed
            runs = list(map(settlement.restated, catalog.records(moved))) if moved else []
            return Change(runs, removed | moved, self._action)

        commit(self._store, decide)
        report.removed += len(removed)
        for place, run_ids in settlement.stale.items():
            if not removed.issuperset(run_ids):
                remedy = "it is cut off, so --replace" if options.replace else "--replace"
                effect = "removes none" if options.replace else "swaps the old rows for the new"
                cause = (
                    f"the store keeps {count(len(run_ids), 'run')} from a file of this name that "
                    f"this one does not give; {remedy} {effect}"
                )
                report.cautions.append(Problem(self._paths[place], None, cause))

    def _is_whole_campaign(self) -> bool:
        """Tell whether one table was read, and is all that its campaign holds."""
        if len(self._paths) > 1 or not any(self._table_rows):
            return False
        [place] = self._paths
        sql = "SELECT count(*) FROM runs WHERE campaign = ?"
        return Catalog(self._store).query(sql, [place.campaign])[0][0].as_py() in self._table_rows


def _accept_exports(catalog: Catalog, verdict: Verdict) -> None:
    """A row that was exported after its run was corrected differs from the file, yet is known."""
    doubted = [run["run_id"] for run in verdict.conflicting]
    corrected = (
        {r["run_id"]: r for r in catalog.records(doubted) if r["corrections"]} if doubted else {}
    )
    runs, verdict.conflicting = verdict.conflicting, []
    for run in runs:
        is_known = run["run_id"] in corrected and not contradicts(run, corrected[run["run_id"]])
        (verdict.present if is_known else verdict.conflicting).append(run)
