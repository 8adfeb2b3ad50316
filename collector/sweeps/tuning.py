"""Tune the live machine: once per load, or again and again; and apply the best if asked."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from jouletrace.collector.doctor import warn_of_disturbances
from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from jouletrace.collector.sweeps.bench import Bench, open_bench
from jouletrace.collector.sweeps.confirming import confirm
from jouletrace.collector.sweeps.search import Outcome, Request, Searched, search
from jouletrace.collector.sweeps.spec import Tuning
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.collector.sweeps.trials import TrialSpec, time_words
from jouletrace.loaders.progress import Say
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError

# On a link this quiet, a stray broadcast would count as a large shift.
_QUIET_PER_S = 100
# One odd window is a burst; two in a row are a shift.
_WINDOWS_IN_A_ROW = 2


@dataclass(frozen=True)
class Orders:
    # Empty for the file's own.
    loads: Sequence[float] = ()
    apply: bool = False
    watch: bool = False
    # With `watch`; None for no end.
    rounds: int | None = None


def tune_live(
    file: SweepFile,
    store: Store,
    host: Host,
    request: Request,
    orders: Orders,
    say: Say,
    report: Callable[[Outcome], None],
) -> bool:
    """Say whether the last search at every load found a setting. `report` gets each outcome."""
    searched = Searched.of(file, request.tuning.system)
    if orders.loads and not file.has_load_placeholder:
        raise file.error(("workload", "command"), "--load needs {load} in a command.")
    loads: list[float | None] = [*(orders.loads or file.spec.workload.loads)] or [None]
    if len(loads) > 1 and (orders.apply or orders.watch):
        raise UserError("Only one setting can be in force. Choose one load with --load.")
    if orders.watch and not request.tuning.every_s and math.isinf(request.tuning.load_shift_pct):
        raise UserError("With no load shift to look for, --watch needs --every-s.")
    system = file.systems[searched.system]
    if orders.apply and (system.nmap or system.carb):
        raise UserError("--apply sets knobs. It cannot leave a system's policy running.")
    if orders.apply:
        file.add_baseline_for(searched.system)
    with open_bench(file, store, host, say) as bench:
        warn_of_disturbances(host, say)

        def tune(load: float | None) -> bool:
            outcome = search(bench, store, searched, load, request, say)
            report(outcome)
            verdict = "no better" if outcome.best else "unsound"
            if orders.apply and outcome.best:
                # A few runs might show another loop than the search's did.
                tuning = request.tuning.model_copy(update={"loop": outcome.loop})
                if (verdict := confirm(bench, store, outcome.best, tuning, say)) == "better":
                    _apply(bench, outcome.best, say)
            return verdict != "unsound"

        if orders.watch:
            found = [_watch(bench, partial(tune, loads[0]), request, orders, say)]
        else:
            found = [tune(load) for load in loads]
        if not bench.control.is_kept:
            advice = "" if orders.apply else " --apply keeps the best setting."
            say(f"The knobs go back to how they were.{advice}")
    return all(found)


def _apply(bench: Bench, best: TrialSpec, say: Say) -> None:
    bench.control.set(best.setting)
    bench.control.keep()
    say(f"Applied {best.words}. `jouletrace restore` undoes it.")


def _watch(
    bench: Bench, tune: Callable[[], bool], request: Request, orders: Orders, say: Say
) -> bool:
    campaign, rate = bench.file.campaign, partial(packet_rate, bench.file.spec.interface)
    for number in itertools.count(1):
        # Before the search, so that a shift during it is noticed afterwards.
        tuned_at_per_s = rate(request.tuning.check_s)
        # Rounds meet different loads, so their runs must not be averaged as repeats.
        bench.campaign = f"{campaign}-{datetime.now(UTC):%Y%m%dT%H%M%S}-round{number}"
        has_found = tune()
        if not bench.control.is_kept:
            # An earlier round's choice was made for a load that is gone.
            bench.control.set({})
        if number == orders.rounds:
            break
        say(f"Watching the load, which was {tuned_at_per_s:,.0f} packets/s.")
        say(f"{wait_for_reason(request.tuning, tuned_at_per_s, rate)}: tuning again.")
    return has_found


def packet_rate(interface: str, window_s: float) -> float:
    """Measure the packets received per second, over the coming window."""
    found = Interface.find(interface)
    before, started_s = found.received_packets(), time.monotonic()
    time.sleep(window_s)
    return max(0, found.received_packets() - before) / (time.monotonic() - started_s)


def wait_for_reason(tuning: Tuning, tuned_at_per_s: float, rate: Callable[[float], float]) -> str:
    """Wait for the period to pass or the load to shift, and say which. `rate` watches a window."""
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
