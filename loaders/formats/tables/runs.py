"""Read a table with a row per run: the study's summaries, a user's CSV, or our own export."""

from functools import partial

from jouletrace.loaders.formats import study
from jouletrace.loaders.formats.options import ImportOptions, folder_name
from jouletrace.loaders.formats.problems import FormatError, Problems, quoted, source_of
from jouletrace.loaders.formats.tables import delimited
from jouletrace.loaders.formats.tables.columns import (
    ENCODED_KNOBS,
    field_names,
    fold,
    header_score,
)
from jouletrace.loaders.formats.tables.rows import Row, RowReader
from jouletrace.loaders.formats.tables.study_conventions import (
    StudyTable,
    convert_raw_ticks,
    infer_loads,
)
from jouletrace.loaders.formats.text import read_text
from jouletrace.loaders.locations import Location
from jouletrace.loaders.settings import Settings
from jouletrace.models.knobs import MODE_OF
from jouletrace.models.quality import assess
from jouletrace.models.runs import MOST_GHZ, UNSPECIFIED, Run, digest

_HEAD_CHARS = 50_000
_NOT_IDENTITY = ("status", "notes", "source")


def is_summary(head: str) -> bool:
    return (
        delimited.find_header(delimited.split_lines(head[:_HEAD_CHARS]), header_score) is not None
    )


def read_summary(path: Location, options: ImportOptions, problems: Problems) -> list[Run]:
    warn = partial(problems.add, path)
    lines = delimited.split_lines(read_text(path, options.settings, on_cut=warn))
    header = _header(lines, options.settings)
    names = [fold(heading) for heading in header.names]
    fields = field_names(names, options.knobs, header.line)
    for knob in options.knobs:
        if fold(knob) not in names:
            warn(header.line, f"has no column {quoted(knob)} for --knob")
    table = StudyTable(path, dict(zip(names, fields, strict=True)))
    is_study = _is_study(fields, header.line)
    workload = options.workload or (
        table.workload() if is_study and "workload" not in fields else UNSPECIFIED
    )
    defaults = {"campaign": folder_name(path.parent), "workload": workload}
    rows = list(delimited.rows(lines, header, warn, may_lack_last=table.has_optional_target))
    if not rows:
        raise FormatError("has a header but no runs", header.line)
    if is_study and "core" in names and len({c[names.index("core")] for _, c in rows}) > 1:
        raise FormatError("has a row per core, not per run; import the logs behind it", header.line)
    reader, labels = RowReader(fields, rows), options.labels
    read: list[tuple[Row, Run]] = []
    for line, cells in rows:
        try:
            run = defaults | reader.read(cells) | labels
            _complete(run, table, is_study, options.tsc_khz)
        except FormatError as error:
            warn(line, str(error))
        else:
            read.append(((line, cells), run))
    reader.settle_own_columns(read, warn)
    if is_study:
        infer_loads([run for _, run in read if "load" not in run])
    file = source_of(path)
    return [assess(run) | {"source": f"{file}:{line}"} for (line, _), run in read]


def _header(lines: list[str], settings: Settings) -> delimited.Header:
    length, columns = settings.limit("max_line_kb"), settings.limit("max_columns")
    for number, line in enumerate(lines, 1):
        if len(line) > length.most << 10:
            raise FormatError(length.refusal(f"has a line of {len(line) >> 10:,} kB"), number)
    header = delimited.find_header(lines, header_score)
    if header is None:
        raise FormatError("has no header with run fields")
    if (width := sum(map(bool, header.names))) > columns.most:
        raise FormatError(columns.refusal(f"has {width:,} columns"), header.line)
    return header


def _is_study(fields: list[str], line: int) -> bool:
    """Whether the knobs come in the study's encoding, where 1 and 0xffff are sentinels."""
    unclear = [
        name
        for name, field in zip(ENCODED_KNOBS, MODE_OF, strict=True)
        if name in fields and field not in fields
    ]
    if len(unclear) == 1:
        raise FormatError(
            f"the unit of column {unclear[0]} is unclear; name the columns itr_us and dvfs_ghz, "
            "or give both itr and dvfs as the study does",
            line,
        )
    return bool(unclear)


def _complete(run: Run, table: StudyTable, is_study: bool, tsc_khz: float | None) -> None:
    if is_study:
        table.decode_setting(run)
    run.setdefault("system", UNSPECIFIED)
    _settle_modes(run)
    run.setdefault("origin", "imported")
    # Hashed before any interpretation, so that a corrected clock or reading keeps the id.
    run.setdefault("run_id", digest({k: v for k, v in run.items() if k not in _NOT_IDENTITY}))
    run["has_trace"] = False
    if tsc_khz or is_study:
        run["tsc_khz"] = tsc_khz or run.get("tsc_khz") or study.TSC_KHZ
    convert_raw_ticks(run, table, run.get("tsc_khz") or study.TSC_KHZ)
    if is_study:
        table.interpret(run)


def _settle_modes(run: Run) -> None:
    """A knob has a value exactly when its mode is fixed."""
    for knob, mode in MODE_OF.items():
        if run.get(knob) is None:
            if run.get(mode) == "fixed":
                raise FormatError(f"{mode} is fixed but {knob} is empty")
        elif run.setdefault(mode, "fixed") != "fixed":
            run[knob] = None
        elif run[knob] < 0 or (knob == "dvfs_ghz" and not 0 < run[knob] < MOST_GHZ):
            raise FormatError(f"{knob} is {run[knob]:g}, which is not possible in that unit")
