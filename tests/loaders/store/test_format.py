"""Format 1 stays readable, and stays what the manual says.

format1.zip holds `make_rows(count=1200, poll_share=0.1)` as the first release stored it, beside a
run that was added later and one that was removed. Never write it again.
"""

import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store import catalog, segments, upkeep, verifying
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.traces.files import EVENTS_SCHEMA, SAMPLES_SCHEMA
from jouletrace.loaders.traces.timelines import open_timeline
from jouletrace.models.trace.distributions import histogram
from jouletrace.models.trace.window import totals
from tests.loaders.store.traces import Rows, add_runs, add_traced, make_rows, run_ids, summary_run

MANUAL = ROOT / "docs" / "store.md"


@pytest.fixture
def released(store):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), store.root)
    return store


@pytest.mark.parametrize("buckets", [3, 600])
def test_a_store_of_the_first_release_gives_the_answers_of_its_rows(released, buckets):
    assert run_ids(released) == ["summary", "traced"] and not list(verifying.verify(released))
    folder = released.path(Catalog(released).run("traced")["trace_path"])
    events, samples = (
        pq.read_table(folder / f"{n}.parquet").to_pandas() for n in ("events", "samples")
    )
    from_ns, to_ns = np.percentile(events.t_ns, [5, 95]).astype(int).tolist()
    events, samples = (t[t.t_ns.between(from_ns, to_ns, "left")] for t in (events, samples))
    timeline = open_timeline(Catalog(released), ["traced"], from_ns, to_ns, buckets=buckets)
    found = totals(timeline.windows()[0])
    assert found["interrupts"] == (events.kind == "interrupt").sum() > 900
    assert found["rx_bytes"] == events.rx_bytes.sum()
    assert found["energy_j"] == samples.energy_j.sum()
    assert found["instructions"] == samples.instructions.sum()
    binned = timeline.zooms[0].histograms()["rx_bytes"]
    assert binned.tolist() == histogram(events.rx_bytes.to_numpy()).tolist()


def test_a_store_of_the_first_release_can_be_added_to_and_compacted(released):
    add_runs(released, summary_run("new"))
    upkeep.compact(released, grace_s=0)
    assert run_ids(released) == ["new", "summary", "traced"] and not list(
        verifying.verify(released)
    )
    assert Catalog(released).run("summary")["knob_threads"] == 4


def test_a_field_of_a_later_release_reads_as_null(released, monkeypatch):
    later = segments.SCHEMA.append(pa.field("fan_rpm", pa.float64()))
    for module in (segments, catalog):
        monkeypatch.setattr(module, "SCHEMA", later)
    monkeypatch.setitem(segments._TYPES, "fan_rpm", pa.float64())
    assert Catalog(released).runs(where="fan_rpm IS NULL").fan_rpm.isna().tolist() == [True, True]


def test_files_have_the_declared_types_whatever_the_writer_was_given(store):
    rows = make_rows(count=900)
    events = rows.events.astype({"t_ns": "uint64", "cpu": "uint32", "rx_bytes": "uint32"})
    events["queue"] = np.where(events.index < 500, np.nan, 2)
    folder = add_traced(store, "run", Rows(events, rows.counters.astype({"cpu": int}), rows.energy))
    assert set(pq.read_schema(folder / "events.parquet")) < set(EVENTS_SCHEMA)
    assert pq.read_schema(folder / "samples.parquet") == SAMPLES_SCHEMA


def test_the_manual_names_every_file_and_column(store):
    folder = add_traced(store, "run", make_rows())
    names = {*EVENTS_SCHEMA.names, *SAMPLES_SCHEMA.names, *segments.INTERNAL_FIELDS}
    names |= {*pq.read_schema(folder / "index.parquet").names, *vars(store.latest())}
    names |= {path.name for path in folder.iterdir()}
    assert names - set(re.findall(r"[\w.]*\w", MANUAL.read_text())) == set()


def test_the_manuals_program_reads_a_store_without_jouletrace(released, monkeypatch):
    [program] = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    monkeypatch.chdir(released.root.rename(released.root.with_name("store")).parent)
    found = {}
    exec(program, found)
    assert sorted(found["runs"].run_id) == ["summary", "traced"]
    assert len(found["events"]) == 1200
    assert found["joules"].energy_j.sum() == found["runs"].energy_j.sum()
