"""The keys of a sweep file. docs/sweeps.md explains each."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, model_validator

from collector.host import cpu_list
from collector.knobs.delay import Method
from collector.knobs.knob import Level
from loaders.formats.reports import Kind
from models.policies.carb import CarbRule
from models.policies.nmap import PERIOD_MS
from models.repeats import Loop
from models.tuner.goal import Objective
from models.tuner.replay import DEFAULT_TRIALS, MOST_SEED, MOST_TRIALS

KnobName = Literal["itr_us", "dvfs_ghz", "power_cap_w", "sleep_limit_us"]

_MOST_LEVELS = 10_000
_LARGEST = 1e12
_YEAR_S = 365 * 86400
_HOUR_MS = 3_600_000
MOST_PID = 2**22


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _LARGEST


def _stepped(span: dict[str, Any]) -> list[float]:
    """In decimal, so that steps of 0.1 land on 1.3 and reach the end."""
    if span.keys() != {"from", "to", "step"} or not all(map(_is_number, span.values())):
        raise ValueError("a range has three numbers, as in { from = 2, to = 100, step = 2 }.")
    start, end, step = (Decimal(str(span[key])) for key in ("from", "to", "step"))
    if step <= 0 or end < start:
        raise ValueError("a range must go up, by a step above 0.")
    if (count := math.floor((end - start) / step) + 1) > _MOST_LEVELS:
        raise ValueError(f"this range has {count:,} values; the most is {_MOST_LEVELS:,}.")
    return [float(start + index * step) for index in range(count)]


def _levels(expected: str, is_fine: Callable[[float], bool], names: str = "") -> PlainValidator:
    """One value, a list, or a range. `names` is a pattern for the words allowed."""

    def parse(given: Any) -> list[Level]:
        values = _stepped(given) if isinstance(given, dict) else given
        values = values if isinstance(values, list) else [values]
        if not values:
            raise ValueError("the list is empty. Give a value, or leave the key out.")
        for value in values:
            is_name = isinstance(value, str) and value and re.fullmatch(names, value)
            if not is_name and not (_is_number(value) and is_fine(value)):
                raise ValueError(f"expected {expected}, not {value!r}.")
        return list(dict.fromkeys(v if isinstance(v, str) else float(v) for v in values))

    return PlainValidator(parse)


def _command(given: Any) -> list[str]:
    if not isinstance(given, list) or not given:
        raise ValueError(
            'expected a list of arguments, such as ["wrk", "-d", "10"]. No shell runs.'
        )
    for argument in given:
        if type(argument) not in (str, int, float) or "\0" in str(argument):
            raise ValueError(f"{argument!r} cannot be an argument.")
    return list(map(str, given))


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("a name cannot be empty.")
    return text


def _interface(text: str) -> str:
    if not re.fullmatch(r"(?!\.\.?$)[^/:\s\0]+", text) or len(text.encode()) > 15:
        raise ValueError(f"{text!r} cannot be an interface's name.")
    return text


def _file_name(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError(f"{text!r} cannot be a file's name.")
    return text


def _cpus(given: Any) -> list[int]:
    span = r"[0-9]{1,4}(-[0-9]{1,4})?"
    is_text = isinstance(given, str) and re.fullmatch(f"{span}(,{span})*", given)
    if not is_text or not all(map(cpu_list, given.split(","))):
        raise ValueError(f'expected CPUs as in "0-3,8", not {given!r}.')
    return list(dict.fromkeys(cpu_list(given)))


Levels = list[Level]
FileName = Annotated[str, AfterValidator(_file_name)]
Command = Annotated[list[str], PlainValidator(_command)]
Name = Annotated[str, AfterValidator(_name)]
Seconds = Annotated[float, Field(gt=0, le=_YEAR_S)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Workload(_Table):
    name: Name
    command: Command
    output: Kind = "auto"
    loads: Annotated[list[float], _levels("a load above 0", lambda load: load > 0)] = []
    duration_s: Seconds | None = None
    time_limit_s: Seconds = 300
    warmup_runs: int = Field(default=1, ge=0, le=100)
    before: Command = []
    after: Command = []
    # Started afresh for each trial.
    server: Command = []


class NmapSpec(_Table):
    ni_packets: float = Field(ge=0, le=_LARGEST)
    cu_ratio: float = Field(ge=0)
    period_ms: float = Field(default=PERIOD_MS, ge=1, le=_HOUR_MS)


class CarbSpec(_Table):
    pid: int | None = Field(default=None, ge=1, le=MOST_PID)
    pid_file: FileName | None = None
    latency_file: FileName | None = None
    latency_command: Command = []
    cpus: Annotated[list[int], PlainValidator(_cpus)] = []
    min_cores: int = Field(default=CarbRule.min_cores, ge=1)
    step_cores: int = Field(default=CarbRule.step_cores, ge=1)
    epoch_ms: float = Field(default=1000, ge=1, le=_HOUR_MS)
    percentile: float = Field(default=95, gt=0, le=100)
    rate_margin_rps: float = Field(default=CarbRule.rate_margin_rps, ge=0)
    burst_rps: float = Field(default=CarbRule.burst_rps, ge=0)
    latency_margin: float = Field(default=CarbRule.latency_margin, ge=0)
    packets_per_request: float = Field(default=1, gt=0)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.pid and self.pid_file:
            raise ValueError("give a pid or a pid file, not both.")
        if bool(self.latency_file) == bool(self.latency_command):
            raise ValueError("give one latency feed: latency_file or latency_command.")
        if self.cpus and len(self.cpus) < self.min_cores:
            raise ValueError(f"cpus names fewer than the {self.min_cores} of min_cores.")
        return self


class System(_Table):
    """A way to run the machine. A knob that it does not name stays as it was found."""

    itr_us: Annotated[
        Levels,
        _levels(
            '0 to 1000000 µs, "adaptive" or "default"',
            lambda us: 0 <= us <= 1e6,
            "adaptive|default",
        ),
    ] = []
    dvfs_ghz: Annotated[
        Levels,
        _levels('GHz, "governor" or a governor\'s name', lambda ghz: 0 < ghz < 100, "[a-z_]+"),
    ] = []
    power_cap_w: Annotated[Levels, _levels("1 W or more", lambda watts: watts >= 1)] = []
    sleep_limit_us: Annotated[Levels, _levels("0 µs or more", lambda us: us >= 0)] = []
    # The workload's own knobs. They reach it as placeholders, and are part of the setting.
    options: dict[
        str, Annotated[Levels, _levels("a number or text", math.isfinite, r"[^\0]+")]
    ] = {}
    # In place of the workload's.
    server: Command = []
    nmap: NmapSpec | None = None
    carb: CarbSpec | None = None


class Tuning(_Table):
    system: str | None = None
    objective: Objective | None = None
    loop: Loop | None = None
    sla_us: float | None = Field(default=None, gt=0, allow_inf_nan=True)
    trials: int = Field(default=DEFAULT_TRIALS, ge=1, le=MOST_TRIALS)
    every_s: Seconds | None = None
    load_shift_pct: float = Field(default=25, gt=0, allow_inf_nan=True)
    check_s: Seconds = 10


class Spec(_Table):
    campaign: Name | None = None
    interface: Annotated[str, AfterValidator(_interface)]
    delay_method: Method = "auto"
    repeats: int = Field(default=3, ge=1, le=1000)
    seed: int = Field(default=0, ge=0, le=MOST_SEED)
    settle_s: float = Field(default=0.5, ge=0, le=_YEAR_S)
    baseline: bool = True
    workload: Workload
    systems: dict[str, System]
    tune: Tuning = Tuning()
