"""Find the steady part of a trial: the time for which its load generator says that it ran."""

import numpy as np

from jouletrace.models.arrays import Array
from jouletrace.models.runs import Run

_SLICES = 20
# Traffic below this share of the load's rate is a terminal's, or a connection's end.
_QUIET_SHARE = 0.1
# A report gives its time to about three digits.
_ROUNDING = 0.01


class UnsteadyError(Exception):
    """It says why the trial has no steady part."""


def load_time_s(report: Run, duration_s: float | None) -> float:
    """Give the time that the report's totals cover, as exactly as it allows."""
    stated_s, requests, rate_rps = map(report.get, ("bench_time_s", "requests", "achieved_rps"))
    exact_s = requests / rate_rps if requests and rate_rps else None
    if exact_s and stated_s and abs(exact_s / stated_s - 1) > _ROUNDING:
        exact_s = None
    if not (time_s := exact_s or stated_s or duration_s):
        raise UnsteadyError("the workload reports no time, and the file has no duration_s")
    return float(time_s)


def steady_end_ms(packets: Array, time_s: float) -> int:
    """Say when the load ended, given the packets received in each millisecond of the recording.

    The steady part is the `time_s` before that. Whatever came earlier, such as logging in, loading
    data or warming up, is no part of the generator's totals.
    """
    length_ms = round(time_s * 1000)
    if length_ms > len(packets):
        raise UnsteadyError(f"the load's {time_s:.4g} s are longer than its command ran")
    slice_ms = max(1, length_ms // _SLICES)
    slices = np.add.reduceat(packets, np.arange(0, len(packets), slice_ms))
    # The rate that lasted for three quarters of the load's time, whatever bursts came before it.
    rate = np.sort(slices)[::-1][: max(1, length_ms // slice_ms * 3 // 4)][-1] / slice_ms
    if not rate:
        raise UnsteadyError(f"the interface did not receive packets for {time_s:.4g} s")
    # This sum rises for as long as the load lasts, and falls once it is over.
    end_ms = max(int(np.cumsum(packets - _QUIET_SHARE * rate).argmax()) + 1, length_ms)
    opening = packets[end_ms - length_ms :][: 2 * slice_ms]
    if opening.mean() < _QUIET_SHARE * rate:
        raise UnsteadyError(f"the traffic did not last for the load's {time_s:.4g} s")
    return end_ms
