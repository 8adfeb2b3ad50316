"""A trace's sparse events: frequency changes, ksoftirqd wake-ups, a policy's decisions."""

from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jouletrace.loaders.traces import files
from jouletrace.loaders.traces.reader import Trace
from jouletrace.models.arrays import Columns
from jouletrace.models.trace.marks import NO_CPU, Markers, by_cpu
from jouletrace.models.trace.series import length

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


@lru_cache(maxsize=8)
def read_markers(trace: Trace) -> Markers:
    """All of them, kept between zooms: a level in a window depends on markers long before it."""
    if not (trace.folder / MARKERS_FILE).exists():
        return {}
    with trace.open(MARKERS_FILE) as file:
        table = file.read(_SCHEMA.names)
        kinds = table["kind"].combine_chunks().dictionary_encode()
        t_ns, values = table["t_ns"].to_numpy(), table["value"].to_numpy()
        cpus, codes = pc.fill_null(table["cpu"], NO_CPU).to_numpy(), kinds.indices.to_numpy()
    return {
        kind: by_cpu(*(column[codes == code] for column in (t_ns, cpus, values)))
        for code, kind in enumerate(kinds.dictionary.to_pylist())
    }
