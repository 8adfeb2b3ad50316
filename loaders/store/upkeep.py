"""Verify, compact and remove. All are safe while others read and import."""

import shutil
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from loaders.store import trace_files as files
from loaders.store.catalog import Catalog
from loaders.store.commit import Change, commit
from loaders.store.segments import read_segment
from loaders.store.store import DamagedFileError, Store
from loaders.store.trace_reader import Trace
from loaders.store.zoom import Zoom
from models.runs import Run
from models.trace.series import ALL_SERIES
from models.trace.window import totals

# Files that no manifest ever named may belong to an import that is still running.
_ABANDONED_AFTER_S = 24 * 3600


@dataclass(frozen=True)
class Fault:
    run_id: str | None
    problem: str


def remove(store: Store, run_ids: Collection[str]) -> int:
    def decide(catalog: Catalog) -> Change:
        return Change(remove={run["run_id"] for run in catalog.records(run_ids, ["run_id"])})

    return len(commit(store, decide).remove)


def compact(store: Store, grace_s: float) -> int:
    """Merge the catalog into one segment and delete unused files. Returns the bytes freed."""
    commit(store, lambda _: Change(merge_all=True))
    now = time.time()
    # Listed before the manifests are read, so that whatever is published meanwhile counts as used.
    present = [*store.root.glob("runs/??/" + "?" * 32), *store.root.glob("catalog/segment-*")]
    present += store.root.glob("catalog/.*.draft")
    live = set()
    for segment in store.latest().segments:
        live |= {segment, *read_segment(store, segment, ["trace_path"])[0].drop_null().to_pylist()}
    dropped_at = {path: m.created_unix_s for m in store.history() for path in m.dropped}
    freed_bytes = 0
    for path in present:
        relative = path.relative_to(store.root).as_posix()
        if relative in live:
            continue
        try:
            stats = [file.stat() for file in (path, *path.rglob("*"))]
            if relative in dropped_at:
                expired = now - dropped_at[relative] >= grace_s
            else:
                expired = now - max(stat.st_mtime for stat in stats) >= _ABANDONED_AFTER_S
            if expired:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
                freed_bytes += sum(stat.st_size for stat in stats)
        except FileNotFoundError:
            continue  # Another compaction, or the writer that owned it, was quicker.
    return freed_bytes


def verify(
    store: Store, progress: Callable[[int, int], None] = lambda done, total: None
) -> Iterator[Fault]:
    """Read every live file against its checksums, and every trace against its run's summary."""
    seen: set[str] = set()
    segments = store.latest().segments
    for segment, expected in segments.items():
        try:
            table = read_segment(store, segment)
        except DamagedFileError as error:
            yield Fault(None, str(error))
            continue
        if len(table) != expected:
            yield Fault(None, f"{store.path(segment)} has {len(table)} runs, not {expected}")
        checked = ["run_id", "trace_path", "interrupts", "rx_bytes", "tx_bytes", "energy_j"]
        for run in table.select(checked).to_pylist():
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
            progress(len(seen), sum(segments.values()))


def _verify_trace(folder: Path, run: Run) -> None:
    trace = Trace(folder)
    names = {files.INDEX_FILE, *([files.HISTOGRAMS_FILE] if trace.has_histograms else [])}
    for series in ALL_SERIES:
        names |= {files.rollup_file(series, level) for level in trace.levels_ns[series.name]}
        names |= {files.DATA_FILE[series]} if len(trace.index[series]["block"]) else set()
    for name in sorted(names):
        with trace.open(name) as file:
            for group in range(file.num_row_groups):
                file.read_row_group(group)
    sums = totals(Zoom(trace, 0, trace.end_ns).window())
    for name in ("interrupts", "rx_bytes", "tx_bytes", "energy_j"):
        found = sums[name]
        if found is not None and run[name] is not None and abs(found - run[name]) > 1e-9 * found:
            raise DamagedFileError(folder, f"its {name} sum to {found}, not {run[name]}")
