"""The study's constants and sentinels, shared by its summaries and its logs."""

import re
from functools import lru_cache

from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.locations import Location, normalised
from jouletrace.models.runs import Run

TSC_KHZ = 2_899_999
UNCAPPED_W = 135
_ADAPTIVE_ITR = 1
_GOVERNOR_DVFS = 0xFFFF


@lru_cache(maxsize=256)
def mentions_polling(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])(?<!no[_-])(busy)?poll(ing)?(?![a-z])", name.lower()))


def memcached_variant(path: Location) -> str:
    """The two memcached workloads write alike, so only a name can tell them apart."""
    absolute = normalised(path)
    for name in (absolute.name, *(parent.name for parent in absolute.parents[:3])):
        if "silo" in name.lower():
            return "memcached-silo"
        if re.search(r"mcd|memcache", name.lower()):
            return "memcached"
    raise FormatError(
        "this could be memcached or memcached-silo, and neither its name nor its folder says "
        "which; import it with --workload"
    )


@lru_cache(maxsize=256)
def parse_dvfs(text: str) -> float | None:
    """GHz from the value written to MSR 0x199; None where the governor decides."""
    lowered = text.lower()
    if re.fullmatch(r"0x[0-9a-f]{3,4}|(?=\d*[a-f])[0-9a-f]{3,4}", lowered):
        value = int(lowered, 16)
    elif re.fullmatch(r"[0-9]{3,5}([.,]0*)?", lowered):
        value = int(re.split("[.,]", lowered)[0])
        # 1900 could be 0x1900 without its prefix, or megahertz.
        value = value if value % 256 == 0 or value == _GOVERNOR_DVFS else 0
    elif re.fullmatch(r"[0-9]([.,][0-9]+)?", lowered) and lowered.strip("0.,"):
        return float(lowered.replace(",", "."))
    else:
        value = 0
    if value == _GOVERNOR_DVFS:
        return None
    if not 1 <= value >> 8 <= 100:
        raise FormatError(
            f"dvfs is {quoted(text)}, which is not an MSR 0x199 value such as 0x1d00 or 7424"
        )
    return (value >> 8) / 10


def setting_of(system: str, itr: float, dvfs_ghz: float | None) -> Run:
    """The system's full name and its knobs, with the sentinels spelled out."""
    if system.lower() in ("linux", "ebbrt"):
        system = system.lower()
        is_default = system == "linux" and itr == _ADAPTIVE_ITR and dvfs_ghz is None
        system += "_default" if is_default else "_tuned"
    elif re.fullmatch(r"(linux|ebbrt)_(default|tuned|poll)", system.lower()):
        system = system.lower()
    # In polling rows the delay is a filler.
    mode = "poll" if mentions_polling(system) else "adaptive" if itr == _ADAPTIVE_ITR else "fixed"
    return {
        "system": system,
        "itr_mode": mode,
        "itr_us": itr if mode == "fixed" else None,
        "dvfs_mode": "governor" if dvfs_ghz is None else "fixed",
        "dvfs_ghz": dvfs_ghz,
    }
