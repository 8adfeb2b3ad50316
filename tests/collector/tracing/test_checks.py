"""A run's label against records whose true frequency and delay are known."""

import numpy as np
import pytest

from jouletrace.collector.tracing.checks import note_early_packets, note_frequency
from jouletrace.collector.tracing.records import NO_QUEUE, STREAMS, Kind

MS = 1e6


def samples(*rows):
    """Each row is a millisecond: busy ns, cycles, reference cycles, entries to poll and to halt."""
    names = "busy_ns", "cycles", "ref_cycles", "c0_entries", "c1_entries"
    return [
        dict(zip(names, np.array(rows, float).T, strict=True), interval_ns=np.full(len(rows), MS))
    ]


@pytest.mark.parametrize(
    ("about", "rows", "achieved_ghz", "status"),
    [
        ({"tsc_khz": 2.5e6}, [(MS / 2, 2 * MS, 2.5 * MS, 9, 9), (MS, np.nan, MS, 0, 0)], 2, None),
        ({"tsc_khz": 2.5e6}, [(MS, 3 * MS, 2.5 * MS, 0, 0)], 3, "suspect"),
        ({}, [(MS / 4, MS / 2, np.nan, 0, 1)], 2, None),
        # Polling burns cycles for the whole millisecond. A mix of both kinds tells nothing.
        ({}, [(MS / 4, 2 * MS, np.nan, 5, 0), (MS / 4, MS, np.nan, 5, 5)], 2, None),
        # With 50 sleeps, the cycles spent on the way in and out explain the excess.
        ({}, [(MS / 2, 1.1 * MS, np.nan, 0, 50)], 2.2, None),
        ({}, [(MS / 2, 1.1 * MS, np.nan, 0, 1)], 2.2, "suspect"),
        ({}, [(MS, MS, np.nan, 0, 0)], 1, "suspect"),
        ({"asked_power_cap_w": 55}, [(MS, MS, np.nan, 0, 0)], 1, "ok"),
        ({}, [(MS, np.nan, np.nan, 0, 0)], None, None),
    ],
)
def test_the_achieved_frequency_is_measured_and_held_against_2_ghz(
    about, rows, achieved_ghz, status
):
    run = {"dvfs_ghz": 2.0} | about
    note_frequency(run, samples(*rows))
    assert (run.get("achieved_ghz"), run.get("status")) == (pytest.approx(achieved_ghz), status)


def deliveries(times_us, queue=0):
    records = np.zeros(len(times_us), STREAMS["events"])
    records["t_ns"], records["queue"] = np.array(times_us) * 1000, queue
    records["kind"], records["is_first_poll"], records["rx_packets"] = Kind.POLL_OF_INTERRUPT, 1, 3
    return records


def judged(*queues, ports=1, rx_queues=1, **about):
    run = {"itr_us": 400.0, "itr_method": "nic"} | about
    machine = {"ports": dict.fromkeys(range(ports)), "rx_queues": rx_queues}
    note_early_packets(run, [np.concatenate(queues)], machine)
    return run.get("status"), run.get("notes")


def test_interrupts_that_outrun_the_delay_mark_the_run_even_in_bursts():
    bursts = deliveries([n // 500 * 10**6 + n % 500 * 150 for n in range(2000)])
    assert judged(bursts) == (
        "suspect",
        "the delay of 400 µs did not hold: 98% of interrupts came about every 150 µs",
    )
    assert judged(bursts, asked_rx_frames=15.0)[0] == "ok"
    assert judged(bursts, itr_us=150.0) == judged(bursts[:40]) == (None, None)


def test_late_wake_ups_and_queues_that_share_a_core_do_not():
    steady = np.arange(1000) * 400.0
    late = steady + np.random.default_rng(0).choice([0, 350], 1000)
    assert judged(deliveries(late)) == (None, None)
    assert judged(*(deliveries(steady + 9 * n, n) for n in range(4)), rx_queues=4) == (None, None)
    unnamed = [deliveries(steady + 9 * n, NO_QUEUE) for n in range(4)]
    assert judged(*unnamed, rx_queues=4) == (None, None) != judged(*unnamed)
    assert judged(deliveries(steady), deliveries(steady + 9), ports=2) == (None, None)
