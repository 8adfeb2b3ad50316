"""Check a store's history and every live file. It is safe while others read and import."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from jouletrace.loaders.locations import Location
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.corrections import as_imported
from jouletrace.loaders.store.history import survey
from jouletrace.loaders.store.segments import read_generation
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.traces.checksums import checked_files
from jouletrace.loaders.traces.reader import Trace
from jouletrace.loaders.traces.zoom import Zoom
from jouletrace.models.runs import Run
from jouletrace.models.trace.window import totals

_CHECKED_SUMS = ("interrupts", "rx_bytes", "tx_bytes", "energy_j")


@dataclass(frozen=True)
class Fault:
    run_id: str | None
    problem: str


def verify(store: Store, progress: Progress = unreported) -> Iterator[Fault]:
    """Read every live file against its checksums, and every trace against its run's summary."""
    store.exists()  # A newer format is refused.
    yield from (Fault(None, fault) for fault in survey(store).faults)
    seen: set[str] = set()
    columns = ["run_id", "trace_path", "corrections", *_CHECKED_SUMS]
    manifest, tables, _ = read_generation(store, columns, [])
    for segment, table in tables.items():
        if len(table) != (expected := manifest.segments[segment]):
            yield Fault(None, f"{store.path(segment)} has {len(table)} runs, not {expected}")
    batches = (batch for table in tables.values() for batch in table.to_batches(8192))
    runs, total = (run for b in batches for run in b.to_pylist()), sum(map(len, tables.values()))
    for done, run in enumerate(runs, 1):
        if run["run_id"] in seen:
            yield Fault(run["run_id"], "the catalog lists this run twice")
        seen.add(run["run_id"])
        try:
            if run["trace_path"]:
                _verify_trace(store.path(run["trace_path"]), as_imported(run))
        except DamagedFileError as error:
            # A run removed and swept away since this check began is no fault.
            if {"trace_path": run["trace_path"]} in Catalog(store).records(
                [run["run_id"]], ["trace_path"]
            ):
                yield Fault(run["run_id"], str(error))
        progress(done, total)


def trace_totals(folder: Location) -> dict[str, float | None]:
    trace = Trace(folder)
    return totals(Zoom(trace, 0, trace.end_ns).window())


def _verify_trace(folder: Location, run: Run) -> None:
    checked_files(folder)
    sums = trace_totals(folder)
    for name in _CHECKED_SUMS:
        found, stated = sums[name], run.get(name)
        if found is not None and stated is not None and not math.isclose(found, stated):
            raise DamagedFileError(folder, f"its {name} sum to {found}, not {stated}")
