"""A list of settings to predict: a table with the columns itr_us and dvfs_ghz."""

from pathlib import Path

import numpy as np
import pandas as pd

from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.tables import delimited
from jouletrace.loaders.formats.tables.cells import NumberReader
from jouletrace.loaders.formats.tables.columns import fold
from jouletrace.loaders.formats.text import read_text
from jouletrace.loaders.progress import Say
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import KNOB_PREFIX
from jouletrace.models.runs import MOST_GHZ
from jouletrace.models.sweeps import SWEEP_FIELDS

COLUMNS = ("itr_us", "dvfs_ghz")


def read_settings(path: Path, warn: Say, limits: Settings = DEFAULTS) -> pd.DataFrame:
    """In the file's order. The delay is NaN where it is blank or has no column, as for polling."""

    def reject(line: int, reason: object) -> None:
        raise UserError(f"{path}:{line}: {reason}.")

    try:
        lines = delimited.split_lines(read_text(path, limits))
    except FormatError as error:
        raise UserError(f"{path}: {error}.") from error
    header = delimited.find_header(lines, lambda names: sum(fold(n) in COLUMNS for n in names))
    names = list(map(fold, header.names)) if header else []
    if not header or "dvfs_ghz" not in names:
        raise UserError(f"{path}: expected a header with the columns {' and '.join(COLUMNS)}.")
    for name in COLUMNS:
        if names.count(name) > 1:
            reject(header.line, f"two columns both give {name}; remove or rename one")
    if unused := [n for n in names if n in SWEEP_FIELDS or n.startswith(KNOB_PREFIX)]:
        warn(
            f"{path}:{header.line}: {', '.join(unused)} not read. Every row is predicted for each "
            "sweep that the filters choose."
        )
    rows = [
        (line, [dict(zip(names, cells, strict=True)).get(name, "") for name in COLUMNS])
        for line, cells in delimited.rows(lines, header, reject)
    ]
    if not rows:
        raise UserError(f"{path}: no setting follows the header.")
    reader, settings = NumberReader(cell for _, cells in rows for cell in cells), []
    for line, cells in rows:
        try:
            settings.append(_setting(*map(reader.read, COLUMNS, cells)))
        except FormatError as error:
            reject(line, error)
    return pd.DataFrame(settings, columns=COLUMNS)


def _setting(itr_us: float | None, dvfs_ghz: float | None) -> tuple[float, float]:
    if itr_us is not None and itr_us < 0:
        raise FormatError("itr_us must not be negative")
    if dvfs_ghz is None:
        raise FormatError("dvfs_ghz is empty")
    if not 0 < dvfs_ghz <= MOST_GHZ:
        raise FormatError(f"dvfs_ghz must be in GHz, above 0 and at most {MOST_GHZ}")
    return np.nan if itr_us is None else itr_us, dvfs_ghz
