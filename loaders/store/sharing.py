"""Write some of a store's runs as a store of their own, with no path of this machine in it."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from jouletrace.loaders.locations import names_in
from jouletrace.loaders.progress import Progress
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import RESERVE_FILE, Change, commit
from jouletrace.loaders.store.history import whole_history
from jouletrace.loaders.store.segments import INTERNAL_FIELDS, stored_runs
from jouletrace.loaders.store.store import REPAIR_ADVICE, Action, DamagedFileError, Store
from jouletrace.loaders.traces.new_trace import copy_trace
from jouletrace.models.errors import UserError
from jouletrace.models.runs import Run

_PATH = re.compile(
    r"(?:file://|(?<![\w./:~-])|(?<=:)(?!//))(?:~|s3:/|[A-Za-z]:)?(?:[/\\][^\s/\\'\",;:=()]+)+/?"
)
# A run may have come from another machine, whose folders are not here.
_USUAL_FOLDERS = ("home", "Users", "root", "mnt", "media", "tmp", "var", "scratch", "data", "opt")
# Bookkeeping about where files lay, which means nothing to the receiver.
_LOCAL_FIELDS = ("source_folder",)


class _PathCutter:
    """Cuts each path to its last part. Different paths stay different, as they may be settings."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def _name(self, found: re.Match[str]) -> str:
        path = found[0].removeprefix("file://").rstrip("/")
        first, *parts = re.split(r"[/\\]", path)
        is_folder = parts[0] in _USUAL_FOLDERS or os.path.isdir(f"/{parts[0]}")
        # Anything else, such as /api/users, is more likely what a workload asked for.
        if not first and not (path.startswith("/") and is_folder and len(parts) > 1):
            return found[0]
        if path not in self._names:
            alike = sum(re.split(r"[/\\]", other)[-1] == parts[-1] for other in self._names)
            self._names[path] = f"{parts[-1]}~{alike + 1}" if alike else parts[-1]
        return self._names[path]

    def cut(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.cut(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.cut(inner) for inner in value]
        has_path = isinstance(value, str) and ("/" in value or "\\" in value)
        return _PATH.sub(self._name, value) if has_path else value

    def cut_run(self, run: Run) -> Run:
        kept = {name: value for name, value in run.items() if name not in _LOCAL_FIELDS}
        result = self.cut(kept) | {
            name: kept[name] for name in ("run_id", *INTERNAL_FIELDS) if name in kept
        }
        if run.get("corrections"):
            result["corrections"] = json.dumps(self.cut(json.loads(run["corrections"])))
        return dict(result)


def write_copy(
    catalog: Catalog, run_ids: Collection[str], target: Store, progress: Progress
) -> list[str]:
    """Copy all of the runs or none. Returns the columns in which paths were cut."""
    source = catalog.store
    whole_history(source)
    # A store with no runs may be what a copy left when it was cut off.
    is_taken = len(Catalog(target)) if target.exists() else names_in(target.root)
    if is_taken:
        raise UserError(
            f"{target.root} is not empty. Name a new folder; to add runs to a store, import the "
            "copy into it."
        )
    runs, cutter = stored_runs(source, catalog.manifest, run_ids), _PathCutter()
    copies = [cutter.cut_run(run) for run in runs]
    changed = {n for run, copy in zip(runs, copies, strict=True) for n in copy if copy[n] != run[n]}
    target.prepare_to_write()
    traced = [run for run in copies if run.get("trace_path")]
    for done, run in enumerate(traced, 1):
        try:
            run["trace_path"] = copy_trace(source.path(run["trace_path"]), target, cutter.cut)
        except DamagedFileError as error:
            raise UserError(
                f"Run {run['run_id']}: {error} No run was copied. {REPAIR_ADVICE}"
            ) from error
        progress(done, len(traced))
    commit(target, lambda _: Change(copies, action=Action("copy"), definitions=catalog.sums))
    if isinstance(reserve := target.root / RESERVE_FILE, Path):
        # It would double the catalog's size in an archive. The receiver's first change makes it.
        reserve.unlink(missing_ok=True)
    return sorted(changed - set(INTERNAL_FIELDS))
