"""A list of settings to predict: a table with the columns itr_us, dvfs_ghz and perhaps load."""

from pathlib import Path

import numpy as np
import pandas as pd

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.tables.cells import NumberReader, request_rate
from jouletrace.loaders.formats.tables.files import read_tables
from jouletrace.loaders.formats.tables.headings import fold
from jouletrace.loaders.progress import Say
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.errors import UserError
from jouletrace.models.fit.sweeps import SWEEP_FIELDS
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.labels import listed
from jouletrace.models.runs import MOST_GHZ

COLUMNS = ("itr_us", "dvfs_ghz")


def read_settings(
    path: Path, warn: Say, limits: Settings = DEFAULTS, with_load: bool = False
) -> pd.DataFrame:
    """In the file's order. The delay is NaN where it is blank or has no column, as for polling."""
    columns = [*COLUMNS, "load"] if with_load else [*COLUMNS]

    def reject(line: int | None, reason: object) -> None:
        raise UserError(f"{path}:{line}: {reason}.")

    def score(headings: list[str]) -> int:
        return sum(fold(heading) in columns for heading in headings)

    try:
        tables = read_tables(
            path, score, limits, reject, lambda _, cause: warn(f"{path}: {cause}.")
        )
    except FormatError as error:
        raise UserError(f"{path}: {error}.") from error
    names = list(map(fold, tables[0].header.names)) if tables else []
    if not set(columns[1:]) <= set(names):
        raise UserError(f"{path}: expected a header with the columns {listed(columns)}.")
    table, header = tables[0], tables[0].header
    for other in tables[1:]:
        reject(other.header.line, "starts a second table; give one")
    for fault in table.faults():
        reject(*fault)
    for name in columns:
        if names.count(name) > 1:
            reject(header.line, f"two columns both give {name}; remove or rename one")
    held = [name for name in names if name in SWEEP_FIELDS or name.startswith(KNOB_PREFIX)]
    if unused := [name for name in held if name not in columns]:
        warn(
            f"{path}:{header.line}: {', '.join(unused)} not read. Every row is predicted for each "
            "sweep that the filters choose."
        )
    rows = [
        (line, [dict(zip(names, cells, strict=True)).get(name, "") for name in columns])
        for line, cells in table.rows
    ]
    if not rows:
        raise UserError(f"{path}: no setting follows the header.")
    reader, settings = NumberReader(cell for _, cells in rows for cell in cells), []
    for line, cells in rows:
        try:
            setting = _setting(*map(reader.read, COLUMNS, cells))
            settings.append([*setting, *(_load(cell, reader) for cell in cells[len(COLUMNS) :])])
        except FormatError as error:
            reject(line, error)
    return pd.DataFrame(settings, columns=columns)


def _setting(itr_us: float | None, dvfs_ghz: float | None) -> tuple[float, float]:
    if itr_us is not None and itr_us < 0:
        raise FormatError("itr_us must not be negative")
    if dvfs_ghz is None:
        raise FormatError("dvfs_ghz is empty")
    if not 0 < dvfs_ghz <= MOST_GHZ:
        raise FormatError(f"dvfs_ghz must be in GHz, above 0 and at most {MOST_GHZ}")
    return np.nan if itr_us is None else itr_us, dvfs_ghz


def _load(cell: str, reader: NumberReader) -> float:
    if not (load := request_rate("load", cell, reader)) > 0:
        raise FormatError("load must be above 0")
    return load
