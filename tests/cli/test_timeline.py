"""`jouletrace timeline` against the rows that were stored."""

import io

import pandas as pd
import pytest

from jouletrace.loaders.store.store import Store
from tests.loaders.store.traces import add_runs, add_traced, make_rows, summary_run

ROWS = make_rows()
FROM_NS, TO_NS = (int(ROWS.events.t_ns[row]) for row in (700, 3100))
WINDOW = ("--from-s", f"{FROM_NS / 1e9:.9f}", "--to-s", f"{TO_NS / 1e9:.9f}")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("timeline"))
    add_traced(store, "run", ROWS)
    add_traced(store, "short", make_rows(1, 300))
    add_runs(store, summary_run("summary"))
    return store.root


@pytest.fixture
def timeline(jouletrace, root):
    return lambda *words, form="json": jouletrace(
        "timeline", *words, "--store", root, "--format", form
    )


def within(table):
    return table[table.t_ns.between(FROM_NS, TO_NS, inclusive="left")]


def test_each_bucket_holds_the_rows_between_its_printed_edges(timeline):
    buckets = pd.DataFrame(timeline("run", *WINDOW, "--buckets", 30).rows)
    starts_ns, ends_ns = ((buckets[name] * 1e9).round() for name in ("start_s", "end_s"))
    assert (starts_ns.min(), ends_ns.max()) == (FROM_NS, TO_NS)
    assert 10 < starts_ns.nunique() <= 30
    events = ROWS.events
    for bucket, start_ns, end_ns in zip(buckets.itertuples(), starts_ns, ends_ns, strict=True):
        own = events[events.t_ns.between(start_ns, end_ns, "left") & (events.cpu == bucket.cpu)]
        assert (bucket.interrupts, bucket.rx_bytes) == (len(own), own.rx_bytes.sum())
        assert bucket.rx_bytes_max == own.rx_bytes.max() or (
            own.empty and pd.isna(bucket.rx_bytes_max)
        )
    assert buckets.energy_j.sum() == within(ROWS.energy).energy_j.sum()
    assert buckets.instructions.sum() == within(ROWS.counters).instructions.sum()


def test_the_buckets_sum_to_the_runs_own_figures(timeline, jouletrace, root):
    buckets = pd.DataFrame(timeline("run", "--buckets", 50).rows)
    runs = jouletrace("runs", "--store", root, "--format", "json").rows
    [run] = [run for run in runs if run["run_id"] == "run"]
    for name in ("interrupts", "rx_bytes", "tx_bytes", "energy_j", "instructions"):
        assert buckets[name].sum() == run[name] > 0
    assert "rx_desc" not in buckets and set(buckets.origin) == {"simulated"}


def test_raw_prints_each_event_of_the_chosen_cores_in_time_order(timeline):
    text = timeline("run", *WINDOW, "--raw", "--cpu", 1, "--cpu", 5, form="csv").stdout
    expected = within(ROWS.with_gaps).query("cpu in (1, 5)").sort_values(["t_ns", "cpu"])
    found, columns = pd.read_csv(io.StringIO(text)), ["t_ns", "cpu", "rx_bytes", "tx_bytes"]
    assert found[columns].values.tolist() == expected[columns].values.tolist()
    assert (found.gap_us * 1e3).round().tolist() == expected.gap_ns.tolist()


def test_several_runs_share_their_buckets(timeline):
    buckets = pd.DataFrame(timeline("run", "short", "--buckets", 10).rows).groupby("run_id")
    assert buckets.interrupts.sum().to_dict() == {"run": 4000, "short": 300}
    assert set(buckets.get_group("run").end_s) == set(buckets.get_group("short").end_s)


def test_csv_and_json_hold_the_same_rows(timeline):
    as_csv = pd.read_csv(io.StringIO(timeline("run", "--buckets", 9, form="csv").stdout))
    as_json = pd.DataFrame(timeline("run", "--buckets", 9).rows)
    pd.testing.assert_frame_equal(as_csv, as_json, check_dtype=False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["typo"], "no run 'typo'"),
        (["summary"], "only a summary"),
        (["run", "--from-s", "5"], "is empty; the trace lasts"),
        (["run", "--from-s", "0.002", "--to-s", "0.001"], "is empty"),
        (["run", "--to-s", "soon"], "--to-s 'soon'"),
        (["run", "--buckets", "0"], "--buckets '0'"),
        (["run", "--cpu", "3"], "no cpu 3; it has 0, 1, 2, 5"),
    ],
)
def test_a_bad_request_gets_its_cause(timeline, arguments, said):
    outcome = timeline(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (1, "") and said in outcome.stderr
