"""Benchmark results and measurement windows."""

import pytest

from jouletrace.loaders.formats.outputs import RESULT_FIELDS
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.readers import read_outputs
from tests.loaders.formats import samples
from tests.loaders.formats.samples import MS, MUTILATE, START, WRK, as_text

S = 1000 * MS
ENERGIES = {"bench_energy_j": 0.25, "other_package_energy_j": 0.125}
OUTPUTS = {
    "mutilate": (
        MUTILATE,
        {"mean_us": 101, "p5_us": 55, "p10_us": 60, "p50_us": 100.5, "p90_us": 140, "p95_us": 150}
        | {"p99_us": 190.5, "achieved_rps": 99900.5, "requests": 1998010, "bench_time_s": 20},
    ),
    "wrk": (
        WRK,
        {"mean_us": 95.5, "p50_us": 90, "p75_us": 950, "p90_us": 2500, "p99_us": 1_250_000}
        | {"achieved_rps": 9966.78, "requests": 300000, "bench_time_s": 30.1},
    ),
    "np.out": (samples.NP_OUT, {"throughput_mibps": 20.5, "mean_us": 24, "bench_time_s": 0.24}),
    "np.server": (samples.np_server(START, START + S), ENERGIES),
    "ebbrt.np.out": (
        samples.ebbrt_np_out(START, START + S),
        ENERGIES | {"throughput_mibps": 20.5, "mean_us": 24},
    ),
}


def parse_output(text):
    [output] = read_outputs(text)
    return output


@pytest.mark.parametrize("kind", OUTPUTS)
@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda t: t.replace("\n", "\r\n"),
        lambda t: f"b'{t.strip()}'\n",
        lambda t: repr(t.encode()),
    ],
    ids=["plain", "crlf", "wrapped", "escaped"],
)
def test_results(kind, saved):
    text, expected = OUTPUTS[kind]
    assert parse_output(saved(text)).results == pytest.approx(expected)
    assert set(expected) <= set(RESULT_FIELDS)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (MUTILATE.split("Total")[0], 1, "lacks its read row or Total QPS"),
        (MUTILATE.replace("   100.5", ""), 2, "does not fit its header"),
        (WRK.split("300000")[0], 1, "ends before its request count"),
        (samples.np_server(START, "x"), 3, "a start, an end and two energies"),
    ],
)
def test_a_broken_result_names_its_line(text, line, cause):
    with pytest.raises(FormatError, match=cause) as caught:
        parse_output(text)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("text", "span_s"),
    [
        (samples.np_server(START - S, START - 1) + samples.np_server(START, START + S), 1),
        (samples.ebbrt_np_out(START, START + 2 * S), 2),
        (f"{START} {START + 30 * S}", 30),
        (
            as_text(
                [
                    (11, START - 2 * S, START - S),
                    (-1, START - S, 0),
                    (12, START, START + 30 * S),
                    (13, START + S, START + 5 * S),
                ]
            ),
            30,
        ),
        (as_text([(0, 9, START - 5, START + 21 * S), (1, 8, START, START + 19 * S)]), 21),
        (as_text([(0, 9, START - 5, START + 22 * S), (1, 8, START, 0), (2, 7, START - 1, 0)]), 20),
        (as_text([(0, 9, START, START + 21 * S), (1, 0, 0, 0), (2, 0, 0, 0)]), 21),
    ],
    ids=["np.server", "ebbrt.np.out", "ebbrt", "node", "memcached", "silo", "unused slots"],
)
def test_windows(text, span_s):
    output = parse_output(text)
    assert output.window.ticks(MS) == (START, START + span_s * S)
    assert not output.skipped


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"1 {START} {START + S}\n", "no line lasts between 3 and 40 s"),
        (f"{START} 0\n", "not after its start"),
        ("0 0 0 0\n", "never starts"),
    ],
)
def test_a_window_that_cannot_be_used_says_why(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_output(text).window.ticks(MS)


def test_a_bad_line_of_a_window_costs_only_itself():
    output = parse_output(f"0 9 {START} {START + S}\n1 8 {START}\n2 7 {START} {START + 2 * S}\n")
    assert output.window.ticks(MS) == (START, START + 2 * S)
    assert [error.line for error in output.skipped] == [2]


@pytest.mark.parametrize("text", ["Dear colleague,\n", "1 2\n3 4\n"])
def test_other_text_is_no_output(text):
    assert read_outputs(text) == []
