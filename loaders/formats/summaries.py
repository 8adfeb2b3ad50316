"""Read a table with a row per run: the study's summaries, a user's CSV, or our own export."""

from pathlib import Path

from loaders.formats import delimited, study
from loaders.formats.cells import NumberReader, restore
from loaders.formats.options import ImportOptions, folder_name
from loaders.formats.problems import FormatError, Problems, quoted, source_of
from loaders.formats.study_summaries import StudyTable, convert_raw_ticks, infer_loads
from loaders.formats.summary_columns import ENCODED_KNOBS, field_names, fold, header_score
from loaders.formats.text import read_text
from models.filters import MODE_OF
from models.metrics import CATALOGUE, MEASURED
from models.quality import assess
from models.runs import CHOICES, TEXT_FIELDS, UNSPECIFIED, Run, digest

_NUMERIC = {*CATALOGUE, "repeat", "itr"}
_NOT_IDENTITY = ("status", "notes", "source")


def is_summary(head: str) -> bool:
    return delimited.find_header(delimited.split_lines(head), header_score) is not None


def read_summary(path: Path, options: ImportOptions, problems: Problems) -> list[Run]:
    lines = delimited.split_lines(read_text(path))
    header = delimited.find_header(lines, header_score)
    if header is None:
        raise FormatError("has no header with run fields")
    names = [fold(heading) for heading in header.names]
    fields = field_names(names, options.knobs, header.line)
    for knob in options.knobs:
        if fold(knob) not in names:
            problems.add(path, header.line, f"has no column {quoted(knob)} for --knob")
    table = StudyTable(path, frozenset(names))
    is_study = _is_study(fields, header.line)
    workload = options.workload or (
        table.workload() if is_study and "workload" not in fields else UNSPECIFIED
    )
    defaults = {"campaign": folder_name(path.parent), "workload": workload}
    given = {name: getattr(options, name) for name in ("campaign", "workload", "system")}
    overrides = {name: value for name, value in given.items() if value}
    rows = list(delimited.rows(lines, header, lambda n, cause: problems.add(path, n, cause)))
    numeric = [index for index, field in enumerate(fields) if field not in TEXT_FIELDS]
    numbers = NumberReader(cells[index] for _, cells in rows for index in numeric)
    runs = []
    for line, cells in rows:
        try:
            run = defaults | _parse_cells(fields, cells, numbers) | overrides
            _complete(run, table, is_study, options.tsc_khz)
        except FormatError as error:
            problems.add(path, line, str(error))
        else:
            runs.append(run | {"source": source_of(path, line)})
    if is_study and "load" not in fields:
        infer_loads(runs)
    if not rows:
        problems.add(path, header.line, "has a header but no runs")
    return [assess(run) for run in runs]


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


def _parse_cells(fields: list[str], cells: list[str], numbers: NumberReader) -> Run:
    run: Run = {}
    for field, cell in zip(fields, cells, strict=True):
        if not field or not cell:
            continue
        if field in CHOICES:
            if cell.lower() not in CHOICES[field]:
                raise FormatError(f"{field} is {quoted(cell)}, not {' or '.join(CHOICES[field])}")
            run[field] = cell.lower()
        elif field in TEXT_FIELDS or field == "dvfs":
            run[field] = restore(cell)
        elif field in MODE_OF and cell.lower() in CHOICES[MODE_OF[field]]:
            run[MODE_OF[field]] = cell.lower()
        else:
            try:
                if (value := numbers.read(field, cell)) is not None:
                    run[field] = value
            except FormatError:
                if field in _NUMERIC:
                    raise
                run[field] = restore(cell)
    if not any(metric.name in run for metric in MEASURED) and run.get("status") != "failed":
        raise FormatError("has no measurement")
    return run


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
    convert_raw_ticks(run, table.names, run.get("tsc_khz") or study.TSC_KHZ)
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
        elif run[knob] < 0 or (knob == "dvfs_ghz" and not 0 < run[knob] < 20):
            raise FormatError(f"{knob} is {run[knob]:g}, which is not possible in that unit")
