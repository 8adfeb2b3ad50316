"""Change the catalog: write new segments, then publish a manifest, and retry if beaten to it."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.segments import (
    join_tables,
    read_segment,
    runs_to_table,
    write_segment,
)
from jouletrace.loaders.store.store import DamagedFileError, Manifest, Store
from jouletrace.loaders.writing import unique_name
from jouletrace.models.runs import Run

# Every segment costs each catalog query a file to open.
_MAX_SEGMENTS = 8


@dataclass(frozen=True)
class Change:
    """A run is replaced by adding it and removing its id in one change."""

    add: Sequence[Run] = ()
    remove: Collection[str] = field(default_factory=set)
    merge_all: bool = False
    # Damaged segments to give up on.
    forget: Collection[str] = ()
    # All of the store's sums from now on, or None to keep them.
    definitions: dict[str, str] | None = None


def commit(store: Store, decide: Callable[[Catalog], Change]) -> Change:
    """Apply what `decide` makes of the newest catalog. It is asked again after a lost race."""
    store.create()
    while True:
        # Readers step back over a damaged manifest. A writer must not: its number is taken.
        store.latest()
        catalog = Catalog(store)
        change = decide(catalog)
        base = catalog.manifest
        merges = change.merge_all and len(base.segments) > 1
        redefines = change.definitions not in (None, base.definitions)
        if not (change.add or change.remove or change.forget or merges or redefines):
            # A segment that was swept away under `decide` may have hidden the work to do.
            if catalog.damage and store.latest().generation != base.generation:
                continue
            return change
        manifest = _write_generation(store, base, change)
        if store.publish(manifest):
            return change
        for relative in manifest.segments.keys() - base.segments.keys():
            store.path(relative).unlink()


def _write_generation(store: Store, base: Manifest, change: Change) -> Manifest:
    segments = {name: rows for name, rows in base.segments.items() if name not in change.forget}
    dropped = list(change.forget)
    tables = [runs_to_table(change.add)] if change.add else []
    unwanted = pa.array(list(change.remove), pa.string())

    def absorb(relative: str) -> None:
        try:
            table = read_segment(store, relative)
        except DamagedFileError:
            return  # It stays listed, so that readers go on naming it.
        removed = pc.is_in(table["run_id"], unwanted)
        still_used = {run.get("trace_path") for run in change.add}
        traces = table["trace_path"].filter(removed).drop_null().to_pylist()
        dropped.extend([relative, *(path for path in traces if path not in still_used)])
        tables.append(table.filter(pc.invert(removed)))
        del segments[relative]

    for relative in list(segments):
        if change.merge_all or (change.remove and _holds_any(store, relative, unwanted)):
            absorb(relative)
    if len(segments) >= _MAX_SEGMENTS:
        # Merging only segments of like size keeps the total rewriting near n log n.
        for relative in sorted(segments, key=segments.__getitem__):
            gathered = sum(len(table) for table in tables)
            if len(segments) < _MAX_SEGMENTS and segments[relative] > 2 * gathered:
                break
            absorb(relative)
    merged = join_tables(tables) if tables else None
    if merged is not None and len(merged):
        segments[write_segment(store, merged)] = len(merged)
    sums = base.definitions if change.definitions is None else change.definitions
    return Manifest(base.generation + 1, unique_name(), time.time(), segments, dropped, sums)


def _holds_any(store: Store, relative: str, run_ids: pa.Array) -> bool:
    try:
        stored = read_segment(store, relative, ["run_id"])["run_id"]
    except DamagedFileError:
        return False
    return bool(pc.any(pc.is_in(stored, run_ids)).as_py())
