"""The table of knobs. Filters, flags, controls, labels and the store's columns follow from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

# A user's column whose name starts with this is a knob too.
KNOB_PREFIX = "knob_"
# The mode of a knob that was set to a number.
FIXED = "fixed"
# Linux's frequency governors. Under the last, a program sets the frequency.
GOVERNORS = ("ondemand", "conservative", "schedutil", "performance", "powersave", "userspace")


@dataclass(frozen=True)
class Knob:
    # Its column, its URL parameter and, with hyphens, its flag.
    name: str
    label: str
    unit: str = ""
    meaning: str = ""
    # What the field calls it, where that is shorter than the label.
    abbreviation: str = ""
    # A value in a sentence, with {} for the number. By default, the knob's name comes first.
    phrase: str = ""
    # On a log scale, results change with the ratio of two values and not their difference.
    scale: Literal["linear", "log"] = "linear"
    # Whether it only holds the machine back, so that the fit takes its highest value by default.
    is_limit: bool = False
    # For a knob that need not be a number: the column that says how it was set, and its values
    # other than FIXED, each with its words.
    mode_column: str | None = None
    modes: Mapping[str, str] = field(default_factory=dict, hash=False)
    # For a knob that sets a pace: which of its values are the fast ones.
    faster: Literal["lower", "higher"] | None = None
    # For importing: other people's headings and their words for modes, and the values that a
    # real machine could have.
    spellings: tuple[str, ...] = ()
    mode_spellings: Mapping[str, str] = field(default_factory=dict, hash=False)
    plausible: tuple[float, float] | None = None

    @property
    def short_label(self) -> str:
        return self.abbreviation or self.label

    @property
    def heading(self) -> str:
        return f"{self.short_label} ({self.unit})" if self.unit else self.short_label

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.mode_column, self.name) if self.mode_column else (self.name,)

    def words(self, value: str) -> str:
        if self.phrase:
            return self.phrase.format(value)
        return f"{self.short_label} {value} {self.unit}".rstrip()


KNOBS = (
    Knob(
        "itr_us",
        "Interrupt delay",
        "µs",
        "Null unless itr_mode is fixed",
        abbreviation="ITR",
        scale="log",
        mode_column="itr_mode",
        modes={"adaptive": "adaptive ITR", "poll": "polling"},
        faster="lower",
        spellings=("itr delay", "rx usecs", "coalescing delay", "interrupt coalescing"),
        mode_spellings={"dynamic": "adaptive", "polling": "poll"},
        plausible=(0, 1e6),
    ),
    Knob(
        "dvfs_ghz",
        "CPU frequency",
        "GHz",
        "Null unless dvfs_mode is fixed",
        abbreviation="DVFS",
        phrase="{} GHz",
        mode_column="dvfs_mode",
        modes={"governor": "governor"},
        faster="higher",
        spellings=("frequency", "core frequency", "clock", "cpu clock", "cpufreq", "GHz", "MHz"),
        mode_spellings=dict.fromkeys(GOVERNORS[:-1], "governor"),
        plausible=(0.1, 10),
    ),
    Knob(
        "power_cap_w",
        "Power cap",
        "W",
        "RAPL package limit",
        phrase="{} W cap",
        is_limit=True,
        spellings=("power limit", "rapl limit", "rapl cap", "package power limit"),
        plausible=(1, 1e4),
    ),
)

# A run has these only if they were swept. Under the prefix they are handled as a user's own knobs
# are, so they take no room on a page until some run has them. The key in a sweep file is the rest.
SWEPT_KNOBS = (
    Knob("knob_sleep_limit_us", "Sleep limit", "µs", phrase="sleep limit {} µs"),
    Knob("knob_idle_governor", "Idle governor", phrase="{} idle governor"),
    Knob("knob_turbo", "Turbo", phrase="turbo {}"),
    Knob("knob_epp", "Energy preference", abbreviation="EPP"),
    Knob("knob_uncore_ghz", "Uncore frequency", "GHz", phrase="uncore {} GHz"),
    Knob("knob_rx_frames", "Frames per interrupt", phrase="rx-frames {}"),
    Knob("knob_tx_delay_us", "Transmit delay", "µs", phrase="transmit delay {} µs"),
    Knob("knob_busy_poll_us", "Busy polling", "µs", phrase="busy polling {} µs"),
    Knob("knob_defer_hard_irqs", "IRQ deferrals", phrase="{} IRQ deferrals"),
    Knob("knob_irq_suspend_us", "IRQ suspension", "µs"),
)

_BY_NAME = {entry.name: entry for entry in (*KNOBS, *SWEPT_KNOBS)}
KNOB_NAMES = tuple(entry.name for entry in KNOBS)
KNOB_FIELDS = tuple(column for entry in KNOBS for column in entry.columns)
MODE_OF = {entry.name: entry.mode_column for entry in KNOBS if entry.mode_column}


def is_knob(name: str) -> bool:
    return name in _BY_NAME or name.startswith(KNOB_PREFIX)


def knob(name: str) -> Knob:
    """Return the table's entry, or make one for a user's own knob."""
    return _BY_NAME.get(name) or Knob(name, name.removeprefix(KNOB_PREFIX))


def own_knobs(columns: Iterable[str]) -> list[str]:
    return sorted(name for name in columns if name.startswith(KNOB_PREFIX))


def knobs_among(columns: Iterable[str]) -> list[str]:
    """List the table's knobs, then the user's own among these columns."""
    return [*KNOB_NAMES, *own_knobs(columns)]


def with_modes(names: Iterable[str]) -> list[str]:
    """Add the knobs' mode columns, since a null knob means nothing without its mode."""
    names = list(names)
    return list(dict.fromkeys([*names, *(MODE_OF[name] for name in names if name in MODE_OF)]))
