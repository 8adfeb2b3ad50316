"""What load generators print during a trial."""

import pytest

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.readers import parse_report
from tests.loaders.formats.samples import MUTILATE, NP_OUT, WRK

SOCKPERF = """\
sockperf: \x1b[2;35m== version #3.7-no.git == \x1b[0m
sockperf: [Total Run] RunTime=1.001 sec; Warm up time=400 msec; SentMessages=2001; ReceivedMessages=1998
sockperf: [Valid Duration] RunTime=0.550 sec; SentMessages=1100; ReceivedMessages=1100
sockperf: \x1b[2;35m====> avg-rtt=46.251 (std-dev=14.583)\x1b[0m
sockperf: # dropped messages = 0; # duplicated messages = 0; # out-of-order messages = 0
sockperf: ---> percentile 99.900 = 9286.623
sockperf: ---> percentile 99.000 = 7549.174
sockperf: ---> percentile 50.000 =   16.965
"""  # noqa: E501
MEMTIER = """\
ALL STATS
Type         Ops/sec     Hits/sec   Misses/sec    Avg. Latency     p50 Latency     p99 Latency   p99.9 Latency       KB/sec 
Sets         1000.00          ---          ---         0.90000         0.80000         2.00000         3.00000        77.00 
Totals      11000.50       100.00      9900.00         0.25000         0.20700         0.70300         1.50300       466.00 
"""  # noqa: E501, W291
OLD_MEMTIER = """\
Type         Ops/sec     Hits/sec   Misses/sec      Latency       KB/sec
Totals       5000.00         0.00      4500.00      1.25000       210.00
"""
NETPIPE = (
    "Now starting the main loop\n  0:      64 bytes    500 times -->  27.19 Mbps in  17.96 usec\n"
)
WRK2 = WRK.replace(
    "  300000 req", "  (Uncorrected Latency (measured…))\n 99.000%  1.00us\n  300000 req"
)
REPORTS = [
    ("mutilate", MUTILATE, {"p99_us": 190.5, "achieved_rps": 99900.5}),
    ("wrk", WRK, {"p99_us": 1_250_000, "requests": 300000}),
    ("wrk", WRK2, {"p99_us": 1_250_000, "requests": 300000}),
    ("sockperf", SOCKPERF, {"p50_us": 16.965, "p99_us": 7549.174, "achieved_rps": 2000}),
    ("sockperf", "sockperf: Total of 500 messages sent in 2.0 sec", {"achieved_rps": 250}),
    ("memtier", MEMTIER, {"mean_us": 250, "p50_us": 207, "p99_us": 703, "achieved_rps": 11000.5}),
    ("memtier", OLD_MEMTIER, {"mean_us": 1250, "achieved_rps": 5000}),
    ("memtier", OLD_MEMTIER + "AGGREGATED AVERAGE RESULTS\n" + MEMTIER, {"mean_us": 250}),
    ("netpipe", NETPIPE, {"throughput_mibps": 27.19, "mean_us": 17.96}),
    ("netpipe", NP_OUT, {"throughput_mibps": 20.5, "mean_us": 24}),
    (
        "json",
        '{"p99_us": 1}\n{oops\n{\n "p99_us": 80,\n "all": [\n{"p99_us": 2}]}\nbye',
        {"p99_us": 80},
    ),
]


@pytest.mark.parametrize(("kind", "text", "expected"), REPORTS, ids=[each[0] for each in REPORTS])
def test_reports_are_read_named_or_not_on_either_stream(kind, text, expected):
    results = parse_report(text, "", kind)
    assert {name: results[name] for name in expected} == pytest.approx(expected)
    assert "notes" not in results
    assert parse_report("Connected.\n", text.replace("\n", "\r\n"), "auto") == results


def test_json_may_add_metrics_but_not_describe_the_run():
    text = '{"hits": 3, "time_s": 2, "p50_us": null, "itr_us": 9, "knob_a": 1, "run_id": 4, "A": 1}'
    assert parse_report(text, "", "json") == {"hits": 3, "bench_time_s": 2}


@pytest.mark.parametrize(
    ("text", "status", "note"),
    [
        (WRK + "  Non-2xx or 3xx responses: 300000\n", "failed", "300,000 responses were errors"),
        (WRK + "  Non-2xx or 3xx responses: 5\n", "suspect", "5 responses"),
        (WRK + "  Socket errors: connect 0, read 2\n", "suspect", "read 2"),
        (
            SOCKPERF.replace("dropped messages = 0", "dropped messages = 12"),
            "suspect",
            "12 messages",
        ),
        (SOCKPERF.replace("avg-rtt", "avg-latency"), "ok", "half the round trip"),
        ('{"status": "failed", "notes": "no keys"}', "failed", "no keys"),
    ],
)
def test_what_a_report_admits_goes_to_its_run(text, status, note):
    results = parse_report(text, "", "auto")
    assert results["status"] == status
    assert note in results["notes"]


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("", "auto", "it is empty"),
        (WRK, "mutilate", r"no report \(mutilate\); it ends 'Requests/sec"),
        ("sockperf: No messages were received from the server.", "auto", "no reply"),
        (SOCKPERF.split("====>")[0], "auto", "ends before its statistics"),
        (MEMTIER.split("Totals")[0], "auto", "Totals"),
        (NETPIPE * 2, "auto", "tried 2 sizes"),
        ('{"p99_us": "80"}', "auto", "not a number"),
        ('{"p99_us": NaN}', "auto", "not a number"),
        ("{}", "auto", "no result"),
    ],
)
def test_what_is_no_report(text, kind, cause):
    with pytest.raises(FormatError, match=cause):
        parse_report(text, "", kind)
