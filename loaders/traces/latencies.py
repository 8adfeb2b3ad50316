"""Each request's latency, for the runs that kept them."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from jouletrace.loaders.traces import files
from jouletrace.loaders.traces.reader import Trace
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.trace.series import length

LATENCIES_FILE = "latencies.parquet"
_SCHEMA = pa.schema([("t_ns", pa.int64()), ("latency_ns", pa.int64())])
_GROUP_ROWS = 65_536


def write_latencies(folder: Path, rows: Columns) -> None:
    if length(rows):
        with files.open_writer(folder / LATENCIES_FILE, _SCHEMA, [], ["t_ns"]) as writer:
            writer.write_table(pa.table(rows, schema=_SCHEMA), _GROUP_ROWS)


def read_latencies_ns(trace: Trace, from_ns: int, to_ns: int) -> Array | None:
    """Those of the requests that arrived in a window; None if the run kept none."""
    if not (trace.folder / LATENCIES_FILE).exists():
        return None
    with trace.open(LATENCIES_FILE) as file:
        spans = (
            file.metadata.row_group(n).column(0).statistics for n in range(file.num_row_groups)
        )
        groups = [n for n, span in enumerate(spans) if span.min < to_ns and span.max >= from_ns]
        rows = files.to_columns(file.read_row_groups(groups))
    return np.asarray(rows["latency_ns"][(rows["t_ns"] >= from_ns) & (rows["t_ns"] < to_ns)])
