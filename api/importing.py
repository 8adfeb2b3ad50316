"""The options of an import, declared once for the command and the library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jouletrace.api.options import Question, option
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.loaders.importing.report import Report
    from jouletrace.loaders.store.store import Store


def _tsc_khz(text: str) -> float:
    if not 1e4 <= float(text) <= 1e8:
        raise ValueError("not a TSC rate in kHz; 2.9 GHz is 2900000")
    return float(text)


def _rapl_unit_j(text: str) -> float:
    if not 1e-10 <= float(text) <= 0.01:
        raise ValueError("not the joules in one tick of a counter; 2^-14 J is 0.00006103515625")
    return float(text)


def _packages(text: str) -> str:
    from jouletrace.models.trace.packages import parse_packages

    parse_packages(text)
    return text


def _names(text: str) -> str:
    from jouletrace.loaders.formats.logs.patterns import name_pattern

    name_pattern(text)
    return text


def _jobs(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError("expected a whole number, 1 or more")
    return int(text)


def _column_and_field(text: str) -> str:
    from jouletrace.loaders.formats.tables.headings import mapped_field

    column, _, field = map(str.strip, text.rpartition("="))
    if not column:
        raise ValueError("expected COLUMN=FIELD, such as lat99=p99_ms")
    mapped_field(field)
    return f"{column}={field}"


@dataclass(frozen=True, kw_only=True)
class ImportQuestion(Question):
    """Each option but `jobs` and `scheduler` is a field of `ImportOptions` too."""

    campaign: str | None = option("The campaign of every run. Else its column, else the folder.")
    workload: str | None = option("The workload of every run.")
    system: str | None = option("The system of every run.")
    knob: tuple[str, ...] = option(
        "A column that is part of the setting.", default=(), metavar="COLUMN"
    )
    map: tuple[str, ...] = option(
        "Read a column as a field, which may carry a unit: lat99=p99_ms.",
        _column_and_field,
        default=(),
        metavar="COLUMN=FIELD",
    )
    names: str | None = option(
        "Read the setting from the names of reports and logs: qps{load}_iter{repeat}.",
        _names,
        metavar="PATTERN",
    )
    dry_run: bool = option("Say how each column would be read, and store nothing.", default=False)
    replace: bool = option("Swap the runs stored from a changed file for its rows.", default=False)
    tsc_khz: float | None = option("The logs' TSC rate. Default: the study's 2899999.", _tsc_khz)
    rapl_unit_j: float | None = option(
        "Joules in a tick of the logs' energy counter. Default: 2^-16.", _rapl_unit_j
    )
    packages: str | None = option(
        "Each package's cores, as in 0-7,8-15. Default: as the logs' counters show.",
        _packages,
        metavar="CORES",
    )
    jobs: int = option("How many processes convert files.", _jobs, default=1)
    scheduler: str | None = option("Convert on the workers of this Dask scheduler.")


def import_into(
    store: "Store", paths: Sequence[str], question: ImportQuestion, progress: Progress = unreported
) -> "Report":
    from jouletrace.loaders.formats.options import ImportOptions
    from jouletrace.loaders.importing.importer import import_paths
    from jouletrace.loaders.locations import locate

    values = question.values()
    jobs, scheduler = values.pop("jobs"), values.pop("scheduler")
    if scheduler and jobs > 1:
        raise UserError("Give --jobs or --scheduler, not both: a cluster's workers set its pace.")
    options = ImportOptions(knobs=values.pop("knob"), maps=values.pop("map"), **values)
    return import_paths(store, [locate(path) for path in paths], options, jobs, progress, scheduler)
