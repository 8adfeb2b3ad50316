import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jouletrace.loaders.store.store import DamagedFileError
from jouletrace.loaders.traces.checksums import CHECKSUMS_FILE, Checksums, write_checksums
from jouletrace.loaders.traces.reader import Trace
from jouletrace.models.trace.series import EVENTS
from tests.loaders.store.traces import add_traced, flip_a_bit, make_rows


@pytest.fixture
def folder(store):
    return add_traced(store, "run", make_rows(count=900))


def with_footer_sums(folder, sums):
    listing = folder / CHECKSUMS_FILE
    listing.write_text(json.dumps({"crc32": json.loads(listing.read_text())["crc32"]} | sums))


def first_rows(folder):
    return Trace(folder).rows(EVENTS, [0], 0, 10**18)["t_ns"].tolist()


def test_no_flipped_bit_in_a_rollups_footer_is_believed(folder):
    path = min(folder.glob("rollups/events-*"), key=lambda path: path.stat().st_size)
    trace, name = Trace(folder), path.relative_to(folder).as_posix()
    for at in range(-pq.read_metadata(path).serialized_size - 8, 0):
        flip_a_bit(path, at)
        with pytest.raises(DamagedFileError) as raised, trace.open(name):
            pass
        assert raised.value.path == path
        flip_a_bit(path, at)


def test_a_renamed_column_is_damage_where_footers_have_no_sums(folder):
    with_footer_sums(folder, {})
    assert first_rows(folder)
    path = folder / "events.parquet"
    flip_a_bit(path, path.read_bytes().index(b"rx_bytes"))
    with pytest.raises(DamagedFileError, match=r"events\.parquet"):
        first_rows(folder)


def test_a_damaged_sum_does_not_condemn_a_sound_file(folder):
    before = first_rows(folder)
    with_footer_sums(folder, {"footer_crc32": {"events.parquet": "00000000"}})
    assert first_rows(folder) == before


def test_a_footer_longer_than_the_first_read(tmp_path):
    path = tmp_path / "long.parquet"
    pq.write_table(pa.table({"t_ns": range(2000)}), path, row_group_size=1)
    write_checksums(tmp_path)
    with pa.OSFile(str(path)) as source:
        metadata = Checksums.read(tmp_path).metadata(path.name, source)
    assert metadata.serialized_size > 1 << 16 and metadata.equals(pq.read_metadata(path))
