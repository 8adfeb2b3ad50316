"""What the name of a raw log, window or result file says about its run."""

import re
from dataclasses import dataclass
from typing import Literal

from jouletrace.loaders.formats import study
from jouletrace.loaders.formats.logs.patterns import name_pattern
from jouletrace.loaders.formats.options import ImportOptions, folder_name
from jouletrace.loaders.locations import Location, normalised
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.runs import UNSPECIFIED, Run, digest

# The numbers before the hex token end with the delay; those after it begin with the power cap.
_NAME = re.compile(
    r"(?P<prefix>.*?)\.(?P<leading>[0-9]+(?:_[0-9]+){1,4})_(?P<dvfs>0x[0-9a-f]{3,4})_(?P<cap>[0-9]+)"
    r"(?:_(?P<rate>[0-9]+k?)(?=[_.]|$))?(?:_(?P<tags>[^.]+))?(?:\.(?:csv|txt|log))?(?:\.(?:gz|xz|zst|bz2))?",
    re.DOTALL,
)
_LINUX_PREFIXES = ("linux", "dmesg_devicelog", "np.", "node_", "mcd")


@dataclass(frozen=True)
class LogName:
    # Campaign, workload, system, setting and repeat: equal for all files of one run.
    fields: Run
    core: int | None
    # The folder that its run belongs to.
    home: Location
    # What gave the setting. With "nothing", it is unknown.
    read_by: Literal["study", "pattern", "nothing"]

    def key(self, **changed: object) -> tuple[Location, str]:
        return self.home, digest(self.fields | changed)


def is_part_folder(folder: Location) -> bool:
    """Tell whether a folder holds only one kind of a run's files, as in the study's archive.

    Such folders have names like linux_mcd_out_0_0x1100_135_200k, and their parent is the campaign.
    """
    return bool(re.search(r"_(out|rdtsc|dmesg)_.*0x[0-9a-f]+", folder.name.lower()))


def home_of(path: Location) -> Location:
    """Give the folder that a run of the study belongs to."""
    folder = normalised(path).parent
    return folder.parent if is_part_folder(folder) else folder


def parse_name(path: Location, options: ImportOptions) -> LogName | None:
    """Read a name by the user's pattern, or else as one of the study's."""
    return _by_pattern(path, options) or _as_the_study(path, options)


def _by_pattern(path: Location, options: ImportOptions) -> LogName | None:
    if not options.names or (fields := name_pattern(options.names).read(path)) is None:
        return None
    home = normalised(path).parents[: name_pattern(options.names).depth + 1][-1]
    core = fields.pop("core", None)
    return LogName(_labels(home) | fields | options.labels, core, home, "pattern")


def _labels(home: Location) -> Run:
    return {"campaign": folder_name(home), "workload": UNSPECIFIED, "system": UNSPECIFIED}


def _as_the_study(path: Location, options: ImportOptions) -> LogName | None:
    match = _NAME.fullmatch(path.name.lower())
    if not match:
        return None
    repeat, *middle, itr = map(int, match["leading"].split("_"))
    core = middle.pop(0) if len(middle) % 2 else None
    rate = int(match["rate"].replace("k", "000")) if match["rate"] else None
    prefix = match["prefix"]
    system = options.system or _system(prefix, home_of(path))
    return LogName(
        {
            "campaign": options.campaign or folder_name(home_of(path)),
            "workload": options.workload or _workload(prefix, path, bool(middle), rate),
            "load": middle[0] if middle else rate,
            "requests": middle[1] if middle else None,
            **study.setting_of(system, itr, study.parse_dvfs(match["dvfs"])),
            "power_cap_w": int(match["cap"]),
            "repeat": repeat,
            **({KNOB_PREFIX + "tag": match["tags"]} if match["tags"] else {}),
        },
        core,
        home_of(path),
        "study",
    )


def unnamed(path: Location, options: ImportOptions) -> LogName:
    home = normalised(path).parent
    return LogName(_labels(home) | options.labels, None, home, "nothing")


def _system(prefix: str, home: Location) -> str:
    if prefix.startswith("ebbrt"):
        polls = study.mentions_polling(prefix) or study.mentions_polling(folder_name(home))
        return "ebbrt_poll" if polls else "ebbrt"
    return "linux" if prefix.startswith(_LINUX_PREFIXES) else UNSPECIFIED


def _workload(prefix: str, path: Location, has_message_size: bool, rate: int | None) -> str:
    if has_message_size:
        return "netpipe"
    if "mcd" in prefix:
        return "memcached-silo" if "silo" in prefix else "memcached"
    if prefix.startswith("ebbrt") and rate is not None:
        return study.memcached_variant(path)
    return "nodejs" if "node" in prefix or prefix.startswith("ebbrt") else UNSPECIFIED
