"""What is listed or written in pieces equals what would be made whole."""

import random
from dataclasses import replace

import pandas as pd
import pyarrow.parquet as pq
import pytest

from jouletrace.api.questions import RunsQuestion
from jouletrace.api.runs import stream_runs
from jouletrace.api.workloads import list_runs
from jouletrace.loaders.formats.tables.writing import csv_text
from jouletrace.loaders.store import catalog as catalogs
from jouletrace.loaders.store import listing, merging, run_list, sql, upkeep
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.records import read_delta
from jouletrace.loaders.store.run_list import Condition, RunList, SortKey
from jouletrace.loaders.store.segments import read_segment, rows_of
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.filters import Filters
from tests.loaders.store.traces import add_runs, summary_run

OWN = {
    "a": lambda pick: {"knob_threads": pick([2, 10, None]), "room": 21.5},
    "b": lambda pick: {"knob_threads": "auto", "kernel": pick(["5.10", "6.1"])},
    "c's?": lambda pick: {"why?": pick([float("nan"), 1, 2])},
}


def _runs(campaign):
    pick = random.Random(campaign).choice
    return [
        summary_run(
            f"{pick(range(10**6))}-{campaign}",
            campaign=campaign,
            workload=pick("xy"),
            load=pick([10, 9, None]),
            p99_us=pick([1, 2, 3]),
            instructions=pick([100, 100, 50]),
            **OWN[campaign](pick),
        )
        for _ in range(40)
    ]


@pytest.fixture
def lab(store, monkeypatch):
    """Three segments, and pieces of a few rows."""
    for name, value in (("_GROUP_ROWS", 7), ("_SLICE_ROWS", 16)):
        monkeypatch.setattr(merging, name, value)
    for name, value in (("_FETCHED_CELLS", 1000), ("_BLOCK_ROWS", 8), ("FRAME_CELLS", 3000)):
        monkeypatch.setattr(listing, name, value)
    for campaign in reversed(OWN):
        add_runs(store, *_runs(campaign))
    return store


def _by_id(runs):
    return runs.sort_values("run_id", ignore_index=True)


def _csv(frames):
    return "".join(csv_text(frames))


@pytest.mark.parametrize("asked", [{}, {"campaign": "a"}, {"campaign": "none"}])
def test_streamed_runs_are_the_sorted_frame(lab, asked):
    catalog, question = Catalog(lab), RunsQuestion.parse(asked)
    frames = list(stream_runs(catalog, question)[0])
    assert _csv(frames) == _csv([list_runs(catalog, question)])
    assert (len(frames) > 1) == (asked.get("campaign") != "none")


@pytest.mark.parametrize("order", [[], [SortKey("load", True), SortKey("kernel")]])
def test_the_csv_has_the_order_of_the_pages(lab, order, monkeypatch):
    runs = RunList(Catalog(lab), Condition(Filters()), order)
    paged = [run["run_id"] for run in runs.page([], 0, 120)]
    assert list(pd.concat(runs.frames()).run_id) == paged
    monkeypatch.setattr(run_list, "_MOST_SKIPPED", 0)
    assert [run["run_id"] for run in runs.page([], 50, 50)] == paged[50:100]


def test_a_listing_that_loses_its_segment_fails_and_does_not_end_early(lab):
    frames, _ = stream_runs(Catalog(lab), RunsQuestion.parse({}))
    next(frames)
    upkeep.compact(lab, grace_s=0)
    with pytest.raises(UserError, match="incomplete"):
        list(frames)


@pytest.mark.parametrize(
    "filters", [Filters(), Filters(campaign=["a"]), Filters(campaign=["c's?"], **{"why?": [2]})]
)
def test_the_view_of_runs_is_the_frame(lab, filters):
    found = list(sql.run_sql(Catalog(lab), "FROM runs ORDER BY run_id", filters, print))
    whole = _by_id(Catalog(lab).runs(filters))
    assert len(whole) and _csv(found) == _csv([whole])
    assert dict(found[-1].dtypes) == dict(whole.dtypes)


def test_a_stored_nan_is_null_in_sql(lab):
    *_, found = sql.run_sql(Catalog(lab), 'SELECT max("why?") AS most FROM runs', Filters(), print)
    assert found.most[0] == 2


def test_runs_are_found_cut_short_in_shares_as_at_once(lab, monkeypatch):
    whole = _by_id(Catalog(lab).runs())
    monkeypatch.setattr(catalogs, "_RUNS_COMPARED_AT_ONCE", 50)
    catalogs._cut_short_ids.cache_clear()
    assert set(whole.status) == {"ok", "suspect"} and _by_id(Catalog(lab).runs()).equals(whole)


def test_a_query_that_cannot_spill_gets_the_whole_limit(lab, monkeypatch):
    monkeypatch.setattr(sql, "_MANY_RUNS", 1)
    catalog = Catalog(Store(lab.root, replace(lab.settings, memory_limit_mb=90)))
    limits = []
    for rows in (10, 2_000_000):
        query = f"SELECT current_setting('memory_limit'), len(list(range)) FROM range({rows})"
        *_, found = sql.run_sql(catalog, query, Filters(), print)
        limits.append(found.iloc[0].tolist())
    assert limits == [["29.5 MiB", 10], ["85.8 MiB", 2_000_000]]


def test_a_merge_keeps_each_value_and_the_order_within_a_workload(lab):
    before = [run for name in lab.latest().segments for run in rows_of(read_segment(lab, name))]
    doomed = [run["run_id"] for run in before if "kernel" in run or run["p99_us"] == 1]
    assert upkeep.remove(lab, [*doomed, "unknown"]) == len(doomed)
    assert sorted(read_delta(lab, 4).removed) == sorted(doomed)
    [segment] = lab.latest().segments
    kept = [run for run in before if run["run_id"] not in doomed]
    kept.sort(key=lambda run: (run["campaign"], run["workload"]))
    assert repr(rows_of(read_segment(lab, segment))) == repr(kept)
    assert "kernel" not in pq.read_schema(lab.path(segment)).names
