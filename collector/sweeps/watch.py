"""Wait until it is time to tune again: after a period, or once the load has shifted."""

import math
import time
from collections.abc import Callable

from jouletrace.collector.interface import Interface
from jouletrace.collector.sweeps.spec import Tuning
from jouletrace.collector.sweeps.trials import time_words

# On a link this quiet, a stray broadcast would count as a large shift.
_QUIET_PER_S = 100
# One odd window is a burst; two in a row are a shift.
_WINDOWS_IN_A_ROW = 2


def packet_rate(interface: str, window_s: float) -> float:
    """Packets received per second, over the coming window."""
    found = Interface.find(interface)
    before, started_s = found.received_packets(), time.monotonic()
    time.sleep(window_s)
    return max(0, found.received_packets() - before) / (time.monotonic() - started_s)


def wait_for_reason(tuning: Tuning, tuned_at_per_s: float, rate: Callable[[float], float]) -> str:
    """`rate` watches for that many seconds. Gives the reason, in words."""
    left_s, shifted = tuning.every_s or math.inf, 0
    allowed = max(tuned_at_per_s * tuning.load_shift_pct / 100, _QUIET_PER_S)
    allowed = math.inf if math.isinf(tuning.load_shift_pct) else allowed
    while left_s > 0:
        window_s = min(tuning.check_s, left_s)
        now_per_s = rate(window_s)
        left_s -= window_s
        shifted = shifted + 1 if abs(now_per_s - tuned_at_per_s) > allowed else 0
        if shifted == _WINDOWS_IN_A_ROW:
            return f"The load went from {tuned_at_per_s:,.0f} to {now_per_s:,.0f} packets/s"
    return f"{time_words(tuning.every_s or 0)} have passed"
