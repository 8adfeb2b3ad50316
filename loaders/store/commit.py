"""Change the catalog: write a new segment, then publish a manifest, and retry if beaten to it."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from jouletrace.loaders.locations import file_crc32
from jouletrace.loaders.s3.client import StorageError
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.merging import (
    Part,
    count_runs,
    parts_of_segment,
    parts_of_table,
    write_segment,
)
from jouletrace.loaders.store.records import Delta, difference, label_traces, write_record
from jouletrace.loaders.store.segments import (
    SegmentFile,
    check_segment,
    id_array,
    join_tables,
    rows_of,
    runs_to_table,
)
from jouletrace.loaders.store.store import (
    REPAIR_ADVICE,
    Action,
    DamagedFileError,
    Manifest,
    Store,
    draft_mark,
)
from jouletrace.loaders.writing import draft_name, move_durably, unique_name
from jouletrace.models.arrays import Mask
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


@dataclass(frozen=True)
class Draft:
    """A generation that is ready to publish."""

    # Without its new segment, which is to hold the `parts`.
    manifest: Manifest
    parts: list[Part]
    # Those of the parts' runs that are new or changed.
    new_rows: pa.Table
    delta: Delta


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
            if publish(store, next_generation(store, base, change)):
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


def next_generation(store: Store, base: Manifest, change: Change) -> Draft:
    segments, dropped = dict(base.segments), []
    new = join_tables([change.new_rows, runs_to_table(change.add)])
    parts, unwanted = parts_of_table(new), id_array(change.remove)
    losing: list[tuple[SegmentFile, Mask]] = []

    def absorb(relative: str, is_wanted: bool = True) -> None:
        """Take a segment into the new one if that is wanted, or if it loses a run."""
        try:
            segment = SegmentFile(store, relative)
            is_removed = segment.holds(unwanted)
            if not (is_wanted or is_removed.any()):
                return
            parts.extend(parts_of_segment(segment, ~is_removed))
        except DamagedFileError:
            if change.is_measurement:
                return  # It stays listed, so that readers go on naming it.
            raise
        losing.append((segment, is_removed))
        dropped.append(relative)
        del segments[relative]

    for relative in list(segments) if change.merge_all or change.remove else ():
        absorb(relative, change.merge_all)
    if len(segments) >= _MAX_SEGMENTS:
        # Merging only segments of like size keeps the total rewriting near n log n.
        for relative in sorted(segments, key=segments.__getitem__):
            if len(segments) < _MAX_SEGMENTS and segments[relative] > 2 * count_runs(parts):
                break
            absorb(relative)
    traces: set[str] = set()

    def old_rows() -> Iterator[pa.Table]:
        for segment, is_removed in losing:
            for group, which in segment.groups_with(is_removed):
                # Only a run that is replaced has its values compared.
                runs = segment.read(group, which, () if len(new) else ["trace_path"])
                traces.update(runs["trace_path"].drop_null().to_pylist())
                yield runs

    delta = difference(old_rows(), new)
    manifest = replace(
        base,
        generation=base.generation + 1,
        segments=segments,
        dropped=dropped + sorted(traces - set(new["trace_path"].drop_null().to_pylist())),
        definitions=base.definitions if change.definitions is None else change.definitions,
        action=change.action or Action("change"),
    )
    return Draft(manifest, parts, new, delta)


def publish(store: Store, draft: Draft) -> Manifest | None:
    """Write the draft's segment and publish its manifest. None if another writer was first."""
    manifest, unpublished = draft.manifest, []
    try:
        if draft.parts:
            with _scratch_file(store) as scratch:
                with scratch.open("xb") as file:
                    write_segment(draft.parts, file)
                name = f"{manifest.generation}_{unique_name()}-{file_crc32(scratch)}"
                segment = f"catalog/segment-{name}.parquet"
                # Without the mark, a writer that was killed would look like a lost manifest.
                unpublished = [store.path(segment), store.path(draft_mark(segment))]
                unpublished[1].write_bytes(b"")
                move_durably(scratch, unpublished[0])
            segments = manifest.segments | {segment: count_runs(draft.parts)}
            manifest = replace(manifest, segments=segments)
        manifest = replace(manifest, change_id=unique_name(), created_unix_s=time.time())
        has_won = store.publish(manifest)
    except OSError:
        # On a full disk, a segment that is of no use would take the last of the space.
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
        write_record(store, manifest, draft.delta)
        if traces := draft.delta.traces():
            label_traces(store, rows_of(draft.new_rows, "trace_path", traces), manifest.generation)
        keep_reserve(store, manifest)
    return manifest


@contextmanager
def _scratch_file(store: Store) -> Iterator[Path]:
    """Where a segment is written. Its name holds its checksum, which is not known until the end."""
    with ExitStack() as stack:
        folder = store.root / "catalog"
        if not isinstance(folder, Path):
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="jouletrace-")))
        path = folder / draft_name()
        stack.callback(path.unlink, missing_ok=True)
        yield path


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
            steps = range(lacking_bytes, 0, -_RESERVE_STEP_BYTES)
            reserve.writelines(os.urandom(min(left, _RESERVE_STEP_BYTES)) for left in steps)
