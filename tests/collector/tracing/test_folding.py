import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.collector.tracing import folding
from jouletrace.collector.tracing.conventions import Convention, infer
from jouletrace.collector.tracing.records import NOT_COUNTED, STREAMS, Kind
from jouletrace.models.trace.series import concatenate

MS = 1_000_000
AS_SEEN = Convention(0, 0, False)


def records(stream, *rows):
    made = np.zeros(len(rows), STREAMS[stream])
    for record, row in zip(made, rows, strict=True):
        for name, value in row.items():
            record[name] = value
    return made


def event(t_ns, kind, cpu=0, queue=-1, is_first_poll=1, **amounts):
    return dict(t_ns=t_ns, kind=kind, cpu=cpu, queue=queue, is_first_poll=is_first_poll, **amounts)


def fold(chunks):
    rows = concatenate(list(folding.event_rows(chunks, 0, AS_SEEN)))
    return {name: np.nan_to_num(values, nan=-1).tolist() for name, values in rows.items()}


def test_polls_join_their_interrupt_and_leftovers_the_next_row():
    rows = fold(
        [
            records(
                "events",
                event(10, Kind.INTERRUPT, queue=3),
                event(10, Kind.INTERRUPT, cpu=1),
                event(10, Kind.POLL_OF_INTERRUPT, rx_packets=64),
                event(15, Kind.LEFTOVER, cpu=2, tx_packets=5),
                event(20, Kind.POLL, cpu=1, is_first_poll=0, rx_packets=2),
                event(10, Kind.POLL_OF_INTERRUPT, is_first_poll=0, rx_packets=7),
                event(30, Kind.LEFTOVER, tx_packets=1),
            )
        ]
    )
    assert (rows["t_ns"], rows["cpu"], rows["queue"]) == ([10, 10, 20], [0, 1, 1], [3, -1, -1])
    assert (rows["polls"], rows["tx_packets"]) == ([0, 0, 1], [0, 0, 6])
    assert (rows["first_poll_packets"], rows["later_poll_packets"]) == ([64, 0, 0], [7, 0, 2])


STEPS = st.tuples(st.integers(0, 200), st.sampled_from(Kind), st.integers(0, 2), st.integers(0, 9))


@given(st.lists(STEPS, min_size=1, max_size=40), st.lists(st.integers(1, 40), max_size=6))
def test_no_packet_is_lost_and_chunks_make_no_difference(steps, cuts):
    now_ns, made = 100 * MS, [event(100 * MS, Kind.POLL)]
    for step_ms, kind, cpu, packets in steps:
        now_ns += step_ms * MS
        t_ns = now_ns - 10 * MS * packets * (kind == Kind.POLL_OF_INTERRUPT)
        made.append(event(t_ns, kind, cpu, tx_packets=packets))
    whole = records("events", *made)
    rows = fold([whole])
    assert sum(rows["tx_packets"]) == whole["tx_packets"].sum()
    assert rows["t_ns"] == sorted(rows["t_ns"])
    assert fold(chunk for chunk in np.split(whole, sorted(cuts)) if len(chunk)) == rows


@given(st.lists(st.integers(1, 12), max_size=4))
def test_energy_readings_of_one_instant_make_no_interval(cuts):
    times_ns = [0, 5, MS, 2 * MS, 3 * MS, 3 * MS + 5]
    readings = [{"t_ns": t, "value": t * (p + 1), "lane": p} for t in times_ns for p in (0, 1)]
    chunks = [c for c in np.split(records("energy", *readings), sorted(cuts)) if len(c)]
    rows = concatenate(list(folding.energy_rows(chunks, 0, 0.5)))
    for package in (0, 1):
        own = rows["package"] == package
        assert rows["interval_ns"][own].tolist() == [MS - 5, MS, MS + 5]
        assert rows["energy_j"][own].sum() == 3 * MS * (package + 1) / 2


def test_a_counter_that_never_ran_is_null_and_states_share_columns():
    sample = {"t_ns": 9, "instructions": NOT_COUNTED, "cycles": 0, "sleeps": [1, 2, 3, *[0] * 7]}
    rows = folding.counter_rows(records("samples", sample), 4, ["c1_entries", *["c7_entries"] * 2])
    assert np.isnan(rows["instructions"][0])
    assert [rows[name][0] for name in ("t_ns", "cycles", "c1_entries", "c7_entries")] == [
        5,
        0,
        1,
        5,
    ]


def test_bytes_follow_the_drivers_convention_but_a_real_gap_stays():
    seen = {"rx_packets": 100, "rx_bytes": 5000, "tx_packets": 10, "tx_bytes": 30_000}
    seen |= {"tx_extra_packets": 15, "tx_extra_bytes": 990}
    with_checksums = {"rx_packets": 100, "rx_bytes": 6800, "tx_packets": 25, "tx_bytes": 31_090}
    without_headers = {"rx_packets": 100, "rx_bytes": 5000, "tx_packets": 10, "tx_bytes": 29_860}
    for counted in (with_checksums, without_headers):
        assert infer(seen, counted).apply(seen) == counted
    missed = with_checksums | {"rx_packets": 101, "rx_bytes": 6868}
    assert infer(seen, missed).apply(seen) == with_checksums
