"""The keys of a sweep file. docs/sweeps.md explains each."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from jouletrace.collector.governing.spec import CarbSpec, NmapSpec
from jouletrace.collector.knobs.declared import SYSCTL_FOLDER
from jouletrace.collector.knobs.delay import Method
from jouletrace.collector.knobs.knob import Level
from jouletrace.collector.meters.choosing import MeterSpec
from jouletrace.collector.spec_types import (
    LARGEST,
    Command,
    Name,
    Table,
)
from jouletrace.loaders.formats.readers import report_readers
from jouletrace.models.bounds import Bound
from jouletrace.models.knobs import KNOB_PREFIX, KNOBS, SWEPT_KNOBS
from jouletrace.models.outside_meters import columns_of
from jouletrace.models.repeats import Loop
from jouletrace.models.tuner.options import DEFAULT_TRIALS, MOST_SEED, Objective

# The keys of a system that set the machine: each knob's column, without its prefix.
KNOB_NAMES = tuple(entry.name.removeprefix(KNOB_PREFIX) for entry in (*KNOBS, *SWEPT_KNOBS))

_MOST_LEVELS = 10_000
_YEAR_S = 365 * 86400


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= LARGEST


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


def _whole(least: int, most: int, names: str = "", words: str = "") -> PlainValidator:
    expected = f"{words}a whole number from {least} to {most}"
    return _levels(expected, lambda n: least <= n <= most and n == int(n), names)


def _switch(given: Any) -> list[Level]:
    """TOML's true and false serve too."""
    words = [
        ("on" if value else "off") if isinstance(value, bool) else value
        for value in (given if isinstance(given, list) else [given])
    ]
    if not words or any(word not in ("on", "off") for word in words):
        raise ValueError(f'expected "on", "off" or a list of both, not {given!r}.')
    return list(dict.fromkeys(words))


def _interface(text: str) -> str:
    if not re.fullmatch(r"(?!\.\.?$)[^/:\s\0]+", text) or len(text.encode()) > 15:
        raise ValueError(f"{text!r} cannot be an interface's name.")
    return text


def _known_output(name: str) -> str:
    if name not in (known := ["auto", *report_readers(), "none"]):
        raise ValueError(f"expected one of {', '.join(map(repr, known))}, not {name!r}.")
    return name


def _address(given: Any) -> tuple[str, int]:
    found = re.fullmatch(r"\[?([\w.:-]+?)\]?:([0-9]{1,5})", str(given), re.ASCII)
    if not found or not 0 < int(found[2]) < 2**16:
        raise ValueError(f'expected an address and a TCP port, as in "10.0.0.1:80", not {given!r}.')
    return found[1], int(found[2])


def _meter_name(name: str) -> str:
    columns_of(name)
    return name


def _bounds(given: Any) -> tuple[Bound, ...]:
    """Read one bound, such as "p99.9_us<=800", or a list of them."""
    return tuple(Bound.parse(str(text)) for text in (given if isinstance(given, list) else [given]))


Levels = list[Level]
Seconds = Annotated[float, Field(gt=0, le=_YEAR_S)]


class Workload(Table):
    name: Name
    command: Command
    output: Annotated[str, AfterValidator(_known_output)] = "auto"
    loads: Annotated[list[float], _levels("a load above 0", lambda load: load > 0)] = []
    duration_s: Seconds | None = None
    time_limit_s: Seconds = 300
    warmup_runs: int = Field(default=1, ge=0, le=100)
    before: Command = []
    after: Command = []
    # Started afresh for each trial.
    server: Command = []
    # Where the server listens. A trial waits until it does.
    server_address: Annotated[tuple[str, int] | None, PlainValidator(_address)] = None
    # Whether to keep only the time that the load generator's own totals cover.
    steady: bool = False


class DeclaredKnob(Table):
    """A file that is to be a knob, named in one of two ways."""

    path: str | None = None
    sysctl: str | None = None

    @property
    def pattern(self) -> str:
        if self.path is not None:
            return self.path
        # As sysctl(8) does: where dots divide the name, a slash stands for a dot within a part.
        name = self.sysctl or ""
        is_dotted = "." in name.partition("/")[0]
        return f"{SYSCTL_FOLDER}/{name.translate(str.maketrans('./', '/.')) if is_dotted else name}"

    @model_validator(mode="after")
    def _names_kernel_files(self) -> Self:
        if (self.path is None) == (self.sysctl is None):
            raise ValueError('give either path = "/sys/…" or sysctl = "net.…".')
        is_plain = not {"", ".", ".."} & set(self.pattern[1:].split("/"))
        if not (is_plain and re.fullmatch(r"/(sys|proc/sys|proc/irq)/[^\0\n]+", self.pattern)):
            raise ValueError(f"{self.pattern!r} is no file under /sys, /proc/sys or /proc/irq.")
        if "**" in self.pattern:
            raise ValueError("** would follow sysfs in circles. Use one * for each folder.")
        return self


class System(Table):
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
    idle_governor: Annotated[Levels, _levels("a governor's name", lambda _: False, "[a-z_]+")] = []
    turbo: Annotated[Levels, PlainValidator(_switch)] = []
    epp: Annotated[Levels, _whole(0, 255, "[a-z_]+", "a preference's name or ")] = []
    uncore_ghz: Annotated[Levels, _levels("GHz", lambda ghz: 0 < ghz < 100)] = []
    rx_frames: Annotated[Levels, _whole(1, 65535)] = []
    tx_delay_us: Annotated[Levels, _whole(0, 10**6)] = []
    busy_poll_us: Annotated[Levels, _whole(0, 10**6)] = []
    defer_hard_irqs: Annotated[Levels, _whole(1, 2**31 - 1)] = []
    irq_suspend_us: Annotated[Levels, _levels("0 µs or more", lambda us: us >= 0)] = []
    # Those that the file declares.
    knobs: dict[
        str, Annotated[Levels, _levels("a number or one line of text", math.isfinite, r"[^\0\n]+")]
    ] = {}
    # The workload's own knobs. They reach it as placeholders, and are part of the setting.
    options: dict[
        str, Annotated[Levels, _levels("a number or text", math.isfinite, r"[^\0]+")]
    ] = {}
    # In place of the workload's.
    server: Command = []
    nmap: NmapSpec | None = None
    carb: CarbSpec | None = None


class Tuning(Table):
    system: str | None = None
    objective: Objective | None = None
    cost: Name | None = None
    sla: Annotated[tuple[Bound, ...], PlainValidator(_bounds)] = ()
    loop: Loop | None = None
    sla_us: float | None = Field(default=None, gt=0, allow_inf_nan=True)
    trials: int = Field(default=DEFAULT_TRIALS, ge=1)
    every_s: Seconds | None = None
    load_shift_pct: float = Field(default=25, gt=0, allow_inf_nan=True)
    check_s: Seconds = 10

    @model_validator(mode="after")
    def _has_one_cost(self) -> Self:
        if self.objective and self.cost:
            raise ValueError("give an objective or a cost, not both: each says what to minimise.")
        return self


class Spec(Table):
    campaign: Name | None = None
    interface: Annotated[str, AfterValidator(_interface)]
    delay_method: Method = "auto"
    repeats: int = Field(default=3, ge=1, le=1000)
    seed: int = Field(default=0, ge=0, le=MOST_SEED)
    settle_s: float = Field(default=0.5, ge=0, le=_YEAR_S)
    baseline: bool = True
    workload: Workload
    knobs: dict[str, DeclaredKnob] = {}
    systems: dict[str, System]
    meters: dict[Annotated[str, AfterValidator(_meter_name)], MeterSpec] = {}
    tune: Tuning = Tuning()
