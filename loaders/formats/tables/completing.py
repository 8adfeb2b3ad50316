"""Make whole runs of what a table's rows say: settle their settings, name them, and judge them."""

import json
import re
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jouletrace.loaders.formats import study
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError, source_of
from jouletrace.loaders.formats.tables.rows import Readings
from jouletrace.loaders.formats.tables.study_conventions import (
    ENCODED_KNOBS,
    StudyTable,
    convert_raw_ticks,
    infer_loads,
)
from jouletrace.loaders.locations import Location
from jouletrace.loaders.store.segments import (
    SCHEMA,
    columns_to_table,
    join_tables,
    runs_to_table,
    select_runs,
)
from jouletrace.models.arrays import Array, Columns
from jouletrace.models.knobs import FIXED, GOVERNORS, KNOB_FIELDS, KNOB_PREFIX, MODE_OF
from jouletrace.models.quality import add_note, assess, worth_assessing
from jouletrace.models.run_columns import (
    coded,
    filled_from,
    is_given,
    per_distinct,
    repeated,
    to_runs,
)
from jouletrace.models.runs import DIGEST_DIGITS, MOST_GHZ, UNSPECIFIED, Run

_NOT_IDENTITY = ("status", "notes", "source", "sheet")
# The study's settings are decoded with these too.
_STUDY_SETTING = (*ENCODED_KNOBS, "workload", "type", "repeat")


@dataclass(frozen=True)
class RunMaker:
    """Completes the runs of one table."""

    path: Location
    # For the fields that a row leaves empty.
    defaults: Run
    conventions: StudyTable
    is_study: bool
    options: ImportOptions

    def runs(self, lines: Array, readings: Readings) -> pa.Table:
        """Give the runs of the rows at these lines, and add further faults to `readings`."""
        values = self._named_runs(lines, readings)
        # Most runs are done by now. The others are taken one by one.
        is_single = worth_assessing(values) | self.is_study | self.conventions.may_hold_ticks
        is_single[list(readings.slips)] = True
        is_sound = np.ones(len(lines), dtype=bool)
        is_sound[list(readings.faults)] = False
        positions, singles = np.flatnonzero(is_single & is_sound), {}
        for at, run in zip(positions.tolist(), to_runs(values, positions), strict=True):
            try:
                self._interpret(run)
            except FormatError as error:
                readings.faults[at] = str(error)
                continue
            for slip in readings.slips.get(at, ()):
                add_note(run, slip)
            singles[at] = run
        if self.is_study:
            infer_loads([run for run in singles.values() if "load" not in run])
        done = np.flatnonzero(is_sound & ~is_single)
        parts = [_as_table(values, done), runs_to_table(list(map(assess, singles.values())))]
        kept = np.append(done, np.array(list(singles), dtype=int))
        runs = select_runs(join_tables(parts), np.argsort(kept))
        numbers = pa.array(lines[np.sort(kept)]).cast(pa.string())
        sources = pc.binary_join_element_wise(source_of(self.path), numbers, ":")
        return runs.set_column(runs.column_names.index("source"), "source", sources)

    def _named_runs(self, lines: Array, readings: Readings) -> Columns:
        count, options = len(lines), self.options
        values = filled_from(readings.values, repeated(self.defaults, count))
        values |= repeated(options.labels, count)
        used = {*KNOB_FIELDS, "system", *(_STUDY_SETTING if self.is_study else ())}
        setting = {n: v for n, v in values.items() if n in used or n.startswith(KNOB_PREFIX)}
        settled = readings.each_distinct(setting, count, self._settled)
        values = {n: v for n, v in values.items() if n in settled or n not in setting} | settled
        values = filled_from(values, repeated({"origin": "imported"}, count))
        # Hashed before any interpretation, so that a corrected clock keeps the id.
        identity = {name: own for name, own in values.items() if name not in _NOT_IDENTITY}
        values = filled_from(
            values, {"run_id": digests(identity)} | repeated({"status": "ok"}, count)
        )
        values |= repeated({"has_trace": False}, count)
        if options.tsc_khz:
            values |= repeated({"tsc_khz": options.tsc_khz}, count)
        return values | per_distinct(readings.as_written, count, self._reading)

    def _settled(self, setting: Run) -> Run:
        _note_governor(setting)
        if self.is_study:
            self.conventions.decode_setting(setting)
        setting.setdefault("system", UNSPECIFIED)
        _settle_modes(setting)
        return setting

    def _reading(self, as_written: Run) -> Run:
        """Keep what it takes to know the row again, where it was not simply read as it stands."""
        flags = self.options.table_flags
        reading = json.dumps({"flags": flags, "as_written": as_written})
        return {"reading": reading} if flags or as_written else {}

    def _interpret(self, run: Run) -> None:
        tsc_khz = run.get("tsc_khz") or study.TSC_KHZ
        convert_raw_ticks(run, self.conventions, tsc_khz, self.options.rapl_unit_j)
        if self.is_study:
            run["tsc_khz"] = tsc_khz
            self.conventions.interpret(run)


def _as_table(values: Columns, positions: Array) -> pa.Table:
    """Most columns of text hold one word throughout, which is converted once."""
    alike = {name: column[:1] for name, column in values.items() if column.strides == (0,)}
    own = {name: column[positions] for name, column in values.items() if name not in alike}
    runs, one = columns_to_table(own, len(positions)), columns_to_table(alike, 1)
    columns = dict(zip(runs.column_names, runs.columns, strict=True))
    columns |= {name: pa.repeat(one[name][0], len(positions)) for name in alike}
    # A user's columns keep their order.
    return pa.table(columns).select(list(dict.fromkeys([*SCHEMA.names, *values])))


def digests(runs: Columns) -> Array:
    """Give each run's `digest`. Each distinct value is written out once, and Arrow joins them."""
    members = []
    for name in sorted(runs):
        codes, distinct = coded(runs[name])
        texts = pc.binary_join_element_wise(json.dumps(name), _as_json(distinct), ": ")
        members.append(pc.if_else(is_given(distinct), texts, None).take(codes))
    joined = pc.binary_join_element_wise(*members, ", ", null_handling="skip")
    documents = pc.binary_join_element_wise("{", joined, "}", "").cast(pa.binary()).to_numpy(False)
    return np.array([sha256(text).hexdigest()[:DIGEST_DIGITS] for text in documents], dtype=object)


def _as_json(values: Array) -> pa.Array:
    if values.dtype.kind != "f":
        plain = (value if isinstance(value, str | None) else float(value) for value in values)
        return pa.array(map(json.dumps, plain), pa.string())
    texts = pa.array(values).cast(pa.string())
    # Arrow writes these as Python does. Up to 15 digits, the shortest text is unique.
    is_usual = (values >= 0.001) & (values < 1e9) & (np.asarray(pc.binary_length(texts)) <= 15)
    texts = pc.if_else(
        values == np.floor(values), pc.binary_join_element_wise(texts, ".0", ""), texts
    )
    others = pa.array(map(repr, values[~is_usual].tolist()), pa.string())
    return pc.replace_with_mask(texts, ~is_usual, others)


def _note_governor(run: Run) -> None:
    """Some labs write a frequency of 1 for "none was set", and name the governor beside it."""
    if "dvfs" not in run and run.get("dvfs_ghz") != 1:
        return
    written = str(run.get("dvfs") or run.get("dvfs_ghz")).lower()
    if written.startswith("0x"):
        return
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?e\+[0-9]+", written) and "dvfs" in run:
        run["dvfs"] = written = f"{float(written):g}"
    if written in (*GOVERNORS, "governor"):
        run["dvfs_mode"] = "governor"
        if written in GOVERNORS:
            run.setdefault(f"{KNOB_PREFIX}governor", written)
    elif re.fullmatch(r"1([.,]0*)?", written):
        knobs = {str(value).lower() for name, value in run.items() if name.startswith(KNOB_PREFIX)}
        governors = knobs.intersection(GOVERNORS)
        is_adaptive = run.get("itr") == 1
        if governors - {"userspace"} or (is_adaptive and not governors):
            run["dvfs_mode"] = "governor"
            if run.get("itr_us") == 1:
                run["itr_mode"] = "adaptive"


def _settle_modes(run: Run) -> None:
    """Give a knob a value exactly when its mode is fixed."""
    for knob, mode in MODE_OF.items():
        if run.get(knob) is None:
            if run.get(mode) == FIXED:
                raise FormatError(f"{mode} is fixed but {knob} is empty")
        elif run.setdefault(mode, FIXED) != FIXED:
            run[knob] = None
        elif run[knob] < 0 or (knob == "dvfs_ghz" and not 0 < run[knob] < MOST_GHZ):
            raise FormatError(
                f"{knob} is {run[knob]:g}, which is not possible in that unit; if the column is in "
                "another, give it with --map"
            )
