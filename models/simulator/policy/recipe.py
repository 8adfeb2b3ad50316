"""Every constant of a comparison of policies, validated. `data/policies.toml` explains each."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from jouletrace.models.errors import Limit
from jouletrace.models.simulator.recipe import (
    Amount,
    Count,
    Fraction,
    Governor,
    Machine,
    Positive,
    Repeats,
    Table,
    Work,
)

SystemName = Literal[
    "linux_tuned",
    "performance",
    "ondemand",
    "nmap",
    "nmap-simple",
    "carb",
    "busy_poll",
    "metronome",
]
Milliseconds = Annotated[float, Field(ge=0.01, le=60_000)]
# Where in the file a fault lies, and what it is.
Fault = tuple[tuple[str, ...], str]


class Frequency(Table):
    step_ghz: Positive
    change_us: Amount
    next_change_us: Amount


class Napi(Table):
    itr_us: Amount
    poll_packets: Count
    softirq_polls: Count
    softirq_us: Positive
    idle_smoothing: Fraction
    tick_us: Positive
    interrupt: Work
    poll: Work
    packet: Work
    wakeup: Work


class Bypass(Table):
    queues: Count
    packet: Work


class NmapTable(Table):
    profile_workload: str
    profile_load_rps: Count
    ni_packets: Amount | None = None
    cu_ratio: Amount | None = None


class CarbTable(Table):
    epoch_ms: Annotated[float, Field(ge=1)]
    percentile: Annotated[float, Field(gt=0, le=100)]
    min_cores: Count
    step_cores: Count
    rate_margin_rps: Amount
    burst_rps: Amount
    latency_margin: Amount


class MetronomeTable(Table):
    threads: Count
    vacation_us: Annotated[float, Field(ge=1, le=1e6)]
    long_sleep_us: Annotated[float, Field(ge=1, le=1e6)]
    smoothing: Fraction
    late_us: Amount
    jitter_us: Amount
    wakeup: Work


class Phase(Table):
    ms: Milliseconds
    rate: Amount


class Workload(Table):
    systems: Annotated[list[SystemName], Field(min_length=1)]
    loads_rps: Annotated[list[Count], Field(min_length=1)]
    shape: list[Phase] = Field([Phase(ms=1000, rate=1)], min_length=1)
    warmup_ms: Annotated[float, Field(ge=0, le=60_000)] = 0
    window_ms: Annotated[float, Field(ge=1, le=60_000)]
    itr_us: list[Amount] = Field([])
    dvfs_ghz: list[Positive] = Field([])


class Requests(Table):
    request_bytes: Count
    reply_bytes: Annotated[int, Field(ge=1, le=10**7)]
    client_us: Amount
    client_sigma: Annotated[float, Field(ge=0, le=3)]
    work_sigma: Annotated[float, Field(ge=0, le=3)]
    kernel_work: Work
    bypass_work: Work


class PolicyRecipe(Table):
    seed: int
    repeats: Repeats
    cores: Annotated[int, Field(ge=1, le=256)]
    machine: Machine
    frequency: Frequency
    governor: Governor
    napi: Napi
    bypass: Bypass
    nmap: NmapTable
    carb: CarbTable
    metronome: MetronomeTable
    requests: Requests
    workloads: Annotated[dict[str, Workload], Field(min_length=1)]

    def faults(self, limit: Limit) -> Iterator[Fault]:
        """What is wrong between tables. Unlike a validator's error, each names its own key."""
        used = {system for workload in self.workloads.values() for system in workload.systems}
        threads = self.metronome.threads if "metronome" in used else int("busy_poll" in used)
        if (needed := self.bypass.queues * threads) > self.cores:
            yield ("bypass", "queues"), f"their threads need {needed} cores, of {self.cores}."
        if "carb" in used and self.carb.min_cores > self.cores:
            yield ("carb", "min_cores"), f"the machine has only {self.cores} cores."
        if self.governor.period_us < 100:
            yield ("governor", "period_us"), "expected at least 100."
        if "nmap" in used and None in (self.nmap.ni_packets, self.nmap.cu_ratio):
            profiled = self.workloads.get(self.nmap.profile_workload)
            if not profiled:
                yield ("nmap", "profile_workload"), f"expected one of {', '.join(self.workloads)}."
            elif cause := _too_many(profiled, self.nmap.profile_load_rps, "requests", limit):
                yield ("nmap", "profile_load_rps"), cause
        for name, workload in self.workloads.items():
            for key, cause in self._workload_faults(workload, limit):
                yield ("workloads", name, key), cause

    def _workload_faults(self, workload: Workload, limit: Limit) -> Iterator[tuple[str, str]]:
        if not any(phase.rate for phase in workload.shape):
            yield "shape", "every phase has a rate of 0."
        if "linux_tuned" in workload.systems and not (workload.itr_us and workload.dvfs_ghz):
            yield "systems", "linux_tuned needs the lists itr_us and dvfs_ghz to sweep."
        low_ghz, high_ghz = self.machine.min_ghz, self.machine.max_ghz
        for ghz in workload.dvfs_ghz:
            if not low_ghz <= ghz <= high_ghz:
                yield "dvfs_ghz", f"the machine has {low_ghz}–{high_ghz} GHz, not {ghz}."
        if cause := _too_many(workload, max(workload.loads_rps), "requests", limit):
            yield "loads_rps", cause
        if min(workload.loads_rps) * workload.window_ms < 1000:
            yield "loads_rps", "the window would hold no request."
        wakes_per_s = self.bypass.queues * 1e6 / self.metronome.vacation_us
        if "metronome" in workload.systems and (
            cause := _too_many(workload, wakes_per_s, "wake-ups of Metronome", limit)
        ):
            yield "window_ms", cause


def _too_many(workload: Workload, per_s: float, what: str, limit: Limit) -> str | None:
    """A run is held in memory whole, at a few hundred bytes for each request or wake-up."""
    steps = per_s * (workload.warmup_ms + workload.window_ms) / 1e3
    if steps <= limit.most:
        return None
    return limit.refusal(f"a run would have {steps:,.0f} {what}") + "."
