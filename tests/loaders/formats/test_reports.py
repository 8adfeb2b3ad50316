"""What load generators print during a trial."""

import re

import pytest

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.readers import parse_report, read_outputs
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
    ("wrk", WRK2.replace(" ", "\xa0"), {"p99_us": 1_250_000, "requests": 300000}),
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
        (NETPIPE + NETPIPE.replace("64", "67"), "auto", "tried 2 loads"),
        ('{"p99_us": "80"}', "auto", "not a number"),
        ('{"p99_us": NaN}', "auto", "not a number"),
        ("{}", "auto", "no result"),
    ],
)
def test_what_is_no_report(text, kind, cause):
    with pytest.raises(FormatError, match=cause):
        parse_report(text, "", kind)


UPDATES_ONLY = re.sub(r"(?m)^read .*", "read" + " 0.0" * 9, MUTILATE)
MCPERF = """\
#type       avg     std     min      p5     p50     p99    p999   p9999
read      150.0    40.0    50.0    80.0   140.0   380.0   600.0   900.0

Total QPS = 2000.0 (40000 / 20.0s)
"""
TIMED = "4         Threads\n2         Connections per thread\n10        Seconds\n\n\n"
COUNTED = TIMED.replace("10        Seconds", "11000     Requests per client")
PROGRESS = "[RUN #1 100%,  10 secs]  0 threads:      110007 ops,   11000 (avg:   11000) ops/sec\r"
BEST = "BEST RUN RESULTS\n=====\n" + OLD_MEMTIER + "WORST RUN RESULTS\n=====\n" + OLD_MEMTIER
MEMTIER_JSON = """{
\t"configuration":{"server": "localhost"}
\t,"run information":{"Threads": 4}
\t,"ALL STATS":{
\t\t"Runtime":{"Start time": 1700000000500,"Total duration": 10000,"Time unit": "MILLISECONDS"}
\t\t,"Waits":{"Count": 0,"Latency": -nan}
\t\t,"Totals":{"Count": 110005,"Ops/sec": 11000.50,"Connection Errors": 0,"Latency": 0.250
\t\t\t,"Percentile Latencies":{"p50.00": 0.207,"p99.90": 1.503,"Histogram log format":{}}}}}
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MCPERF, {"p50_us": 140, "p99_us": 380, "p99.9_us": 600, "p99.99_us": 900}),
        (UPDATES_ONLY, {"mean_us": 901, "p99_us": 999.5}),
        (
            WRK + WRK.replace("1.25s", "9.00ms").replace("9966", "10"),
            {"p99_us": 9000, "achieved_rps": 10.78},
        ),
        (TIMED + MEMTIER, {"requests": 110005, "bench_time_s": 10, "p99.9_us": 1503}),
        (PROGRESS + TIMED + MEMTIER, {"requests": 110007}),
        (COUNTED + MEMTIER, {"requests": 88000, "bench_time_s": 88000 / 11000.5}),
        (TIMED + BEST + "AGGREGATED AVERAGE RESULTS (3 runs)\n" + MEMTIER, {"mean_us": 250}),
        (
            MEMTIER_JSON,
            {"requests": 110005, "bench_time_s": 10, "started_unix_s": 1700000000.5}
            | {"achieved_rps": 11000.5, "mean_us": 250, "p50_us": 207, "p99.9_us": 1503},
        ),
    ],
    ids=["mcperf", "updates", "twice", "timed", "progress", "counted", "run count", "JSON"],
)
def test_other_forms_of_report(text, expected):
    results = parse_report(text, "", "auto")
    assert {name: results[name] for name in expected} == expected


def test_memtiers_best_and_worst_tables_are_no_runs_but_appended_reports_are():
    average = TIMED + BEST + "AGGREGATED AVERAGE RESULTS (3 runs)\n" + MEMTIER
    outputs = read_outputs(average + "error response: -OOM\n" + TIMED + OLD_MEMTIER)
    assert [(o.results["mean_us"], o.results["status"]) for o in outputs] == (
        [(250, "ok"), (1250, "suspect")]
    )


def test_memtiers_errors_on_the_other_stream_count():
    errors = "server 127.0.0.1:6379 handle error response: -NOAUTH\n" * 8
    assert parse_report(MEMTIER, errors, "auto")["notes"] == "8 replies were errors"
    assert (
        parse_report(COUNTED.replace("11000", "1") + MEMTIER, errors, "auto")["status"] == "failed"
    )


def test_each_step_of_a_scan_is_a_run_at_its_load():
    text = "#type avg p99 QPS target\nread 90.0 200.0 4990.1 5000\nread 95.0 300.0 9000.0 10000\n"
    assert [
        (o.load, o.results["achieved_rps"], o.results["p99_us"]) for o in read_outputs(text)
    ] == ([(5000, 4990.1, 200), (10000, 9000, 300)])


def test_a_sweep_does_not_fall_back_on_an_earlier_report():
    with pytest.raises(FormatError, match="ends before its request count"):
        parse_report(WRK + WRK.split("300000")[0], "", "auto")


# Both are shortened from what Debian 12's builds printed.
MEMCASLAP = """\
servers: 127.0.0.1:11311
threads count: 1
Get Statistics (91414 events)
   Avg:        70
   Log2 Dist:
       4:        0        5     4944    84167

Total Statistics (101574 events)
   Min:        23
   Max:      4187
   Avg:        78
   Log2 Dist:
       4:        0        6     5595    93429
       8:     1877      302      278       67
      12:       16        4

cmd_get: 91418

Run time: 2.0s Ops: 101578 TPS: 50785 Net_rate: 12.0M/s
"""
REDIS_BENCHMARK = """\
 \rGET: rps=0.0 (overall: inf) avg_msec=0.292 (overall: 0.292)\r      \r====== GET ======
  3000 requests completed in 0.09 seconds
  4 parallel clients

Summary:
  throughput summary: 32967.04 requests per second
  latency summary (msec):
          avg       min       p50       p95       p99       max
        0.080     0.024     0.071     0.127     0.423     2.279
"""


def test_memcaslap_gives_a_bound_on_the_p99_and_no_p99():
    totals = {"bench_time_s": 2, "requests": 101_578, "achieved_rps": 50_785}
    assert parse_report(MEMCASLAP, "", "auto") == totals | {"mean_us": 78, "p99_at_most_us": 256}
    errors = "<6 SERVER_ERROR object too large for cache\n" * 6000
    assert parse_report(errors + MEMCASLAP, "", "auto")["status"] == "failed"
    with pytest.raises(FormatError, match="may not have connected"):
        parse_report(MEMCASLAP[:60], "", "auto")


def test_redis_benchmark_gives_one_test():
    assert parse_report(REDIS_BENCHMARK, "", "auto") == {
        "requests": 3000,
        "achieved_rps": 32967.04,
        "bench_time_s": pytest.approx(0.091),
        "mean_us": 80,
        "p50_us": 71,
        "p95_us": 127,
        "p99_us": 423,
    }
    with pytest.raises(FormatError, match="several tests"):
        read_outputs(REDIS_BENCHMARK.replace("GET", "SET") + REDIS_BENCHMARK)
