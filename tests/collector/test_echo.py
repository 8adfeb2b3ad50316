"""The reference echo server and its load generator, on loopback."""

import ctypes
import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.collector.echo.building import SOURCES, build_echo, find_compiler
from jouletrace.models.policies.metronome import Metronome, MetronomeRule
from rigs.servers import COMMAND
from tests.needs import need

MODES = ("blocking", "busy_poll", "metronome")


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    need(find_compiler(), "a C compiler: apt install gcc libc6-dev")
    return build_echo(tmp_path_factory.mktemp("echo") / "udp-echo")


@pytest.fixture(scope="module")
def after_winning(echo):
    library = echo.with_name("rule.so")
    command = [find_compiler(), "-shared", "-fPIC", "-O2", SOURCES / "metronome.c", "-o", library]
    subprocess.run(command, check=True)
    function = ctypes.CDLL(library).metronome_after_winning
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_void_p, *[ctypes.c_double] * 2]
    return function


class State(ctypes.Structure):
    _fields_ = (("threads", ctypes.c_int), *((name, ctypes.c_double) for name in "vsl"))


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120)


@contextmanager
def serving(*command):
    """Yields its first line, which gains the last once it has ended."""
    with subprocess.Popen([*map(str, command), "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            facts = json.loads(server.stdout.readline()) | {"pid": server.pid}
            yield facts
        finally:
            server.terminate()
        *facts["markers"], last = map(json.loads, server.stdout)
        facts |= last
    assert server.returncode == 0


@given(
    st.integers(1, 64),
    st.floats(0.1, 1e5),
    st.floats(1e-6, 1),
    st.lists(st.tuples(st.floats(0, 1e6), st.floats(0, 1e6)), min_size=1),
)
def test_the_short_sleep_is_the_models(after_winning, threads, vacation_us, smoothing, cycles):
    model = Metronome(MetronomeRule(threads, vacation_us, smoothing=smoothing))
    state = State(threads, vacation_us, smoothing, 0)
    for cycle in cycles:
        expected_us = model.after_winning(*cycle)
        assert after_winning(ctypes.byref(state), *cycle) == pytest.approx(expected_us, rel=1e-9)


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_echoes_each_datagram_whole_and_in_order(echo, mode):
    payloads = [os.urandom(size) for size in (0, 60_000, *range(1, 41))]
    with (
        serving(echo, "serve", "--mode", mode) as server,
        socket.socket(type=socket.SOCK_DGRAM) as client,
    ):
        client.settimeout(60)
        for payload in payloads:
            client.sendto(payload, ("127.0.0.1", server["port"]))
        assert [client.recv(1 << 16) for _ in payloads] == payloads
    assert server["packets"] == len(payloads)
    assert ("won_races" in server) == (mode == "metronome")


def test_govern_becomes_a_metronome_server_with_the_models_defaults(echo):
    rule = MetronomeRule()
    usage = run(echo, "serve", "--help").stdout
    for default in (rule.threads, rule.vacation_us, rule.long_sleep_us, rule.smoothing):
        assert f"Default: {default}." in usage
    with serving(COMMAND, "govern", "metronome", "--", "--marker-ms", 1) as server:
        assert len(os.listdir(f"/proc/{server['pid']}/task")) == 1 + rule.threads
        assert run(echo, "load", "--port", server["port"], "--duration-s", 0).returncode == 0
    assert rule.vacation_us <= server["mean_short_sleep_us"] <= rule.threads * rule.vacation_us
    assert {marker["marker"] for marker in server["markers"]} == {"metronome_sleep_us"}


def test_the_load_generator_counts_what_a_faulty_server_drops_and_repeats(echo):
    numbers = []
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))

        def answer():
            while (request := server.recvfrom(100))[0]:
                numbers.append(number := int.from_bytes(request[0][:8], "little"))
                for _ in range(2 if number % 4 else 0):
                    server.sendto(*request)

        (thread := threading.Thread(target=answer, daemon=True)).start()
        flags = "--rate-rps", 200, "--duration-s", 0.5, "--linger-ms", 1000
        report = json.loads(run(echo, "load", "--port", server.getsockname()[1], *flags).stdout)
        server.sendto(b"", server.getsockname())
        thread.join()
    asked = [number for number in numbers if number < 2**63]
    dropped = sum(number % 4 == 0 for number in asked)
    assert (report["sent_requests"], report["requests"]) == (len(asked), len(asked) - dropped)
    assert report["loss_pct"] == pytest.approx(100 * dropped / len(asked), rel=1e-4)
    assert 0 < report["p50_us"] <= report["p99_us"]


def test_sleeps_run_under_the_slack_asked_for_and_never_end_early(echo):
    report = json.loads(run(echo, "sleeps", "--count", 20, "--slack-ns", 7).stdout)
    assert (report["slack_ns"], report["late_p50_us"] >= 0) == (7, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("serve --mode dpdk", "expected blocking, busy_poll or metronome"),
        ("serve --threads 2.5", "--threads: expected a whole number from 1 to 64"),
        ("serve --vacation-us nan", "--vacation-us: expected a number"),
        ("serve --address home", "expected an IPv4 address"),
        ("serve --port", "--port needs a value"),
        ("load --rate 5", "no flag '--rate'"),
        ("load --rate-rps 1e8 --duration-s 9", "lower --rate-rps"),
        ("load --port PORT --wait-s 0", "no answer from 127.0.0.1"),
        ("serve --port PORT", "Address already in use"),
    ],
)
def test_bad_input_is_named(echo, words, cause):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        done = run(echo, *words.replace("PORT", str(silent.getsockname()[1])).split())
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
