"""Survey a store's files against its manifests, and find whatever they do not account for."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from jouletrace.loaders.locations import names_in, relative_name
from jouletrace.loaders.store.records import RUN_FILE, Delta, delta_between, read_delta
from jouletrace.loaders.store.segments import check_segment, read_segment
from jouletrace.loaders.store.store import (
    REPAIR_ADVICE,
    DamagedFileError,
    Manifest,
    Store,
    generation_of,
)
from jouletrace.loaders.traces.checksums import CHECKSUMS_FILE
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count

# The verbs of a repair's own manifest, and of those that it puts in place of lost ones.
REPAIR, LOST = "repair", "lost"
_TRACE = "runs/??/" + "?" * 32
_MOST_NAMED = 5
# Files that no manifest ever named may belong to an import that is still running.
ABANDONED_AFTER_S = 24 * 3600


class History:
    """The store at one moment. `survey` gives one that other writers did not disturb."""

    def __init__(self, store: Store) -> None:
        self.store = store
        # Listed before the manifests are read, so that they account for whatever is published.
        names = names_in(store.root / "catalog")
        self.segments = [f"catalog/{name}" for name in names if name.startswith("segment-")]
        self.traces = [relative_name(path, store.root) for path in store.root.glob(_TRACE)]
        labels = store.root.glob(f"{_TRACE}/{RUN_FILE}")
        self.labelled = {relative_name(path.parent, store.root) for path in labels}
        self.reports = names_in(store.root / "imports")
        self.newest = store.newest_generation()
        self.manifests: dict[int, Manifest] = {}
        self.unreadable: dict[int, DamagedFileError] = {}
        # The newest manifest that can be read.
        self.head = Manifest()
        for generation in range(1, self.newest + 1):
            try:
                self.head = store.read_manifest(generation).following(self.head)
                self.manifests[generation] = self.head
            except DamagedFileError as error:
                self.unreadable[generation] = error
        self.repaired_at = max(
            (n for n, m in self.manifests.items() if m.verb == REPAIR), default=0
        )

    @cached_property
    def copies(self) -> dict[int, Manifest]:
        """The manifest in each record that can be read."""
        numbers = [n for n in self.store.recorded_generations() if n <= self.newest]
        return {n: copy for n in numbers if (copy := self.store.copy_of_manifest(n))}

    def is_recorded(self, generation: int) -> bool:
        if generation not in self.copies:
            return False
        copy, manifest = self.copies[generation], self.manifests[generation]
        # What a manifest of release 0.1.0 inherits depends on which others can be read.
        if not manifest.action:
            manifest = replace(manifest, definitions=copy.definitions, set_aside=copy.set_aside)
        return copy == manifest

    def delta(self, generation: int) -> Delta | None:
        """What a change did, if that can still be told."""
        if generation not in self.manifests or self.manifests[generation].verb == LOST:
            return None
        recorded = read_delta(self.store, generation) if self.is_recorded(generation) else None
        if recorded is not None:
            return recorded
        before = self.manifests.get(generation - 1) if generation > 1 else Manifest()
        if before is None or before.verb == LOST:
            return None
        return delta_between(self.store, before, self.manifests[generation])

    @cached_property
    def overwritten(self) -> list[int]:
        """The generations whose manifest is not the one that their record holds."""
        return [n for n in self.copies if n in self.manifests and not self.is_recorded(n)]

    @cached_property
    def dropped_at_unix_s(self) -> dict[str, float]:
        """A repair lists again all that it found unused, so older lists no longer count."""
        since_repair = (m for number, m in self.manifests.items() if number >= self.repaired_at)
        return {path: m.created_unix_s for m in since_repair for path in m.dropped}

    @cached_property
    def damaged(self) -> dict[str, DamagedFileError]:
        """The live segments that cannot be read."""
        found = {}
        for segment in self.head.segments:
            try:
                check_segment(self.store, segment)
            except DamagedFileError as error:
                found[segment] = error
        return found

    @cached_property
    def live_traces(self) -> set[str]:
        found: set[str] = set()
        for segment in self.head.segments:
            try:
                paths = read_segment(self.store, segment, ["trace_path"])["trace_path"]
                found.update(paths.drop_null().to_pylist())
            except DamagedFileError as error:
                self.damaged[segment] = error
        return found

    def is_accounted_for(self, path: str) -> bool:
        places = self.head.segments, self.live_traces, self.dropped_at_unix_s, self.head.set_aside
        return any(path in place for place in places)

    def is_intact(self, segment: str) -> bool:
        """Whether a segment matches its checksum, or may, since this user cannot read it."""
        try:
            check_segment(self.store, segment)
        except DamagedFileError as error:
            return isinstance(error.__cause__, PermissionError)
        return True

    @cached_property
    def stray_segments(self) -> list[str]:
        """Segments that may hold runs which the catalog has lost."""

        def is_stray(segment: str) -> bool:
            if segment in self.head.set_aside:
                return self.is_intact(segment)
            if self.is_accounted_for(segment) or not self.store.is_published(segment):
                return False
            # Release 0.1.0 marked no drafts, but half of a segment can only be one.
            return generation_of(segment) is not None or self.is_intact(segment)

        return list(filter(is_stray, self.segments))

    @cached_property
    def has_later_import(self) -> bool:
        """Reports are named by when their import began, which is before its changes."""
        if self.head.verb == REPAIR:
            return False
        newest_s = max((m.created_unix_s for m in self.manifests.values()), default=0)
        with suppress(OverflowError, OSError, ValueError):
            newest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(newest_s))
            return any(name[0].isdigit() and name.split("-")[0] > newest for name in self.reports)
        return False

    @cached_property
    def has_only_traces(self) -> bool:
        """Whether the whole catalog has gone. A first import looks the same until it commits."""
        if self.newest or not self.traces:
            return False
        marks = [self.store.path(trace) / CHECKSUMS_FILE for trace in self.traces]
        written_s = [mark.stat().st_mtime for mark in marks if mark.is_file()]
        has_no_folder = (
            isinstance(self.store.root, Path) and not (self.store.root / "catalog").is_dir()
        )
        return any(has_no_folder or time.time() - at_s >= ABANDONED_AFTER_S for at_s in written_s)

    @cached_property
    def faults(self) -> list[str]:
        """In words, every reason to think that the catalog is not the whole store."""
        return list(self._faults())

    def _faults(self) -> Iterator[str]:
        store = self.store
        yield from _first_few(list(map(str, self.unreadable.values())), "manifest")
        for number in self.overwritten:
            yield f"{store.manifest_path(number)} differs from {store.record_path(number)}."
        strays = sorted(path for path in self.labelled if not self.is_accounted_for(path))
        yield from map(str, self.damaged.values())
        if self.unreadable:
            return  # That explains the rest.
        lost = "is no part of the catalog, so the manifest that named it may have been lost."
        for segment in self.stray_segments:
            is_back = segment in self.head.set_aside
            yield f"{store.path(segment)} {'can be read again.' if is_back else lost}"
        if not self.damaged:
            yield from _first_few([f"{store.path(trace)} {lost}" for trace in strays], "trace")
        if self.has_only_traces:
            yield f"{store.root} holds traces, but no catalog."
        if self.has_later_import:
            yield f"{store.root / 'imports'} tells of an import that is newer than any manifest."


def _first_few(faults: list[str], noun: str) -> Iterator[str]:
    yield from faults[:_MOST_NAMED]
    if len(faults) > _MOST_NAMED:
        yield f"The same holds for {count(len(faults) - _MOST_NAMED, f'more {noun}')}."


def refuse_if_forbidden(error: DamagedFileError) -> None:
    """Stop a repair from setting aside a file that only this user cannot read."""
    if isinstance(error.__cause__, PermissionError):
        raise UserError(
            f"{error.path} may well be sound, but you may not read it. Nothing was repaired."
        )


def survey(store: Store) -> History:
    """A file that another writer swapped during the survey is no fault, so that means another."""
    while True:
        history = History(store)
        if not history.faults or store.newest_generation() == history.newest:
            return history


def whole_history(store: Store) -> History:
    """Survey a store for upkeep, which must not act on a catalog that lacks some of the runs."""
    store.require()
    history = survey(store)
    if history.faults:
        raise UserError(
            "\n".join([*history.faults, f"Nothing was deleted or changed. {REPAIR_ADVICE}"])
        )
    return history
