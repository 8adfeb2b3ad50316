"""The table of metrics: the label, unit and formula of every number that a run can have."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_PREFIX, KNOBS, knob

Better = Literal["lower", "higher"]


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: str = ""
    meaning: str = ""
    # For a derived metric: DuckDB SQL over a run's stored columns.
    formula: str | None = None
    # Grows in proportion to the work done, so it scales with the request count.
    extensive: bool = False
    better: Better = "lower"
    # For importing: other people's headings, in any order of words and with any unit that
    # converts to `unit` or to one of `other_units`.
    spellings: tuple[str, ...] = ()
    other_units: tuple[str, ...] = ()
    # A run with a value outside this range is suspect, since no server could give it.
    plausible: tuple[float, float] | None = None

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def noun(self) -> str:
        """The label as it stands in the middle of a sentence."""
        if self.name in CATALOGUE and self.label[1:2].islower():
            return self.label[0].lower() + self.label[1:]
        return self.label

    @property
    def short_noun(self) -> str:
        """The noun, but "p99" for "p99 latency"."""
        return self.noun.removesuffix(" latency") if percentile_of(self.name) else self.noun


def _total(name: str, label: str, unit: str = "", meaning: str = "", **more: Any) -> Metric:
    return Metric(name, label, unit, meaning, extensive=True, **more)


def _ratio(name: str, label: str, unit: str, formula: str, better: Better = "lower") -> Metric:
    return Metric(name, label, unit, formula, formula, better=better)


SLEEP_STATES = ("c0", "c1", "c1e", "c2", "c3", "c6", "c7")
SLEEP_COLUMNS = tuple(f"{state}_entries" for state in SLEEP_STATES)
CPU_COUNTERS = ("instructions", "cycles", "ref_cycles", "llc_miss")
TRACE_PERCENTILES = (50, 90, 99)
LATENCY_PERCENTILES = (5, 10, 50, 75, 90, 95, 99)
_LATENCY_US = (0.5, 1e10)
_POWER_W = (0.01, 2e4)

SETTING_NUMBERS = (
    Metric(
        "load",
        "Load",
        "",
        "Target requests/s, or message bytes",
        spellings=(
            "rate",
            "request rate",
            "offered load",
            "offered rate",
            "target load",
            "target rate",
            "target rps",
            "target qps",
            "offered rps",
            "offered qps",
        ),
        other_units=("requests/s", "B"),
        plausible=(0, 1e12),
    ),
    *(
        Metric(
            knob.name,
            knob.label,
            knob.unit,
            knob.meaning,
            spellings=knob.spellings,
            plausible=knob.plausible,
        )
        for knob in KNOBS
    ),
)

MEASURED = (
    _total(
        "time_s",
        "Time",
        "s",
        "The window, else the trace's span, else the benchmark's figure",
        spellings=("duration", "elapsed", "elapsed time", "runtime", "run time", "seconds"),
        plausible=(1e-6, 1e7),
    ),
    _total(
        "energy_j",
        "Energy",
        "J",
        "From the trace, else the benchmark's figure",
        spellings=(
            "package energy",
            "cpu energy",
            "rapl energy",
            "package joules",
            "joules",
            "kJ",
            "Wh",
            "kWh",
        ),
        plausible=(1e-6, 1e9),
    ),
    *(
        Metric(f"p{rank}_us", f"p{rank} latency", "µs", plausible=_LATENCY_US)
        for rank in LATENCY_PERCENTILES
    ),
    Metric(
        "mean_us",
        "Mean latency",
        "µs",
        "For NetPIPE, one way",
        spellings=("mean response time",),
        plausible=_LATENCY_US,
    ),
    Metric(
        "achieved_rps",
        "Achieved load",
        "requests/s",
        better="higher",
        # The last two are Flink's name for the rate at which a job takes records in.
        spellings=(
            "throughput",
            "achieved rate",
            "actual rate",
            "actual qps",
            "measured qps",
            "measured rps",
            "goodput",
            "SourcenumRecordsOutPerSecond",
            "sourcenumrecordsoutpersecond",
        ),
        plausible=(0, 1e10),
    ),
    Metric("throughput_mibps", "Throughput", "Mibit/s", "In 2^20 bit/s", better="higher"),
    Metric("requests", "Requests", "", "For NetPIPE, round trips", extensive=True, better="higher"),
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
    _total(
        "cpu_busy_s",
        "CPU busy time",
        "core·s",
        "Time outside any idle state, on all cores",
        other_units=("s",),
    ),
    _total(
        "server_cpu_s",
        "Server CPU time",
        "core·s",
        "Of a server that the sweep started, with its workers",
        other_units=("s",),
    ),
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
    Metric("rapl_unit_j", "RAPL unit", "J", "The tick assumed for a log's energy counter"),
    Metric("started_unix_s", "Start", "s", "Since 1970 in UTC, for joining outside meters"),
)

DERIVED = (
    Metric(
        "power_w",
        "Power",
        "W",
        "energy_j / energy_span_s, else / time_s",
        "energy_j / coalesce(energy_span_s, time_s)",
        spellings=("watts", "package power", "package watts", "cpu power", "rapl power"),
        plausible=_POWER_W,
    ),
    Metric("edp_js", "Energy × time", "J·s", "energy_j × time_s", "energy_j * time_s"),
    Metric(
        "energy_per_request_j",
        "Energy per request",
        "J",
        "energy_j / requests, else / (achieved_rps × time_s)",
        "energy_j / coalesce(requests, achieved_rps * time_s)",
    ),
    _ratio("ipc", "Instructions per cycle", "", "instructions / cycles", "higher"),
    Metric(
        "busy_fraction",
        "Busy fraction",
        "",
        "(ref_cycles / TSC rate, else cpu_busy_s) / (counter_span_s, else cores × time_s)",
        "coalesce(ref_cycles / (tsc_khz * 1000), cpu_busy_s)"
        " / coalesce(counter_span_s, cores * time_s)",
    ),
    _ratio("bytes_per_interrupt", "Received per interrupt", "B", "rx_bytes / interrupts", "higher"),
    _ratio("interrupts_per_s", "Interrupt rate", "1/s", "interrupts / time_s"),
)

CATALOGUE = {metric.name: metric for metric in (*SETTING_NUMBERS, *MEASURED, *SCOPE, *DERIVED)}

# The last word of a user's own column gives its unit, as it does in our names.
UNIT_OF_SUFFIX = {"j": "J", "w": "W", "s": "s", "ms": "ms", "us": "µs", "rps": "requests/s"}
SUM_SIGN = "+"
# Names of users' own columns that say that more is better: work done in a time, or for a joule.
_GAIN = re.compile(
    r"(^|_)(throughput|goodput|bandwidth|score|efficiency|[qrt]ps|iops|[kmg]i?bps)$"
    r"|^(throughput|goodput|bandwidth)_(?!.*(sd|std|err|loss))"
    r"|(^|_)(ops|requests|reqs?|queries|transactions|records)_(per_)?(s|sec|second|j|joule|w|watt)$"
)


def metric(name: str) -> Metric:
    """Return the table's entry, or make one for a user's own column or for a sum of columns."""
    if name in CATALOGUE:
        return CATALOGUE[name]
    if name.startswith(KNOB_PREFIX):
        return Metric(name, knob(name).label, knob(name).unit)
    if len(terms := terms_of(name)) > 1 and len({metric(term).unit for term in terms}) == 1:
        label = " + ".join(metric(term).noun for term in terms)
        is_total = all(metric(term).extensive for term in terms)
        return Metric(name, label, metric(terms[0]).unit, extensive=is_total)
    stem, _, suffix = name.rpartition("_")
    if spelled := re.fullmatch(r"(\w+)_(?:(w)atts|(j)oules)(?:_(?:avg|mean|total))?", name):
        stem, suffix = spelled[1], spelled[2] or spelled[3]
    # In requests_per_s and joules_per_w, the last word is not the unit.
    if not stem or suffix not in UNIT_OF_SUFFIX or stem.endswith("per"):
        return Metric(name, name, better="higher" if _GAIN.search(name) else "lower")
    return Metric(
        name,
        stem.replace("_", " "),
        UNIT_OF_SUFFIX[suffix],
        extensive=suffix == "j" and "_per_" not in name,
        better="higher" if suffix == "rps" else "lower",
        # One part of a server, such as its memory, may well draw nothing.
        plausible=(0, _POWER_W[1]) if suffix == "w" and "per_" not in name else None,
    )


def terms_of(expression: str) -> tuple[str, ...]:
    """Split a sum such as energy_j+dram_energy_j into its columns."""
    return tuple(term.strip() for term in expression.split(SUM_SIGN))


def checked_sum(expression: str, columns: Mapping[str, bool]) -> str:
    """Check that a sum adds like to like. `columns` says which columns hold numbers."""
    terms = [term if term in columns else term.lower() for term in terms_of(expression)]
    for term in terms:
        if not columns.get(term):
            raise UserError(f"{expression!r}: runs have no column of numbers called {term!r}.")
    if len(units := dict.fromkeys(metric(term).unit or "no unit" for term in terms)) > 1:
        raise UserError(f"{expression!r} would add {' to '.join(units)}.")
    return SUM_SIGN.join(terms)


def percentile_of(name: str) -> float | None:
    """Give 99.9 for p99.9_us, and for its other spellings p99_9_us and p999_us."""
    if not (match := re.fullmatch(r"p(100|\d\d?)[._]?(\d*)_(?:us|ms)", name)):
        return None
    return float(f"{match[1]}.{match[2]}")


def latency_percentiles(columns: Iterable[str]) -> list[str]:
    """List the percentiles among these columns: p99, then the rarer ones, then the commoner."""
    ranks = {name: rank for name in columns if (rank := percentile_of(name))}
    return sorted(ranks, key=lambda name: (ranks[name] < 99, abs(ranks[name] - 99)))


def change_pct(value: float | None, reference: float | None) -> float | None:
    return (value / reference - 1) * 100 if value is not None and reference else None
