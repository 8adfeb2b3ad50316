"""The table of units: how people write each one, and what it is in the units that runs use."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class Unit:
    symbol: str
    # The unit of runs that measures the same kind of thing, and how many of it this one is.
    base: str
    size: float = 1

    def converts_to(self, other: "Unit") -> bool:
        return self.base == other.base

    def convert(self, value: float, to: "Unit") -> float:
        """Convert a value, and round it so that 0.212 ms is exactly 212 µs."""
        if self.size == to.size:
            return value
        return float(f"{value * self.size / to.size:.15g}")


def _per_second(prefix: str) -> str:
    nouns = ("req", "reqs", "requests", "op", "ops", "queries", "records", "msg", "msgs", "tx")
    rates = [f"{noun}/{second}" for noun in nouns for second in ("s", "sec", "second")]
    return " ".join(prefix + word for word in ("rps", "qps", "tps", *rates))


# Each unit with its other spellings. Case does not count.
_SPELLINGS = {
    Unit("ns", "s", 1e-9): "nsec nsecs nanos nanoseconds",
    Unit("µs", "s", 1e-6): "usec usecs micros microsecond microseconds",
    Unit("ms", "s", 1e-3): "msec msecs millis millisecond milliseconds",
    Unit("s", "s"): "sec secs second seconds",
    Unit("min", "s", 60): "mins minutes",
    Unit("h", "s", 3600): "hr hrs hours",
    Unit("nJ", "J", 1e-9): "nanojoules",
    Unit("µJ", "J", 1e-6): "ujoules microjoules",
    Unit("mJ", "J", 1e-3): "millijoules",
    Unit("J", "J"): "joule joules",
    Unit("kJ", "J", 1e3): "kjoules kilojoules",
    Unit("mWh", "J", 3.6): "",
    Unit("Wh", "J", 3600): "watthours",
    Unit("kWh", "J", 3.6e6): "",
    Unit("µW", "W", 1e-6): "microwatts",
    Unit("mW", "W", 1e-3): "milliwatts",
    Unit("W", "W"): "watt watts",
    Unit("kW", "W", 1e3): "kilowatts",
    Unit("Hz", "GHz", 1e-9): "hertz",
    Unit("kHz", "GHz", 1e-6): "kilohertz",
    Unit("MHz", "GHz", 1e-3): "megahertz",
    Unit("GHz", "GHz"): "gigahertz",
    Unit("requests/s", "requests/s"): _per_second("") + " 1/s /s /sec /second",
    Unit("k requests/s", "requests/s", 1e3): _per_second("k") + " k/s kops",
    Unit("M requests/s", "requests/s", 1e6): _per_second("m") + " mops",
    Unit("B", "B"): "byte bytes",
    Unit("kB", "B", 1e3): "",
    Unit("MB", "B", 1e6): "",
    Unit("GB", "B", 1e9): "",
    Unit("KiB", "B", 2**10): "",
    Unit("MiB", "B", 2**20): "",
    Unit("GiB", "B", 2**30): "",
    Unit("Mibit/s", "Mibit/s"): "mibps",
    Unit("Mbit/s", "Mibit/s", 1e6 / 2**20): "mbps mbits/s mbits/sec",
    Unit("Gbit/s", "Mibit/s", 1e9 / 2**20): "gbps gbits/s gbits/sec",
}
UNITS = tuple(_SPELLINGS)
_MEGAJOULE = Unit("MJ", "J", 1e6)
_BRACKETED = re.compile(r"(.*?)[(\[{]([^()\[\]{}]*)[)\]}]([^()\[\]{}]*)")


def _simple(text: str) -> str:
    return re.sub(r"[\s_·]", "", re.sub("[µμ]", "u", text.lower()).replace(" per ", "/"))


_BY_SPELLING = {
    _simple(word): unit
    for unit, words in _SPELLINGS.items()
    for word in (unit.symbol, *words.split())
}


@lru_cache(maxsize=1024)
def unit_named(text: str) -> Unit | None:
    # Only here does case matter: no server draws megawatts, or runs for megaseconds.
    return _MEGAJOULE if text.strip() == "MJ" else _BY_SPELLING.get(_simple(text))


def words_of(name: str) -> list[str]:
    """Split a name such as rxBytes or "P99.9 latency" into words in lower case."""
    # A capital starts a word, except inside a unit such as kWh or MHz.
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[0-9])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[0-9]+\.[0-9]+[a-z]*|p[0-9]+\.[0-9]+|[^\W_]+", _simple_case(name))


def _simple_case(name: str) -> str:
    return re.sub("[µμ]", "u", name.lower())


def split_unit(heading: str) -> tuple[list[str], Unit | None]:
    """Split a heading such as "Energy (kJ)", p99_ms or "power in W" into its words and its unit.

    Words in brackets that are no unit stay among the words.
    """
    if (match := _BRACKETED.fullmatch(heading)) and (unit := unit_named(match[2])):
        return words_of(f"{match[1]} {match[3]}"), unit
    words = words_of(heading)
    for length in (3, 2, 1):
        ending, stem = words[-length:], words[:-length]
        unit = unit_named("/".join(ending).replace("/per/", "/").replace("per/", "/"))
        # In energy_min it is the least, and in joules_per_s or bytes/s the unit is another.
        is_ratio = stem[-1:] == ["per"] or (length == 1 and re.search(r"/\s*s(ec)?\W*$", heading))
        if unit and len(ending) == length and ending != ["min"] and not is_ratio:
            return stem[:-1] if stem[-1:] == ["in"] else stem, unit
    return words, None
