"""A sweep under memtier_benchmark must not reward doing less, or answering with errors."""

import json

import pytest

# With a long delay it serves a fifth of the rate, and the stand-in meter charges a little less.
CLIENT = """#!/bin/sh
read delay_ns < tree/sys/class/net/test0/gro_flush_timeout
rate=200000 errors=0
[ $delay_ns = 400000 ] && . ./twist
yes 'server 10.0.0.1:6379 handle error response: -OOM command not allowed' | head -n $errors >&2
cat <<END
4         Threads
25        Connections per thread
1         Seconds

ALL STATS
Type         Ops/sec     Hits/sec   Misses/sec    Avg. Latency     p99 Latency       KB/sec
Totals     $rate.00         0.00         0.00         0.10000         0.30000      1000.00
END
"""


@pytest.mark.parametrize(
    ("twist", "loop", "status"),
    [
        ("rate=40000", "", "ok"),
        ("rate=40000", 'loop = "open"', "ok"),
        ("errors=20000", "", "failed"),
        # More than is kept of a command's output, so that they seem to be 3%.
        ("rate=2000000 errors=200000", "", "failed"),
    ],
)
def test_the_setting_that_served_the_requests_wins(lab, twist, loop, status):
    (lab.folder / "client").write_text(CLIENT)
    lab.twist(twist)
    systems = f"itr_us = [50, 400]\n[tune]\ntrials = 2\n{loop}"
    lab.write(systems, "repeats = 1\nbaseline = false", "warmup_runs = 0", ["./client"])
    rows = {row["itr_us"]: row for row in json.loads(lab.run("tune").stdout)}
    assert rows[400]["energy_j"] < rows[50]["energy_j"]
    assert (rows[50]["requests"], rows[400]["status"]) == (200_000, status)
    assert (rows[50]["is_best"], rows[400]["is_best"]) == (True, False)
    front = lab.jouletrace("pareto", "--store", lab.folder / "store", "--format", "json").rows
    assert [row["itr_us"] for row in front if row["least_energy"]] == [50]
