"""Remove runs, and free the space of unused files. Both are safe while others read and import."""

import errno
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.locations import names_in
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import (
    RESERVE_FILE,
    Change,
    commit,
    keep_reserve,
    next_generation,
    publish,
)
from jouletrace.loaders.store.history import ABANDONED_AFTER_S, History, whole_history
from jouletrace.loaders.store.merging import write_segment
from jouletrace.loaders.store.records import label_traces, write_record
from jouletrace.loaders.store.segments import SegmentFile, id_array, read_segment, rows_of
from jouletrace.loaders.store.store import Action, DamagedFileError, Store
from jouletrace.loaders.writing import delete, with_contents
from jouletrace.models.errors import UserError

COMPACT = "compact"
# Room for a manifest and its draft, in whole blocks.
_MANIFEST_BYTES = 1 << 14


def _unsaid(text: str) -> None:
    """For callers that show no remarks."""


def remove(store: Store, run_ids: Collection[str], detail: str = "", say: Say = _unsaid) -> int:
    """Take runs out of the catalog. On a full disk, give up what it takes to make room for that."""
    history, removed = whole_history(store), list[str]()

    def decide(catalog: Catalog) -> Change:
        nonlocal removed
        wanted, is_stored = id_array(run_ids), np.zeros(len(run_ids), bool)
        for segment in catalog.manifest.segments:
            stored = read_segment(store, segment, ["run_id"])[0]
            # Looking up the few among the many would index every run.
            is_stored |= np.asarray(pc.is_in(wanted, stored.filter(pc.is_in(stored, wanted))))
        removed = list(compress(run_ids, is_stored))
        return Change(remove=removed, action=Action("remove", detail))

    attempt = partial(commit, store, decide)
    if _fits(attempt) or (_release_reserve(store) and _fits(attempt)):
        return len(removed)
    if _delete_all(store, _expired(history, history.segments, grace_s=0)):
        say("The disk is full, so runs that were removed earlier can no longer be brought back.")
        if _fits(attempt):
            return len(removed)
    _remove_without_room(store, Change(remove=removed, action=Action("remove", detail)), say)
    return len(removed)


def _remove_without_room(store: Store, change: Change, say: Say) -> None:
    """Make room by first deleting the files that hold nothing but the runs to be removed."""
    base = store.latest()
    draft, doomed = next_generation(store, base, change), id_array(change.remove)

    def is_expendable(path: str) -> bool:
        return path not in base.segments or bool(SegmentFile(store, path).holds(doomed).all())

    expendable, counter = list(filter(is_expendable, draft.manifest.dropped)), pa.MockOutputStream()
    if draft.parts:
        write_segment(draft.parts, counter)
    needed_bytes = _MANIFEST_BYTES + counter.size()
    if (lacking_bytes := needed_bytes - sum(_size_bytes(store, path) for path in expendable)) > 0:
        raise UserError(
            f"The disk of {store.root} is full, and no run was removed: the catalog has to be "
            f"written again first. Free {max(needed_bytes / 1e6, 0.1):,.1f} MB there, or remove "
            f"more runs at once, with {max(lacking_bytes / 1e6, 0.1):,.1f} MB more of traces."
        )
    say("The disk is full, so these runs' files are deleted at once. This cannot be undone.")
    _delete_all(store, expendable)
    if publish(store, draft) is None:
        raise UserError(
            "Another writer came between. Run `jouletrace store repair`, and try again."
        )
    _delete_all(store, draft.manifest.dropped)


def compact(store: Store, grace_s: float, say: Say = _unsaid) -> int:
    """Merge the catalog into one segment and delete unused files. Returns the bytes freed."""
    history = whole_history(store)
    _fits(partial(make_up_spares, history))
    traces = _expired(history, history.traces, grace_s)
    # Segments go first. That needs no room, and an undo that starts now will see that it is late.
    freed_bytes = _delete_all(store, _expired(history, history.segments, grace_s))
    # An undo that is under way could bring back one of the traces, unless it loses this race.
    is_forced = not history.dropped_at_unix_s.keys().isdisjoint(traces)
    change = Change(merge_all=True, is_forced=is_forced, action=Action(COMPACT))
    merge = partial(commit, store, lambda _: change)
    is_merged = _fits(merge) or (is_forced and _release_reserve(store) and _fits(merge))
    history = whole_history(store)
    freed_bytes += _delete_all(store, _expired(history, [*history.segments, *traces], grace_s))
    # After the segments, whose marks are among them.
    for folder in ("catalog", "changes"):
        names = [name for name in names_in(store.root / folder) if name.endswith(".draft")]
        drafts = [f"{folder}/{name}" for name in names if name.startswith(".")]
        freed_bytes += _delete_all(store, _expired(history, drafts, grace_s))
    _fits(partial(keep_reserve, store, history.head))
    if not is_merged:
        say("The disk was too full to merge the catalog. No answer depends on that.")
    waiting = set(_expired(history, [*history.segments, *history.traces], grace_s=0))
    if waiting_bytes := sum(_size_bytes(store, path) for path in waiting):
        say(
            f"{waiting_bytes / 1e6:,.1f} MB were dropped too recently, and are kept for readers "
            "and for `store undo`. --grace-s 0 frees them now."
        )
    return freed_bytes


def delete_set_aside(store: Store) -> int:
    """Delete the damaged files that a repair has just done without. Returns the bytes freed."""
    history = whole_history(store)
    return _delete_all(store, history.head.set_aside.keys() - history.live_traces)


def make_up_spares(history: History) -> None:
    """Write the records and labels that release 0.1.0, a kill or a full disk left unwritten."""
    store = history.store
    for generation in history.manifests.keys() - history.copies.keys():
        if (delta := history.delta(generation)) is not None:
            write_record(store, history.manifests[generation], delta)
    if lacking := history.live_traces - history.labelled:
        for segment in history.head.segments:
            # Another compaction may have swept it away.
            with suppress(DamagedFileError):
                runs = rows_of(read_segment(store, segment), "trace_path", lacking)
                label_traces(store, runs, history.head.generation)


def _expired(history: History, paths: Iterable[str], grace_s: float) -> list[str]:
    """Those that nothing uses any more, in the order in which they were dropped."""
    now_s, dropped_at = time.time(), history.dropped_at_unix_s

    def is_expired(path: str) -> bool:
        head = history.head
        if path in head.segments or path in history.live_traces or path in head.set_aside:
            return False
        if path in dropped_at:
            return now_s - dropped_at[path] >= grace_s
        with suppress(FileNotFoundError):
            written_s = max(f.stat().st_mtime for f in with_contents(history.store.path(path)))
            return now_s - written_s >= ABANDONED_AFTER_S
        return False

    return sorted(filter(is_expired, paths), key=lambda path: dropped_at.get(path, 0))


def _size_bytes(store: Store, path: str) -> int:
    with suppress(FileNotFoundError):
        return sum(file.stat().st_size for file in with_contents(store.path(path)))
    return 0


def _delete_all(store: Store, paths: Iterable[str]) -> int:
    freed_bytes = 0
    for path in paths:
        # Another compaction, or the writer that owned it, may be quicker.
        with suppress(FileNotFoundError):
            size_bytes = _size_bytes(store, path)
            delete(store.path(path))
            freed_bytes += size_bytes
    return freed_bytes


def _fits(write: Callable[[], object]) -> bool:
    """Whether the disk had room for it."""
    try:
        write()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    return True


def _release_reserve(store: Store) -> bool:
    reserve = store.root / RESERVE_FILE
    if was_kept := isinstance(reserve, Path) and reserve.exists():
        reserve.unlink(missing_ok=True)
    return was_kept
