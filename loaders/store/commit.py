"""Change the catalog: write a new segment, then publish a manifest, and retry if beaten to it."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.records import Delta, difference, label_traces, write_record
from jouletrace.loaders.store.segments import (
    check_segment,
    join_tables,
    pack_segment,
    read_segment,
    rows_of,
    runs_to_table,
    select_runs,
)
from jouletrace.loaders.store.store import (
    REPAIR_ADVICE,
    Action,
    DamagedFileError,
    Manifest,
    Store,
    draft_mark,
)
from jouletrace.loaders.writing import unique_name, write_durably
from jouletrace.models.errors import UserError
from jouletrace.models.runs import Run

RESERVE_FILE = "reserve"
# Beyond the catalog's own size: room for a manifest and a record.
_RESERVE_STEP_BYTES = 1 << 16
# Every segment costs each catalog query a file to open.
_MAX_SEGMENTS = 8


@dataclass(frozen=True)
class Change:
    """A run is replaced by adding it and removing its id in one change."""

    add: Sequence[Run] = ()
    remove: Collection[str] = field(default_factory=set)
    action: Action | None = None
    merge_all: bool = False
    # All of the store's sums from now on, or None to keep them.
    definitions: dict[str, str] | None = None
    # The runs were just measured. No damaged segment can hold them, and refusing would lose them.
    is_measurement: bool = False
    # Publish even if nothing changes, so that writers who began earlier must decide again.
    is_forced: bool = False
    # Further runs to add, which go first. A large table's would take gigabytes as a list.
    new_rows: pa.Table = field(default_factory=lambda: runs_to_table([]))


def commit(store: Store, decide: Callable[[Catalog], Change]) -> Change:
    """Apply what `decide` makes of the newest catalog. It is asked again after a lost race."""
    store.create()
    while True:
        # Readers step back over a lost manifest. A writer must not: its number is taken.
        store.latest()
        catalog = Catalog(store)
        base = catalog.manifest
        try:
            change = decide(catalog)
            if not change.is_measurement:
                _check_segments(store, base)
            merges = change.merge_all and len(base.segments) > 1
            redefines = change.definitions not in (None, base.definitions)
            has_runs = change.add or change.new_rows or change.remove
            if not (has_runs or merges or redefines or change.is_forced):
                return change
            if publish(store, *next_generation(store, base, change)):
                return change
        except DamagedFileError as error:
            # A segment that a compaction swept away meanwhile is no damage.
            if store.latest().generation == base.generation:
                raise _refusal(error) from error


def check_writable(store: Store) -> None:
    """Refuse, before any long work, a store that `commit` would refuse."""
    base = store.latest()
    try:
        _check_segments(store, base)
    except DamagedFileError as error:
        if store.latest().generation == base.generation:
            raise _refusal(error) from error


def _check_segments(store: Store, manifest: Manifest) -> None:
    """While a segment's runs cannot be seen, adding them again would store them twice."""
    for segment in manifest.segments:
        check_segment(store, segment)


def _refusal(error: DamagedFileError) -> UserError:
    return UserError(f"{error} The store takes no changes until it is mended. {REPAIR_ADVICE}")


def next_generation(
    store: Store, base: Manifest, change: Change
) -> tuple[Manifest, pa.Table, Delta]:
    """The manifest without its new segment, that segment's rows, and what the change does."""
    segments, dropped = dict(base.segments), []
    new = join_tables([change.new_rows, runs_to_table(change.add)])
    tables, old = [new], []
    unwanted = pa.array(list(change.remove), pa.string())

    def absorb(relative: str) -> None:
        try:
            table = read_segment(store, relative)
        except DamagedFileError:
            if change.is_measurement:
                return  # It stays listed, so that readers go on naming it.
            raise
        is_removed = pc.is_in(table["run_id"], unwanted)
        old.append(select_runs(table, is_removed))
        tables.append(select_runs(table, pc.invert(is_removed)))
        dropped.append(relative)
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
    traces = {path for table in old for path in table["trace_path"].drop_null().to_pylist()}
    manifest = replace(
        base,
        generation=base.generation + 1,
        segments=segments,
        dropped=dropped + sorted(traces - set(new["trace_path"].drop_null().to_pylist())),
        definitions=base.definitions if change.definitions is None else change.definitions,
        action=change.action or Action("change"),
    )
    return manifest, join_tables(tables), difference(old, [new])


def _holds_any(store: Store, relative: str, run_ids: pa.Array) -> bool:
    try:
        stored = read_segment(store, relative, ["run_id"])["run_id"]
    except DamagedFileError:
        return True  # `absorb` decides what that means.
    return bool(pc.any(pc.is_in(stored, run_ids)).as_py())


def publish(store: Store, manifest: Manifest, rows: pa.Table, delta: Delta) -> Manifest | None:
    """Publish `manifest` with a new segment of `rows`. None if another writer was first."""
    unpublished = []
    try:
        if len(rows):
            segment, content = pack_segment(rows, manifest.generation)
            # Without the mark, a writer that was killed would look like a manifest that was lost.
            unpublished = [store.path(segment), store.path(draft_mark(segment))]
            unpublished[1].write_bytes(b"")
            write_durably(unpublished[0], content)
            manifest = replace(manifest, segments=manifest.segments | {segment: len(rows)})
        manifest = replace(manifest, change_id=unique_name(), created_unix_s=time.time())
        has_won = store.publish(manifest)
    except OSError:
        # On a full disk, half a segment would take the last of the space.
        if not store.manifest_path(manifest.generation).exists():
            for path in unpublished:
                path.unlink(missing_ok=True)
        raise
    if not has_won:
        for path in unpublished:
            path.unlink(missing_ok=True)
        return None
    # The change is made. What follows are spares, which `compact` makes up if they are lacking.
    with suppress(OSError, StorageError):
        for mark in unpublished[1:]:
            mark.unlink(missing_ok=True)
        write_record(store, manifest, delta)
        if traces := delta.traces():
            label_traces(store, rows_of(rows, "trace_path", traces), manifest.generation)
        keep_reserve(store, manifest)
    return manifest


def _catalog_bytes(store: Store, manifest: Manifest) -> int:
    return sum(store.path(segment).stat().st_size for segment in manifest.segments)


def keep_reserve(store: Store, manifest: Manifest) -> None:
    """Hold room to rewrite the catalog, since removing runs has to write before it frees."""
    if not isinstance(store.root, Path):
        return
    wanted_bytes = (
        _catalog_bytes(store, manifest) // _RESERVE_STEP_BYTES + 2
    ) * _RESERVE_STEP_BYTES
    with (store.root / RESERVE_FILE).open("ab") as reserve:
        lacking_bytes = wanted_bytes - reserve.tell()
        if lacking_bytes < 0:
            reserve.truncate(wanted_bytes)
        elif lacking_bytes and shutil.disk_usage(store.root).free > 2 * lacking_bytes:
            # Zeros would take no room on a file system that compresses.
            reserve.write(os.urandom(lacking_bytes))
