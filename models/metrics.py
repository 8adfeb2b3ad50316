"""The metric catalogue: the label, unit and formula of every number that a run can have."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

Formula = Callable[[pd.DataFrame], pd.Series]


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: str = ""
    meaning: str = ""
    formula: Formula | None = None
    # Grows in proportion to the work done, so it scales with the request count.
    extensive: bool = False

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


def _total(name: str, label: str, unit: str = "", meaning: str = "") -> Metric:
    return Metric(name, label, unit, meaning, extensive=True)


def _ratio(name: str, label: str, unit: str, top: str, bottom: str) -> Metric:
    return Metric(name, label, unit, f"{top} / {bottom}", lambda runs: runs[top] / runs[bottom])


SLEEP_STATES = ("c0", "c1", "c1e", "c2", "c3", "c6", "c7")
SLEEP_COLUMNS = tuple(f"{state}_entries" for state in SLEEP_STATES)
CPU_COUNTERS = ("instructions", "cycles", "ref_cycles", "llc_miss")
TRACE_PERCENTILES = (50, 90, 99)
LATENCY_PERCENTILES = (5, 10, 50, 75, 90, 95, 99)

SETTING_NUMBERS = (
    Metric("load", "Load", "", "Target requests/s, or message bytes"),
    Metric("itr_us", "Interrupt delay", "µs", "Null unless itr_mode is fixed"),
    Metric("dvfs_ghz", "CPU frequency", "GHz", "Null unless dvfs_mode is fixed"),
    Metric("power_cap_w", "Power cap", "W", "RAPL package limit"),
)

MEASURED = (
    _total("time_s", "Time", "s", "The window, else the trace's span, else the benchmark's figure"),
    _total("energy_j", "Energy", "J", "From the trace, else the benchmark's figure"),
    *(Metric(f"p{rank}_us", f"p{rank} latency", "µs") for rank in LATENCY_PERCENTILES),
    Metric("mean_us", "Mean latency", "µs", "For NetPIPE, one way"),
    Metric("achieved_rps", "Achieved load", "requests/s"),
    Metric("throughput_mibps", "Throughput", "Mibit/s", "In 2^20 bit/s"),
    _total("requests", "Requests", "", "For NetPIPE, round trips"),
    _total("interrupts", "Interrupts"),
    _total("polls", "Polls", "", "Logged polls that no interrupt started"),
    _total("rx_bytes", "Received", "B"),
    _total("tx_bytes", "Sent", "B"),
    _total("rx_desc", "Receive descriptors", "", "Descriptors are not packets"),
    _total("tx_desc", "Transmit descriptors"),
    _total("rx_packets", "Packets received"),
    _total("tx_packets", "Packets sent"),
    _total("first_poll_packets", "Packets in first polls", "", "NAPI's interrupt mode"),
    _total("later_poll_packets", "Packets in later polls", "", "After a poll used up its budget"),
    _total("napi_polls", "NAPI polls", "", "Empty ones and those of interrupts included"),
    _total("sleep_entries", "Sleeps", "", "Of a core, since its last event"),
    _total("cpu_busy_s", "CPU busy time", "core·s", "Time outside any idle state, on all cores"),
    _total("instructions", "Instructions"),
    _total("cycles", "Cycles"),
    _total("ref_cycles", "Reference cycles", "", "TSC ticks spent awake"),
    _total("llc_miss", "LLC misses"),
    *(_total(f"{state}_entries", f"{state.upper()} entries") for state in SLEEP_STATES),
    Metric("lost_events", "Lost events", "", "Rows that the trace is known to lack"),
    *(
        Metric(f"{way}_{what}_gap", f"Untraced {what} {verb}", "", "The interface's count − ours")
        for way, verb in (("rx", "received"), ("tx", "sent"))
        for what in ("packets", "bytes")
    ),
    _total("bench_time_s", "Benchmark's time", "s"),
    _total("bench_energy_j", "Benchmark's energy", "J"),
    _total("other_package_energy_j", "Other package's energy", "J", "Not part of energy_j"),
    _total("package0_energy_j", "Package 0 energy", "J", "From the trace"),
    _total("package1_energy_j", "Package 1 energy", "J", "From the trace"),
    _total("trace_span_s", "Trace span", "s", "First to last event"),
    _total("energy_span_s", "Energy span", "s", "First to last reading, weighted by power"),
    _total("counter_span_s", "Counter span", "core·s", "Sampled time, summed over cores"),
    *(
        Metric(f"gap_p{rank}_us", f"p{rank} gap", "µs", "Between interrupts on one core")
        for rank in TRACE_PERCENTILES
    ),
    *(
        Metric(f"batch_p{rank}_bytes", f"p{rank} batch", "B", "Received per interrupt")
        for rank in TRACE_PERCENTILES
    ),
    Metric("peak_power_w", "Peak power", "W", "Highest mean of one package over 10 ms or more"),
)

SCOPE = (
    Metric("cores", "Cores", "", "How many cores the counters cover"),
    Metric("energy_packages", "Packages", "", "How many packages the energy covers"),
    Metric("tsc_khz", "TSC rate", "kHz", "The clock assumed for timestamps"),
)

DERIVED = (
    Metric(
        "power_w",
        "Power",
        "W",
        "energy_j / energy_span_s, else / time_s",
        lambda runs: runs.energy_j / runs.energy_span_s.fillna(runs.time_s),
    ),
    Metric("edp_js", "Energy × time", "J·s", "energy_j × time_s", lambda r: r.energy_j * r.time_s),
    Metric(
        "energy_per_request_j",
        "Energy per request",
        "J",
        "energy_j / requests, else / (achieved_rps × time_s)",
        lambda runs: runs.energy_j / runs.requests.fillna(runs.achieved_rps * runs.time_s),
    ),
    _ratio("ipc", "Instructions per cycle", "", "instructions", "cycles"),
    Metric(
        "busy_fraction",
        "Busy fraction",
        "",
        "(ref_cycles / TSC rate, else cpu_busy_s) / (counter_span_s, else cores × time_s)",
        lambda r: (
            (r.ref_cycles / (r.tsc_khz * 1e3)).fillna(r.cpu_busy_s)
            / r.counter_span_s.fillna(r.cores * r.time_s)
        ),
    ),
    _ratio("bytes_per_interrupt", "Received per interrupt", "B", "rx_bytes", "interrupts"),
    _ratio("interrupts_per_s", "Interrupt rate", "1/s", "interrupts", "time_s"),
)

CATALOGUE = {metric.name: metric for metric in (*SETTING_NUMBERS, *MEASURED, *SCOPE, *DERIVED)}


def metric(name: str) -> Metric:
    """The catalogue's entry; a user's own column is labelled with its name."""
    return CATALOGUE.get(name) or Metric(name, name)


def with_derived(runs: pd.DataFrame) -> pd.DataFrame:
    """Add the derived metrics. A value that the user supplied stands where the formula has none."""
    derived = {}
    for entry in DERIVED:
        assert entry.formula
        values = entry.formula(runs)
        values = values.where(np.isfinite(values))
        derived[entry.name] = values.fillna(runs[entry.name]) if entry.name in runs else values
    return pd.concat(
        [runs.drop(columns=list(derived), errors="ignore"), pd.DataFrame(derived)], axis=1
    )


def change_pct(value: float | None, reference: float | None) -> float | None:
    return (value / reference - 1) * 100 if value is not None and reference else None
