"""The conventions of the study's run summaries: sentinels, zeros for blanks, and raw ticks."""

import re
import statistics
from dataclasses import dataclass

from jouletrace.loaders.formats import study
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.delimited import Table
from jouletrace.loaders.formats.tables.written_rows import Row, Rows
from jouletrace.loaders.locations import Location
from jouletrace.models.metrics import CPU_COUNTERS, LATENCY_PERCENTILES, SLEEP_COLUMNS, SLEEP_STATES
from jouletrace.models.quality import add_note, discard
from jouletrace.models.runs import UNSPECIFIED, Run
from jouletrace.models.trace.energy_meter import JOULES_PER_TICK
from jouletrace.models.trace.series import TRAFFIC

_NAMES_OF = {
    "system": ("sys",),
    "repeat": ("i", "rnd"),
    "load": ("msg_size", "msg", "target_qps", "qps_reported"),
    "power_cap_w": ("rapl",),
    "time_s": ("time",),
    "energy_j": ("joules", "joule", "pk1j", "pk1_joule"),
    "other_package_energy_j": ("pk0j", "pk0_joule"),
    "achieved_rps": ("measure_qps", "qps"),
    "throughput_mibps": ("tput",),
    "requests": ("request",),
    "interrupts": ("num_interrupts",),
    "instructions": ("ins", "ins_total", "total_ins"),
    "cycles": ("cyc", "cycles_total", "total_cyc"),
    "ref_cycles": ("refcyc", "total_refcyc"),
    "llc_miss": ("llcm", "llcmiss", "llcmiss_total", "total_llcm"),
    **{f"p{rank}_us": (f"read_{rank}th", f"lat{rank}") for rank in LATENCY_PERCENTILES},
    **{f"{state}_entries": (state,) for state in SLEEP_STATES},
}
# The field that each of the study's headings gives, in the field's own unit.
STUDY_NAMES = {name: field for field, names in _NAMES_OF.items() for name in names}
COMMON_WORDS = {"i", "msg", "time", "qps", "request", "tput", *SLEEP_STATES}
# The study's own encodings of two knobs, which need translating and not just renaming.
ENCODED_KNOBS = {"itr": "itr_us", "dvfs": "dvfs_ghz"}
# Cores that the counters cover, and packages that the energy covers.
_SCOPE = {"netpipe": (1, 1), "nodejs": (1, 1), "memcached": (16, 2), "memcached-silo": (15, 2)}
_NETPIPE_ROUND_TRIPS = 5000
# Eleven days: no benchmark's seconds, and only a third of a millisecond in ticks.
_TICKS_FROM = 1e6
_MAX_MACHINE_W = 5000
_MIN_MACHINE_W = 0.01


@dataclass(frozen=True)
class StudyTable:
    path: Location
    # The folded headings in the file's order, each with the field that it gives.
    names: dict[str, str]
    # Those among them whose unit nothing states. Some campaigns wrote counter ticks there.
    unitless: frozenset[str]

    @property
    def may_hold_ticks(self) -> bool:
        """Whether `convert_raw_ticks` has anything to look at."""
        return not self.unitless.isdisjoint((*_NAMES_OF["time_s"], *_NAMES_OF["energy_j"]))

    def workload(self) -> str:
        if self.names.keys() & {"msg", "msg_size"}:
            return "netpipe"
        if "read_99th" in self.names:
            return study.memcached_variant(self.path)
        return "nodejs" if "lat99" in self.names else UNSPECIFIED

    def decode_setting(self, run: Run) -> None:
        if "type" in self.names and run.get("type") == run["workload"]:
            del run["type"]
        system = run.get("system")
        if system is None:
            is_polling = {"type", "pk0j"} <= self.names.keys()
            is_polling = is_polling or study.mentions_polling(self.path.name)
            system = "ebbrt_poll" if is_polling else UNSPECIFIED
        if run.get("repeat") is None and re.fullmatch(r"(linux|ebbrt)_[a-z]+\d+", system):
            raise FormatError(f"the repeat has run into the system's name, {quoted(system)}")
        mode = run.get("itr_mode") if "itr" not in run else None
        if mode:
            run["itr"] = 0
        if run.get("dvfs_mode") == "governor":
            run["dvfs"] = "0xffff"
        for name in ("itr", "dvfs"):
            if run.get(name) is None:
                raise FormatError(f"{name} is empty")
        run |= study.setting_of(system, run.pop("itr"), study.parse_dvfs(run.pop("dvfs")))
        if mode:
            run |= {"itr_mode": mode, "itr_us": None}
        if "pk0j" in self.names:
            run.setdefault("power_cap_w", study.UNCAPPED_W)

    def interpret(self, run: Run) -> None:
        for name in (*TRAFFIC, *CPU_COUNTERS, "interrupts", "throughput_mibps", "load"):
            if run.get(name) == 0:
                del run[name]
        if run["workload"] in _SCOPE:
            cores, packages = _SCOPE[run["workload"]]
            run.setdefault("cores", cores)
            run.setdefault("energy_packages", packages)
        if run["workload"] == "netpipe":
            run.setdefault("requests", _NETPIPE_ROUND_TRIPS)
        start, end = run.get("start_rdtsc"), run.get("end_rdtsc")
        if "time_s" not in self.names.values() and type(start) is type(end) is float:
            run["time_s"] = (end - start) / (run["tsc_khz"] * 1e3)
            add_note(run, "time converted from TSC ticks")
        if run["itr_mode"] == "poll" and "interrupts" in run:
            run["polls"] = run.pop("interrupts")
        self._interpret_sleep_states(run)

    def _interpret_sleep_states(self, run: Run) -> None:
        is_linux = run["system"].startswith("linux")
        lacks_c1 = "c3" in self.names and "c1" not in self.names
        if lacks_c1 or (is_linux and run["workload"] == "netpipe"):
            discard(run, SLEEP_COLUMNS, "C-states dropped: unreliable residencies, not entries")
        # EbbRT counts only its halts, as C7; and zeros throughout mean that nobody counted.
        for name in SLEEP_COLUMNS:
            if run["system"].startswith("ebbrt") and run.get(name) == 0 and name != "c7_entries":
                del run[name]
        if not any(run.get(name) for name in SLEEP_COLUMNS):
            discard(run, SLEEP_COLUMNS, "")


def take_short_rows(table: Table, names: list[str]) -> list[Row]:
    """Complete the rows that lack a cell by design. Returns the rows per core, which it removes."""
    per_core: list[Row] = []
    if names[-1] == "qps_reported":
        # One campaign appended the target rate to the header, but only to Linux's rows.
        table.rows = table.rows.merged(Rows.of([(n, [*c, ""]) for n, c in table.short_rows]))
        table.short_rows = []
    if "core" in names:
        at = names.index("core")
        if len({cell for cell in table.column(at) if cell.isdigit()}) > 1:
            # Each run's own row follows those of its cores, and names no core.
            per_core = [row for row in table.rows if row[1][at].isdigit()]
            rows = [row for row in table.rows if not row[1][at].isdigit()]
            rows += [(line, [*c[:at], "", *c[at:]]) for line, c in table.short_rows]
            table.rows, table.short_rows = Rows.of(sorted(rows)), []
            if not table.rows:
                cause = "has a row per core, not per run; import the logs behind it"
                raise FormatError(cause, table.header.line)
    return per_core


def convert_raw_ticks(
    run: Run, table: StudyTable, tsc_khz: float, rapl_unit_j: float | None
) -> None:
    """Columns without a unit in their name held counter ticks in some campaigns."""
    unitless_time = table.names.get("time") == "time_s" and "time" in table.unitless
    time_was_ticks = unitless_time and (run.get("time_s") or 0) >= _TICKS_FROM
    if time_was_ticks:
        # In a table that is not the study's it is more likely a date, or microseconds.
        if not run["time_s"].is_integer() or not table.names.keys() & {"dvfs", "sys"}:
            raise FormatError(
                f"time is {run['time_s']:g}: too long for seconds, yet not known to be TSC ticks; "
                "give the duration in a column named time_s"
            )
        run["time_s"] /= tsc_khz * 1e3
        run["tsc_khz"] = tsc_khz
        run.pop("edp", None)
        add_note(run, "time converted from TSC ticks")
    if run.get("energy_j") and not table.unitless.isdisjoint(_NAMES_OF["energy_j"]):
        if _energy_is_ticks(run["energy_j"], run.get("time_s"), time_was_ticks):
            for name in ("energy_j", "other_package_energy_j"):
                if name in run:
                    run[name] *= rapl_unit_j or JOULES_PER_TICK
            run.pop("edp", None)
            add_note(run, "energy converted from RAPL ticks")
        if unitless_time and 0 < run["energy_j"] < _MIN_MACHINE_W * run.get("time_s", 0):
            raise FormatError(
                f"{run['energy_j']:g} J in {run['time_s']:g} s is too little for any machine; if "
                "those are the units, name the columns energy_j and time_s"
            )


def _energy_is_ticks(energy: float, time_s: float | None, time_was_ticks: bool) -> bool:
    if time_was_ticks and energy.is_integer() and energy < 0:
        return True  # Across a wrap of the counter. The run has failed, but keeps its units.
    if not time_s or time_s < 0:
        if energy.is_integer() and energy > 1e5:
            raise FormatError(f"without a time, energy {energy:g} could be joules or raw ticks")
        return False
    if energy / time_s <= _MAX_MACHINE_W:
        return False
    if not energy.is_integer() or not 1 <= energy * JOULES_PER_TICK / time_s <= _MAX_MACHINE_W:
        raise FormatError(
            f"energy {energy:g} in {time_s:g} s is believable neither as joules nor as RAPL "
            "ticks; if it is joules, name the column energy_j"
        )
    return True


def infer_loads(runs: list[Run]) -> None:
    """Group runs by achieved rate where no target is given, or all loads would be averaged."""
    rated = sorted(
        (run for run in runs if (run.get("achieved_rps") or 0) > 0),
        key=lambda run: run["achieved_rps"],
    )
    groups: list[list[Run]] = []
    for run in rated:
        if not groups or run["achieved_rps"] > 1.1 * groups[-1][-1]["achieved_rps"]:
            groups.append([])
        groups[-1].append(run)
    for group in groups:
        load = float(f"{statistics.median(run['achieved_rps'] for run in group):.2g}")
        for run in group:
            run["load"] = load
            add_note(run, "load inferred from the achieved rates")
