"""Verify, compact and remove. All are safe while others read and import."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa

from loaders.locations import Location, relative_name
from loaders.store.catalog import Catalog
from loaders.store.checksums import checked_files
from loaders.store.commit import Change, commit
from loaders.store.files import delete, with_contents
from loaders.store.segments import read_segment
from loaders.store.store import DamagedFileError, Manifest, Store
from loaders.store.trace_reader import Trace
from loaders.store.zoom import Zoom
from models.errors import UserError
from models.runs import Run
from models.trace.window import totals

# Files that no manifest ever named may belong to an import that is still running.
_ABANDONED_AFTER_S = 24 * 3600
_CHECKED_SUMS = ("interrupts", "rx_bytes", "tx_bytes", "energy_j")


@dataclass(frozen=True)
class Fault:
    run_id: str | None
    problem: str


def remove(store: Store, run_ids: Collection[str]) -> int:
    def decide(catalog: Catalog) -> Change:
        return Change(remove={run["run_id"] for run in catalog.records(run_ids, ["run_id"])})

    return len(commit(store, decide).remove)


def _read_catalog(
    store: Store, columns: list[str], damage: list[str] | None = None
) -> tuple[Manifest, dict[str, pa.Table], dict[str, DamagedFileError]]:
    """One generation: its readable segments and its damaged ones."""
    while True:
        manifest, tables, damaged = store.latest(damage), {}, {}
        for segment in manifest.segments:
            try:
                tables[segment] = read_segment(store, segment, columns)
            except DamagedFileError as error:
                damaged[segment] = error
        # A segment that another compaction swept away meanwhile is no damage.
        if not damaged or store.latest([]).generation == manifest.generation:
            return manifest, tables, damaged


def compact(store: Store, grace_s: float, drop_damaged: bool = False) -> int:
    """Merge the catalog into one segment and delete unused files. Returns the bytes freed."""

    def decide(catalog: Catalog) -> Change:
        damaged = _read_catalog(store, ["run_id"])[2] if drop_damaged else {}
        return Change(merge_all=True, forget=damaged.keys() & catalog.manifest.segments.keys())

    commit(store, decide)
    now = time.time()
    # Listed before the manifests are read, so that whatever is published meanwhile counts as used.
    present = [*store.root.glob("runs/??/" + "?" * 32), *store.root.glob("catalog/segment-*")]
    present += store.root.glob("catalog/.*.draft")
    _, tables, damaged = _read_catalog(store, ["trace_path"])
    if damaged:
        # Nothing says which traces its runs own, so they would all look abandoned.
        raise UserError(
            "\n".join(map(str, damaged.values())) + "\nNothing was deleted. Restore it from a "
            "backup, or give up its runs and their traces with --drop-damaged."
        )
    live = {*tables, *(path for table in tables.values() for path in table[0].to_pylist())}
    dropped_at = {path: m.created_unix_s for m in store.history() for path in m.dropped}
    freed_bytes = 0
    for path in present:
        relative = relative_name(path, store.root)
        if relative in live:
            continue
        try:
            stats = [file.stat() for file in with_contents(path)]
            if relative in dropped_at:
                expired = now - dropped_at[relative] >= grace_s
            else:
                expired = now - max(stat.st_mtime for stat in stats) >= _ABANDONED_AFTER_S
            if expired:
                delete(path)
                freed_bytes += sum(stat.st_size for stat in stats)
        except FileNotFoundError:
            continue  # Another compaction, or the writer that owned it, was quicker.
    return freed_bytes


def verify(
    store: Store, progress: Callable[[int, int], None] = lambda done, total: None
) -> Iterator[Fault]:
    """Read every live file against its checksums, and every trace against its run's summary."""
    seen: set[str] = set()
    damage: list[str] = []
    columns = ["run_id", "trace_path", *_CHECKED_SUMS]
    manifest, tables, damaged = _read_catalog(store, columns, damage)
    yield from (Fault(None, str(error)) for error in (*damage, *damaged.values()))
    for segment, table in tables.items():
        if len(table) != (expected := manifest.segments[segment]):
            yield Fault(None, f"{store.path(segment)} has {len(table)} runs, not {expected}")
    runs = [run for table in tables.values() for run in table.to_pylist()]
    for done, run in enumerate(runs, 1):
        if run["run_id"] in seen:
            yield Fault(run["run_id"], "the catalog lists this run twice")
        seen.add(run["run_id"])
        try:
            if run["trace_path"]:
                _verify_trace(store.path(run["trace_path"]), run)
        except DamagedFileError as error:
            # A run removed and swept away since this check began is no fault.
            current = Catalog(store).records([run["run_id"]], ["trace_path"])
            if current == [{"trace_path": run["trace_path"]}]:
                yield Fault(run["run_id"], str(error))
        progress(done, len(runs))


def _verify_trace(folder: Location, run: Run) -> None:
    checked_files(folder)
    trace = Trace(folder)
    sums = totals(Zoom(trace, 0, trace.end_ns).window())
    for name in _CHECKED_SUMS:
        found = sums[name]
        if found is not None and run[name] is not None and not math.isclose(found, run[name]):
            raise DamagedFileError(folder, f"its {name} sum to {found}, not {run[name]}")
