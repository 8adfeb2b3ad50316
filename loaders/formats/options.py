"""What the user can say about files that the files do not say themselves."""

from dataclasses import dataclass

from jouletrace.loaders.formats.problems import printable
from jouletrace.loaders.locations import Location, normalised
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.runs import UNSPECIFIED


@dataclass(frozen=True)
class ImportOptions:
    campaign: str | None = None
    workload: str | None = None
    system: str | None = None
    tsc_khz: float | None = None
    knobs: tuple[str, ...] = ()
    # Each is COLUMN=FIELD.
    maps: tuple[str, ...] = ()
    dry_run: bool = False
    replace: bool = False
    # A pattern such as qps{load}_iter{repeat}, for the names of logs and reports.
    names: str | None = None
    rapl_unit_j: float | None = None
    # Each package's cores, such as 0-7,8-15.
    packages: str | None = None
    # The limits on reading. An import puts its store's here.
    settings: Settings = DEFAULTS

    @property
    def mapping(self) -> dict[str, str]:
        return {column: field for column, _, field in (m.rpartition("=") for m in self.maps)}

    @property
    def table_flags(self) -> list[str]:
        """The flags that change how a table's rows are read, apart from --knob."""
        flags = [f"--map {text}" for text in self.maps]
        return [*flags, f"--names {self.names}"] if self.names else flags

    @property
    def labels(self) -> dict[str, str]:
        """The run fields that were given, which overrule a file's own."""
        given = {"campaign": self.campaign, "workload": self.workload, "system": self.system}
        return {name: value for name, value in given.items() if value}


def folder_name(folder: Location) -> str:
    return printable(normalised(folder).name) or UNSPECIFIED
