"""A trace's sparse events: frequency changes, ksoftirqd wake-ups, a policy's decisions."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from loaders.store import trace_files as files
from models.trace.series import Columns, length

MARKERS_FILE = "markers.parquet"
_SCHEMA = pa.schema(
    [("t_ns", pa.int64()), ("cpu", pa.int16()), ("kind", pa.string()), ("value", pa.float64())]
)


class MarkerWriter:
    """A trace with no markers has no such file."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / MARKERS_FILE
        self._writer: pq.ParquetWriter | None = None

    def add(self, rows: Columns) -> None:
        if length(rows):
            if not self._writer:
                self._writer = files.open_writer(self._path, _SCHEMA, ["cpu", "kind"], ["t_ns"])
            arrays = [pa.array(rows[f.name], from_pandas=True).cast(f.type) for f in _SCHEMA]
            self._writer.write_table(pa.table(arrays, schema=_SCHEMA))

    def close(self) -> None:
        if self._writer:
            self._writer.close()
