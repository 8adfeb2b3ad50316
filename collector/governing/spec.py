"""The live policies' options: keys in a sweep file, and flags of `govern`."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from jouletrace.collector.host import cpu_list
from jouletrace.collector.spec_types import (
    LARGEST,
    Command,
    FileName,
    Table,
)
from jouletrace.models.policies.carb import CarbRule
from jouletrace.models.policies.nmap import PERIOD_MS
from jouletrace.models.policies.schedule import ScheduleRule

_HOUR_MS = 3_600_000
_DAY_S = 86_400
MOST_PID = 2**22


def _cpus(given: Any) -> list[int]:
    span = r"[0-9]{1,4}(-[0-9]{1,4})?"
    is_text = isinstance(given, str) and re.fullmatch(f"{span}(,{span})*", given)
    if not is_text or not all(map(cpu_list, given.split(","))):
        raise ValueError(f'expected CPUs as in "0-3,8", not {given!r}.')
    return list(dict.fromkeys(cpu_list(given)))


class NmapSpec(Table):
    ni_packets: float = Field(ge=0, le=LARGEST)
    cu_ratio: float = Field(ge=0)
    period_ms: float = Field(default=PERIOD_MS, ge=1, le=_HOUR_MS)


class CarbSpec(Table):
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


class ScheduleSpec(Table):
    latency_file: FileName | None = None
    latency_command: Command = []
    epoch_ms: float = Field(default=1000, ge=1, le=_HOUR_MS)
    hysteresis_pct: float = Field(default=ScheduleRule.hysteresis_pct, ge=0, le=LARGEST)
    hold_s: float = Field(default=30, ge=0, le=_DAY_S)
    backoff_s: float = Field(default=300, ge=0, le=_DAY_S)
    packets_per_request: float | None = Field(default=None, gt=0)
    allow_resets: bool = False

    @property
    def rule(self) -> ScheduleRule:
        hold, backoff = (math.ceil(s * 1000 / self.epoch_ms) for s in (self.hold_s, self.backoff_s))
        return ScheduleRule(self.hysteresis_pct, max(hold, 1), backoff)
