"""A signal ends a shielded wait quietly, wherever it lands."""

import ctypes
import signal
import sys

import pytest

from jouletrace.collector.stopping import Signals, Stopped, stopping_cleanly


def wait_with_signal_at(step):
    """Run the handler before the step-th bytecode, as Python may. False if there are fewer."""
    signals, steps = Signals(is_shielded=True), iter(range(step, -1, -1))

    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps, None) == 0:
            signals.handle(signal.SIGINT, frame)
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        signals.cutting_short(lambda: None)
    finally:
        sys.settrace(earlier)
    return signals.received == signal.SIGINT


def test_no_moment_of_a_wait_lets_the_signal_escape():
    landed = [wait_with_signal_at(step) for step in range(200)]
    assert sum(landed) > 20 and not landed[-1]


def test_a_signal_from_before_the_wait_ends_it_at_once():
    signals = Signals(is_shielded=True)
    signals.handle(signal.SIGTERM, None)
    signals.cutting_short(lambda: pytest.fail("it waited"))
    assert signals.is_shielded and signals.received == signal.SIGTERM


def test_a_signal_inside_a_callback_from_c_stops_without_a_traceback(monkeypatch):
    printed = []
    monkeypatch.setattr(sys, "unraisablehook", printed.append)
    with pytest.raises(Stopped), stopping_cleanly():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))()
    assert printed == []
