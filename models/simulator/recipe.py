"""Every constant of a simulation, validated. `data/demo.toml` explains each one."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

# Far beyond any real machine, and short of where the arithmetic overflows.
Amount = Annotated[float, Field(ge=0, le=1e9)]
Positive = Annotated[float, Field(ge=1e-3, le=1e9)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Repeats = Annotated[int, Field(ge=1, le=1000)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Work(Table):
    """A code path. Its instructions slow down with the clock; its waits for memory do not."""

    instructions: Amount
    llc_misses: Amount


class SleepState(Table):
    name: Literal["c1", "c1e", "c3", "c6", "c7"]
    entry_us: Amount
    exit_us: Amount
    worthwhile_us: Amount
    refill_llc_misses: Amount
    power_fraction: Fraction


class Power(Table):
    min_v: Positive
    max_v: Positive
    core_w_per_ghz_v2: Amount
    spin_fraction: Fraction
    package_w: Positive
    uncore_w_per_v2: Amount


class Link(Table):
    gbit_per_s: Positive
    one_way_us: Positive
    payload_bytes: Count
    header_bytes: Count
    completion_us: Amount

    @property
    def ns_per_byte(self) -> float:
        return 8 / self.gbit_per_s

    def packets(self, message_bytes: int) -> list[int]:
        """The size on the wire of each packet of a message."""
        full, rest = divmod(message_bytes, self.payload_bytes)
        payloads = [self.payload_bytes] * full + ([rest] if rest else [])
        return [payload + self.header_bytes for payload in payloads]


class Machine(Table):
    tsc_khz: Count
    min_ghz: Positive
    max_ghz: Positive
    cycles_per_instruction: Positive
    llc_miss_ns: Amount
    sample_us: Annotated[float, Field(ge=1)]
    power: Power
    link: Link
    sleep_states: Annotated[list[SleepState], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min_ghz >= self.max_ghz or self.power.min_v > self.power.max_v:
            raise ValueError("min_ghz must be below max_ghz, and min_v at most max_v")
        if self.sleep_states[0].entry_us or self.sleep_states[0].worthwhile_us:
            raise ValueError("the first sleep state needs entry_us and worthwhile_us of 0")
        for above, below in pairwise(self.sleep_states):
            if above.entry_us > below.entry_us or above.worthwhile_us > below.worthwhile_us:
                raise ValueError(f"list sleep states shallowest first: {below.name} is misplaced")
        if len({state.name for state in self.sleep_states}) < len(self.sleep_states):
            raise ValueError("each sleep state may be listed only once")
        return self


class AdaptiveItr(Table):
    min_us: Amount
    max_us: Amount
    us_per_kib: Amount


class Governor(Table):
    period_us: Positive
    top_speed_above: Fraction


class Stack(Table):
    """An operating system's network path."""

    run_to_completion: bool
    idle_policy: Literal["predicted", "deepest"]
    idle_smoothing: Fraction = 1.0
    interrupt: Work
    wakeup: Work
    packet: Work
    unwind: Work


class System(Table):
    stack: str
    itr_mode: Literal["fixed", "adaptive", "poll"]
    dvfs_mode: Literal["fixed", "governor"]


class _Workload(Table):
    itr_us: Annotated[list[Amount], Field(min_length=1)]
    dvfs_ghz: Annotated[list[Positive], Field(min_length=1)]
    work: dict[str, Work]
    work_sigma: Amount
    unwind: dict[str, Work] = {}


class OpenLoop(_Workload):
    loop: Literal["open"]
    loads_rps: Annotated[list[Count], Field(min_length=1)]
    window_ms: Annotated[float, Field(ge=1)]
    core_shares: Annotated[list[Positive], Field(min_length=1)]
    request_bytes: Count
    reply_mean_bytes: Count
    client_us: Amount
    client_sigma: Amount


class EchoLoop(_Workload):
    loop: Literal["echo"]
    loads_bytes: Annotated[list[Count], Field(min_length=1)]
    jitter_us: Amount
    round_trips: Count


class ClosedLoop(_Workload):
    loop: Literal["closed"]
    round_trips: Count
    request_bytes: Count
    reply_bytes: Count
    client_us: Amount
    client_sigma: Amount


Workload = Annotated[OpenLoop | EchoLoop | ClosedLoop, Field(discriminator="loop")]


class Recipe(Table):
    seed: int
    repeats: Repeats
    machine: Machine
    adaptive_itr: AdaptiveItr
    governor: Governor
    stacks: dict[str, Stack]
    systems: dict[str, System]
    workloads: dict[str, Workload]

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name, system in self.systems.items():
            if system.stack not in self.stacks:
                raise ValueError(f"system {name} needs a table stacks.{system.stack}")
        low_ghz, high_ghz = self.machine.min_ghz, self.machine.max_ghz
        for name, workload in self.workloads.items():
            for system in self.systems.values():
                if system.stack not in workload.work:
                    raise ValueError(f"workload {name} needs work.{system.stack}")
            for stack in {*workload.work, *workload.unwind} - self.stacks.keys():
                raise ValueError(f"workload {name} needs a table stacks.{stack}")
            for ghz in workload.dvfs_ghz:
                if not low_ghz <= ghz <= high_ghz:
                    raise ValueError(
                        f"workload {name} asks for {ghz} GHz; the machine has {low_ghz}–{high_ghz}"
                    )
        return self
