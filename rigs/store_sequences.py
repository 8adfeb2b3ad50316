"""Seeded sequences of commands and accidents, to check that none destroys a run that could be read.

What can be read is decided here from the files alone, with pyarrow, and never by the product.
"""

import os
import random
import shutil
import tempfile
import zlib
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq

from jouletrace.api.corrections import Selection, exclude, set_columns
from jouletrace.api.questions import RunsQuestion
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.settings import DEFAULTS
from jouletrace.loaders.store import upkeep
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.log import undo
from jouletrace.loaders.store.repair import repair
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import verify
from jouletrace.models.errors import UserError
from rigs.logs import write_logs

STEPS = 10
_WEIGHTS = {
    "import": 4,
    "set": 2,
    "exclude": 1,
    "remove": 2,
    "undo": 2,
    "redo": 1,
    "compact": 4,
    "repair": 1,
    "drop_damaged": 1,
    "damage": 4,
    "back_up": 1,
    "restore": 2,
    "age": 1,
}
_KILL_SHARE = 0.25
# Every step by which the store's files appear, last or go.
_KILL_POINTS = ("fsync", "link", "unlink", "replace", "rmdir")
_TARGETS = (
    *("catalog/manifest-*", "catalog/manifest-*", "catalog/segment-*", "catalog/segment-*"),
    *("changes/*", "runs/*/*/*", "format.json"),
)
_COMPARED = ("system", "status", "energy_j")


class Inputs:
    """Two tables and two logs, each imported once to learn what it gives."""

    def __init__(self, folder):
        self.paths = sorted(write_logs(folder / "logs", runs=2, rows=20).iterdir())
        for number in (1, 2):
            rows = [f"echo,linux,1000,{itr},{100 * number + itr},50" for itr in (2, 4, 6)]
            self.paths.append(path := folder / "logs" / f"table{number}.csv")
            path.write_text("\n".join(["workload,system,load,itr_us,energy_j,p99_us", *rows, ""]))
        self.runs, self.traces = {}, {}
        for path in self.paths:
            import_paths(store := Store(folder / path.name), [path])
            self.runs[path] = _shown(store)
            self.traces |= zip(self.runs[path], _readable(store.root)[1], strict=False)
        self.start = folder / self.paths[0].name


def _shown(store):
    rows = Catalog(store).query(f"SELECT run_id, {', '.join(_COMPARED)} FROM runs").to_pylist()
    runs = {row.pop("run_id"): row for row in rows}
    assert len(runs) == len(rows), "a run is listed twice"
    return runs


def _events(path):
    """What tells one trace's events from another's, if they can be read."""
    with suppress(OSError, pa.ArrowException, KeyError), pq.ParquetFile(path) as file:
        return tuple(sorted(file.read(["rx_bytes"], use_threads=False)[0].to_pylist()))


def _readable(root):
    """The ids in segments that match their checksum, and the events in files that can be read."""
    ids, traces = set(), set()
    for path in root.glob("catalog/segment-*"):
        if path.stem.endswith(f"-{zlib.crc32(path.read_bytes()):08x}"):
            with pq.ParquetFile(path) as file:
                ids.update(file.read(["run_id"], use_threads=False)[0].to_pylist())
    for path in root.glob("runs/*/*/events.parquet"):
        traces.add(_events(path))
    return ids, traces - {None}


class Sequence:
    def __init__(self, seed, inputs, folder):
        self.chance, self.inputs, self.folder = random.Random(seed), inputs, folder
        self.root = Path(shutil.copytree(inputs.start, folder / "store"))
        # The runs that the user has been told are in the store, and earlier states for undo.
        self.runs = dict(inputs.runs[inputs.paths[0]])
        self.past, self.undone = [{}], []
        # With no damage the store must equal the model. After it, values must still be right so
        # long as the record of every change survives.
        self.is_sound = self.has_records = self.knows_history = True
        # The rule's one limit: runs of a writer that was killed with its draft mark still standing.
        self.unconfirmed = set()
        self.story, self.counts = [], Counter()

    @property
    def store(self):
        return Store(self.root, DEFAULTS)

    def play(self):
        for name in self.chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=STEPS):
            self.step(name)
        self.step("repair", may_kill=False)
        self.step("age")
        self.step("compact", may_kill=False)

    def step(self, name, may_kill=True):
        self.story.append(name)
        self.counts[name] += 1
        if name in ("damage", "back_up", "restore", "age"):
            getattr(self, name)()
            return
        ids, traces = _readable(self.root)
        before, given_up = self.runs, set()
        command, expected = getattr(self, f"plan_{name}")()
        seen_before = before if self.is_sound else self._visible()
        kill_at = (
            self.chance.randrange(12) if may_kill and self.chance.random() < _KILL_SHARE else -1
        )
        result, was_killed = self._run(command, kill_at)
        was_refused = isinstance(result, UserError)
        self.story[-1] += f" killed at {kill_at}" if was_killed else f" ({result})"[:150]
        self.counts.update(killed=was_killed, refused=was_refused)
        seen = self._visible()
        if name in ("remove", "undo", "redo"):
            given_up = seen_before.keys() - seen.keys()
        wanted = before.keys() - given_up
        if was_killed and any(self.root.glob("catalog/.*_*.draft")):
            self.unconfirmed |= seen.keys() - seen_before.keys()
        guarded = wanted - self.unconfirmed
        ids_after, traces_after = _readable(self.root)
        assert not (ids & guarded) - ids_after, "a run that could be read was destroyed"
        own_traces = {self.inputs.traces[i] for i in guarded if i in self.inputs.traces} & traces
        assert own_traces <= traces_after, "a trace that could be read was destroyed"
        if name in ("repair", "drop_damaged") and not was_killed and not self.is_sound:
            self._check_repair(result, seen, ids & guarded, own_traces)
        elif self.is_sound:
            self._check_exactly(name, seen, expected, was_killed, result)
        else:
            changed = {i: run for i, run in seen.items() if run != seen_before.get(i)}
            is_mending = name in ("repair", "drop_damaged")
            self.runs = {i: before[i] for i in wanted} | ({} if is_mending else changed)
        # A kill may fall between a change and its record.
        self.has_records &= not was_killed

    def _visible(self):
        with suppress(UserError):
            return _shown(self.store)
        return {}

    def _run(self, command, kill_at):
        """A kill leaves the files as they were at that instant, so they are copied then."""
        calls, frozen = iter(range(10**6)), self.folder / "frozen"

        def watching(real):
            def call(*arguments, **options):
                if next(calls) == kill_at:
                    shutil.copytree(self.root, frozen)
                return None if real.__name__ == "fsync" else real(*arguments, **options)

            return call

        with ExitStack() as stack:
            for name in _KILL_POINTS:
                stack.enter_context(patch.object(os, name, watching(getattr(os, name))))
            try:
                result = command()
            except UserError as error:
                result = error
        if was_killed := frozen.exists():
            shutil.rmtree(self.root)
            frozen.rename(self.root)
        return result, was_killed

    def _check_exactly(self, name, seen, expected, was_killed, result):
        if name in ("undo", "redo") and not self.knows_history:
            expected = seen
        if isinstance(result, UserError):
            is_late = "too late" in str(result) or not self.knows_history
            assert expected is None or (name in ("undo", "redo") and is_late), result
            expected = self.runs
        assert seen == expected or (was_killed and seen == self.runs), (seen, expected)
        if name == "repair" and not was_killed:
            assert not result.findings, result
        if was_killed:
            assert not list(verify(self.store))
        if seen != self.runs and self.knows_history:
            if name == "undo":
                self.past.pop()
                self.undone.append(self.runs)
            else:
                self.past.append(self.runs)
                self.undone = self.undone[:-1] if name == "redo" else []
        self.runs = seen

    def _check_repair(self, result, seen, readable_ids, readable_traces):
        if isinstance(result, UserError):
            assert "There is no store" in str(result) and not readable_ids, result
            return
        store = self.store
        assert not (faults := list(verify(store))), faults
        assert readable_ids <= seen.keys(), "repair left out a run that could be read"
        paths = Catalog(store).query("SELECT trace_path FROM runs WHERE has_trace")[0].to_pylist()
        kept = {_events(store.path(path) / "events.parquet") for path in paths}
        assert readable_traces <= kept, "repair left out a trace that could be read"
        if self.has_records:
            assert seen.items() <= self.runs.items(), (seen, self.runs)
            if len(seen) < len(self.runs):
                assert any(each.outcome == "lost" for each in result.findings), result
        self.counts.update(repaired=1, lost_runs=len(self.runs.keys() - seen.keys()))
        self.runs, self.is_sound, self.knows_history = seen, True, False
        # A file that comes back may hold runs that this repair gave up.
        self.has_records &= not any(each.outcome == "lost" for each in result.findings)

    # Each plan gives a command, and the runs that a sound store has after it; None if it refuses.

    def plan_import(self):
        path = self.chance.choice(self.inputs.paths)
        self.story[-1] += f" {path.name[:20]}"
        return lambda: import_paths(self.store, [path]), self.inputs.runs[path] | self.runs

    def _some(self):
        chosen = self.chance.sample(sorted(self.runs), min(2, len(self.runs))) or ["absent"]
        self.story[-1] += f" {chosen}"
        return chosen, Selection(RunsQuestion(), tuple(chosen))

    def _with(self, chosen, **values):
        return self.runs | {i: self.runs[i] | values for i in chosen} if self.runs else None

    def plan_set(self):
        (chosen, selection), system = self._some(), f"system{len(self.story)}"
        expected = self._with(chosen, system=system)
        return lambda: set_columns(self.store, selection, [("system", system)]), expected

    def plan_exclude(self):
        chosen, selection = self._some()
        return lambda: exclude(self.store, selection, "noisy"), self._with(chosen, status="failed")

    def plan_remove(self):
        chosen, _ = self._some()
        expected = {i: run for i, run in self.runs.items() if i not in chosen}
        return lambda: upkeep.remove(self.store, chosen), expected

    def plan_undo(self):
        return lambda: undo(self.store), self.past[-1] if self.past else None

    def plan_redo(self):
        return lambda: undo(self.store, redo=True), self.undone[-1] if self.undone else None

    def plan_compact(self):
        grace_s = self.chance.choice([0, 0, 3600])
        return lambda: upkeep.compact(self.store, grace_s), self.runs

    def plan_repair(self):
        return lambda: repair(self.store), self.runs

    def plan_drop_damaged(self):
        def command():
            repaired = repair(self.store)
            upkeep.delete_set_aside(self.store)
            upkeep.compact(self.store, 0)
            return repaired

        return command, self.runs

    def damage(self):
        files = sorted(self.root.glob(self.chance.choice(_TARGETS)), key=_age_order)
        how = self.chance.choice(["lose", "lose all", "lose newest", "truncate", "empty"])
        if not files:
            return
        picked = {"lose all": files, "lose newest": files[-1:]}.get(
            how, [self.chance.choice(files)]
        )
        for path in picked:
            if how.startswith("lose"):
                path.unlink()
            else:
                path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 * (how != "empty")])
        self.story[-1] += f" {how} {picked[0].parent.name}/{picked[0].name[:22]}"
        self.is_sound = False
        self.has_records &= picked[0].parent.name != "changes" and picked[0].name != "run.json.gz"

    def back_up(self):
        shutil.rmtree(self.folder / "backup", ignore_errors=True)
        shutil.copytree(self.root, self.folder / "backup")

    def restore(self):
        """Put stale files back: over what is there, or in place of one whole folder."""
        backup = self.folder / "backup"
        backup = backup if backup.exists() else self.inputs.start
        part = self.chance.choice(["", "catalog", "catalog", "changes"])
        if part and (backup / part).exists():
            shutil.rmtree(self.root / part, ignore_errors=True)
        if (backup / part).exists():
            shutil.copytree(backup / part, self.root / part, dirs_exist_ok=True)
        self.story[-1] += f" {part or 'over all'}"
        self.is_sound = False
        self.has_records &= part == "catalog"

    def age(self):
        for path in self.root.rglob("*"):
            written_s = path.stat().st_mtime - 2 * 86_400
            os.utime(path, (written_s, written_s))


def _age_order(path):
    """Segments and traces have random names, so a seed must pick them by when they were written."""
    is_numbered = path.name.startswith("manifest") or path.parent.name == "changes"
    return 0 if is_numbered else path.stat().st_mtime_ns, path.name


def play_sequences(seeds, scratch=None):
    """Yield, for each seed, a count of what happened. A failure tells its seed and its steps."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        inputs = Inputs(Path(folder))
        for seed in seeds:
            with tempfile.TemporaryDirectory(dir=folder) as own:
                sequence = Sequence(seed, inputs, Path(own))
                try:
                    sequence.play()
                except Exception as error:
                    error.add_note("\n  ".join([f"Seed {seed}:", *sequence.story]))
                    raise
                yield sequence.counts
