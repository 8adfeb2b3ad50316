"""Importing raw logs: CPU time against pandas, memory, and the size of what is stored."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import logs
from benchmarks.measure import Timing, in_new_process, report, timed
from benchmarks.stores import BENCH, ROWS, size_bytes
from benchmarks.study import study_folder
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store

_NETPIPE_FOLDERS = ("netpipe-governor", "netpipe-rapl135")


def _traced_rows(store: Store) -> int:
    runs = Catalog(store).runs(where="has_trace")
    return int(runs.interrupts.sum() + runs.polls.sum())


def _import(name: str) -> tuple[Timing, dict[str, int]]:
    """The time taken, and the bytes stored in all and as rollups."""
    source = logs.log_folder(name)
    with tempfile.TemporaryDirectory(dir=BENCH) as folder:
        store = Store(folder)
        timing = timed(lambda: import_paths(store, [source]))
        assert _traced_rows(store) == ROWS[name]
        rollups_bytes = size_bytes(store.root, "rollups/*")
        return timing, {"all": size_bytes(store.root), "rollups": rollups_bytes}


def _convert_with_pandas(name: str) -> tuple[Timing, int]:
    paths = sorted(logs.log_folder(name).iterdir())
    with tempfile.TemporaryDirectory(dir=BENCH) as folder:

        def convert() -> None:
            for path in paths:
                logs.read_with_pandas(path).to_parquet(Path(folder) / path.name)

        return timed(convert), size_bytes(Path(folder))


def report_import(name: str, repeats: int) -> None:
    rows, label = ROWS[name], f"{name.upper()} rows"
    text_bytes = size_bytes(logs.log_folder(name))
    own_s, peer_s = [], []
    for _ in range(repeats):
        (timing, stored), peak_mb = in_new_process(partial(_import, name))
        (peer_timing, peer_bytes), peer_mb = in_new_process(partial(_convert_with_pandas, name))
        own_s.append(timing.cpu_ms / 1e3)
        peer_s.append(peer_timing.cpu_ms / 1e3)
    own, peer = statistics.median(own_s), statistics.median(peer_s)
    report(f"{label}: import, CPU time", own, "s")
    report(f"{label}: peer, pandas read_csv + to_parquet of each log", peer, "s")
    report(f"{label}: import against the peer", own / peer, "×", at_most=0.6)
    report(f"{label}: peak memory", peak_mb, "MB", at_most=1000)
    report(f"{label}: peer's peak memory", peer_mb, "MB")
    sizes = {"text": text_bytes, "stored": stored["all"], "of which rollups": stored["rollups"]}
    for what, size in (sizes | {"peer's Parquet": peer_bytes}).items():
        report(f"{label}: size, {what}", size / rows, "B/row")


def _report_study_size() -> None:
    study = study_folder()
    folders, what = [study / name for name in _NETPIPE_FOLDERS], "The study's netpipe traces"
    if not all(folder.is_dir() for folder in folders):
        report(f"{what} (set JOULETRACE_STUDY_DATA)", None, "B/row", at_most=4)
        return
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "store")
        import_paths(store, folders)
        rows, stored_bytes = _traced_rows(store), size_bytes(store.root / "runs")
        report(f"{what}, {rows:,} rows, stored", stored_bytes / rows, "B/row", at_most=4)
        # These are the same traces, cut to their windows as the store's are.
        paths = [path for source in folders for path in source.glob("*.dmesg.*.csv")]
        tables = [pd.read_csv(path, sep=" ") for path in paths]
        peer_rows = sum(map(len, tables))
        report(f"{what}, as text", sum(p.stat().st_size for p in paths) / peer_rows, "B/row")
        peer_bytes = sum(len(table.to_parquet()) for table in tables)
        report("Peer: pandas to_parquet of that text", peer_bytes / peer_rows, "B/row")


def main() -> None:
    report_import("5m", repeats=5)
    _report_study_size()
