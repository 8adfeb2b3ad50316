"""The generated trace as text: a log per core, as the study's driver writes them."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as csv

from benchmarks import traces
from benchmarks.stores import ROWS, cached

COLUMNS = (
    *("index", "rx_desc", "rx_bytes", "tx_desc", "tx_bytes"),
    *("instructions", "cycles", "ref_cycles", "llc_miss", "c3", "c6", "c7", "joules", "timestamp"),
)
# The TSC of a server that has been up for a day.
_FIRST_TICK = 86_400_000 * traces.TSC_KHZ


def log_folder(name: str) -> Path:
    """The logs of one run; `name` is a key of ROWS."""
    sources = ("benchmarks/logs.py", "benchmarks/traces.py")
    return cached(f"logs-{name}", lambda folder: _write(folder, ROWS[name]), sources)


def read_with_pandas(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep=" ", names=COLUMNS)


def _write(folder: Path, rows: int) -> None:
    folder.mkdir()
    options = csv.WriteOptions(include_header=False, delimiter=" ")
    written = [0] * traces.CORES
    names = (f"linux.mcd.dmesg.0_{core}_4_0x1500_135_600000" for core in range(traces.CORES))
    with ExitStack() as stack:
        files = [stack.enter_context((folder / name).open("wb")) for name in names]
        for step in traces.generate(rows):
            for core, log in step.items():
                log["index"] = written[core] + np.arange(len(log["t_ns"]))
                log["timestamp"] = _FIRST_TICK + log["t_ns"] * traces.TSC_KHZ // 10**6
                csv.write_csv(pa.table({n: log[n] for n in COLUMNS}), files[core], options)
                written[core] += len(log["t_ns"])
