"""Compact a store, and remove runs. Both are safe while others read and import."""

import time
from collections.abc import Collection

from jouletrace.loaders.locations import relative_name
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.segments import read_generation
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.writing import delete, with_contents
from jouletrace.models.errors import UserError

# Files that no manifest ever named may belong to an import that is still running.
_ABANDONED_AFTER_S = 24 * 3600


def remove(store: Store, run_ids: Collection[str]) -> int:
    def decide(catalog: Catalog) -> Change:
        return Change(remove={run["run_id"] for run in catalog.records(run_ids, ["run_id"])})

    return len(commit(store, decide).remove)


def compact(store: Store, grace_s: float, drop_damaged: bool = False) -> int:
    """Merge the catalog into one segment and delete unused files. Returns the bytes freed."""

    def decide(catalog: Catalog) -> Change:
        damaged = read_generation(store, ["run_id"])[2] if drop_damaged else {}
        return Change(merge_all=True, forget=damaged.keys() & catalog.manifest.segments.keys())

    commit(store, decide)
    now = time.time()
    # Listed before the manifests are read, so that whatever is published meanwhile counts as used.
    present = [*store.root.glob("runs/??/" + "?" * 32), *store.root.glob("catalog/segment-*")]
    present += store.root.glob("catalog/.*.draft")
    _, tables, damaged = read_generation(store, ["trace_path"])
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
