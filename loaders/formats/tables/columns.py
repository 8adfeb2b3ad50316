"""Decide what each column of a table of runs holds, and in which unit."""

from dataclasses import dataclass
from enum import IntEnum

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError, quoted
from jouletrace.loaders.formats.tables.cells import (
    NOT_MEASURED,
    is_number,
    readings,
    split_cell,
)
from jouletrace.loaders.formats.tables.delimited import Table
from jouletrace.loaders.formats.tables.headings import (
    candidate,
    fold,
    is_key,
    is_ours,
    mapped_field,
    own_column,
    spelled,
)
from jouletrace.loaders.formats.tables.study_conventions import (
    COMMON_WORDS,
    ENCODED_KNOBS,
    STUDY_NAMES,
)
from jouletrace.loaders.store.segments import INTERNAL_FIELDS
from jouletrace.models.knobs import GOVERNORS, KNOB_PREFIX, MODE_OF, is_knob, knob
from jouletrace.models.labels import listed
from jouletrace.models.metrics import CATALOGUE, latency_percentiles, metric
from jouletrace.models.runs import CHOICES, RUN_FIELDS, own_name
from jouletrace.models.spellings import plausible_units, stored_unit
from jouletrace.models.units import Unit, split_unit, unit_named

# What an exported front says about its view, and not about its runs. It would be stale here.
_OF_THE_VIEW = {
    *("on_front", "within_sla", "sla_violations", "best_performance", "least_energy"),
    *("least_product", "baseline", "energy_vs_baseline_pct", "example_run_id", "cut_short"),
    *("served_load", "can_win", "cost_metric", "cost_vs_baseline_pct", "baseline_within_sla"),
}
_SAMPLED_CELLS = 200


class Claim(IntEnum):
    """How a column comes to be a field. Where two name one field, the higher claim takes it."""

    NONE = 0
    SPELLING = 1
    STUDY_NAME = 2
    OWN_NAME = 3
    MAPPED = 4


@dataclass
class Column:
    heading: str
    # The run field or user's column that it becomes. Empty if it is passed over.
    field: str
    claim: Claim = Claim.NONE
    # The unit of cells that state none, where it needs converting or was not the field's own.
    unit: Unit | None = None
    # Whether nothing said what the unit is, so that cells without one cannot be read.
    needs_units: bool = False
    # What a user should check about this reading.
    caution: str = ""

    @property
    def name(self) -> str:
        return fold(self.heading)

    @property
    def keeps_its_name(self) -> bool:
        """Whether it is stored under its own name too: pkg_energy_j may be a term of a sum."""
        unit = metric(self.field).unit
        is_alike = unit in ("J", "W") and metric(self.name).unit == unit
        return is_alike and self.claim == Claim.SPELLING and not is_knob(self.field)


def take_units_row(table: Table) -> list[str]:
    """Remove the row of units from under a table's header, if there is one, and return it."""
    for rows in (table.comments, table.rows):
        if not rows or (table.rows and rows[0][0] > table.rows[0][0]) or not table.header.line:
            continue
        cells = [cell.strip("#()[] ") for cell in rows[0][1]]
        cells = ["" if cell.lower() in (*NOT_MEASURED, "unit", "units") else cell for cell in cells]
        if any(map(unit_named, cells)) and not any(map(is_number, cells)):
            if rows is table.rows:
                table.rows = table.rows[1:]
            else:
                del table.comments[0]
            return cells
    return [""] * len(table.header.names)


def read_columns(table: Table, options: ImportOptions) -> list[Column]:
    """Decide on each column, from its heading, the row of units, its cells and the user's flags."""
    headings, line = table.header.names, table.header.line or None
    names = list(map(fold, headings))
    if "cpu" in names and ("t_s" in names or {"start_s", "end_s"} <= set(names)):
        raise FormatError(
            "is an exported timeline, whose rows are not runs; import the store that it came from",
            line,
        )
    units = take_units_row(table)
    sample = list(table.rows[:: len(table.rows) // _SAMPLED_CELLS + 1])
    targets = {fold(name): field for name, field in options.mapping.items()}
    # In a table that otherwise uses our names, the study's common words are the user's own.
    is_users = "energy_j" in names and "dvfs" not in names
    columns = []
    for at, heading in enumerate(headings):
        cells = [row[at] for _, row in sample if row[at].lower() not in NOT_MEASURED]
        if names[at] in targets:
            columns.append(_mapped(heading, targets[names[at]], units[at]))
        elif not heading:  # An unnamed first column is a row number.
            columns.append(Column(heading, f"column_{at + 1}" if at else ""))
        else:
            columns.append(_recognised(heading, units[at], cells, is_users, line))
    _settle_rivals(columns, line)
    declared = set(map(fold, options.knobs))
    ignored = {"has_trace", *(_OF_THE_VIEW if "on_front" in names else ())}
    for at, column in enumerate(columns):
        is_declared = column.name in declared or column.field in declared
        if is_declared or _holds_governors(column, [row[at] for _, row in sample], names):
            columns[at] = column = _as_knob(column)
        if "dvfs" not in names:
            _doubt_study_unit(
                column, units[at] or split_cell(sample[0][1][at] if sample else "")[1]
            )
        if column.field in INTERNAL_FIELDS:
            column.field = own_name(column.field)
        elif column.field in ignored:
            column.field = ""
        if column.field and column.field in [other.field for other in columns[:at]]:
            raise FormatError(f"two columns both give {column.field}; remove or rename one", line)
    return columns


def _doubt_study_unit(column: Column, stated: Unit | str | None) -> None:
    """The study's lat99 is in µs, but someone else's may well be in ms."""
    if column.claim == Claim.STUDY_NAME and latency_percentiles([column.field]) and not stated:
        example = quoted(f"{column.heading}={column.field.removesuffix('_us')}_ms")
        column.caution = (
            f"states no unit, and is taken as µs; otherwise give one, as in --map {example}"
        )


def _as_knob(column: Column) -> Column:
    if is_key(column.field) and column.field != "run_id":
        return column
    name = column.field if column.claim == Claim.MAPPED else column.name
    return Column(column.heading, KNOB_PREFIX + name)


def _holds_governors(column: Column, cells: list[str], names: list[str]) -> bool:
    """Beside `dvfs`, the governor tells apart settings that would otherwise all be the same."""
    if "dvfs" not in names or column.claim:
        return False
    return 2 * sum(cell.lower() in GOVERNORS for cell in cells) > sum(map(bool, cells))


def _mapped(heading: str, target: str, unit_cell: str) -> Column:
    field, unit = mapped_field(target)
    fields, stated = spelled(heading, unit_named(unit_cell))
    stored = stored_unit(field, stated) if stated else None
    if stated is None or stored is None or stated.size == (unit or stored).size:
        return Column(heading, field, Claim.MAPPED, unit)
    if unit is None and field not in fields:
        # "Latency (ms)=p99_us" names the field, and leaves the unit to the file.
        return Column(heading, field, Claim.MAPPED, stated)
    caution = f"is read in {(unit or stored).symbol} as --map says, not in {stated.symbol}"
    return Column(heading, field, Claim.MAPPED, unit, caution=caution)


def _recognised(
    heading: str, unit_cell: str, cells: list[str], is_users: bool, line: int | None
) -> Column:
    name, row_unit = fold(heading), unit_named(unit_cell)
    cell_units = [unit for cell in cells if (unit := split_cell(cell)[1])]
    unit = row_unit or (cell_units[0] if 2 * len(cell_units) > len(cells) else None)
    usual, claim = STUDY_NAMES.get(name, name), Claim.STUDY_NAME
    if is_ours(name) or name.startswith(KNOB_PREFIX) or (name in ENCODED_KNOBS and not unit):
        usual, claim = name, Claim.OWN_NAME
    elif name not in STUDY_NAMES or (is_users and name in COMMON_WORDS and not unit):
        usual = ""
    # A heading such as "joules" names what was measured more than its unit.
    stem, in_heading = split_unit(heading)
    if row_unit and in_heading and stem and name not in STUDY_NAMES and row_unit != in_heading:
        raise FormatError(
            f"column {quoted(heading)} has {row_unit.symbol} in the row of units; "
            "say which holds with --map",
            line,
        )
    if unit_cell and not row_unit and unit_named(metric(usual or candidate(heading)[0]).unit):
        raise FormatError(
            f"column {quoted(heading)} is in {quoted(unit_cell)}, which is not a known unit; "
            f"give one with --map, or leave the column out with --map {quoted(heading + '=')}",
            line,
        )
    if usual and (not unit or stored_unit(usual, unit) or claim == Claim.OWN_NAME):
        return Column(heading, usual, claim, row_unit if usual in CATALOGUE else None)
    if is_users and name in COMMON_WORDS and not unit:
        return Column(heading, name)
    fields, stated = spelled(heading, unit)
    own, own_unit = own_column(heading, stated)
    needs_units = not row_unit and not spelled(heading, None)[1]
    fallback = Column(heading, own, unit=own_unit, needs_units=bool(own_unit) and needs_units)
    if not fields or not _mostly_fit(fields[0], cells):
        return fallback
    if fields[0] not in CATALOGUE and latency_percentiles([name]) and name.endswith("_us"):
        return fallback  # Such as p999_us, which is understood under the name that it has.
    if stated:
        return Column(heading, fields[0], Claim.SPELLING, row_unit or stated, needs_units)
    return _without_a_unit(fallback, fields, cells)


def mode_in(field: str, cell: str) -> str | None:
    """Give the mode that a cell names, where a knob's number would stand."""
    if field not in MODE_OF or cell[:1].isdigit():
        return None
    word = cell.lower()
    return word if word in CHOICES[MODE_OF[field]] else knob(field).mode_spellings.get(word)


def _mostly_fit(field: str, cells: list[str]) -> bool:
    return 2 * sum(is_number(cell) or bool(mode_in(field, cell)) for cell in cells) > len(cells)


def _without_a_unit(own: Column, fields: tuple[str, ...], cells: list[str]) -> Column:
    """Read a heading such as "frequency" or "p99", if its values or custom settle the unit."""
    field, heading = fields[0], own.heading
    entry = metric(field)
    values = [value for cell in cells if (value := readings(cell)[0] or readings(cell)[1])]
    if not entry.unit:
        low, high = entry.plausible or (0, float("inf"))
        is_plausible = 2 * sum(low <= value <= high for value in values) >= len(values)
        return Column(heading, field, Claim.SPELLING) if is_plausible else own
    possible, stored = plausible_units(field, values), unit_named(entry.unit)
    if not values:  # Every cell names a mode.
        return Column(heading, field, Claim.SPELLING) if is_knob(field) else own
    if is_knob(field) and len(possible) == 1:
        return Column(heading, field, Claim.SPELLING, possible[0])
    remedy = f"give its unit with --map, as in {quoted(f'{heading}={field}')}"
    # Joules, watts and seconds are the custom. Latencies are as often in ms as in µs.
    if len(fields) == 1 and stored in possible and entry.unit == stored.base:
        caution = f"states no unit, and is taken as {entry.unit}; otherwise {remedy}"
        return Column(heading, field, Claim.SPELLING, caution=caution)
    if entry.plausible or latency_percentiles([field]):
        own.caution = f"states no unit, so it is not read as {field}; {remedy}"
    return own


def _settle_rivals(columns: list[Column], line: int | None) -> None:
    """Where several columns name one field, all but the best claim stay the user's own."""
    rivals: dict[str, list[Column]] = {}
    for column in columns:
        rivals.setdefault(column.field, []).append(column)
    for name, field in ENCODED_KNOBS.items():
        # The study's `dvfs` beats a spelling such as freq_mhz, and is beaten by dvfs_ghz.
        if name in rivals and field in rivals:
            rivals[field] += rivals.pop(name)
    for field, group in rivals.items():
        if not field or len(group) == 1:
            continue

        def strength(column: Column) -> float:
            is_weak = (
                column.field in ENCODED_KNOBS
                or column.name.startswith("pk1")
                or bool(column.caution)
            )
            return column.claim - 0.5 if is_weak and column.claim < Claim.MAPPED else column.claim

        best = [column for column in group if strength(column) == max(map(strength, group))]
        if len(best) > 1 and best[0].claim > Claim.SPELLING:
            raise FormatError(f"two columns both give {field}; remove or rename one", line)
        for column in group:
            if len(best) > 1 or column is not best[0]:
                is_taken = (
                    is_ours(column.name) or column.name == field or column.name in ENCODED_KNOBS
                )
                column.field = own_name(column.name) if is_taken else column.name
                column.claim, column.unit, column.needs_units = Claim.NONE, None, False
                column.caution = ""
        if len(best) > 1 and best[0].claim == Claim.NONE and is_ours(field):
            others = listed([quoted(column.heading) for column in best[1:]])
            best[0].caution = f"and {others} could each be {field}, so none is; choose with --map"


def how_read(column: Column, is_text: bool) -> tuple[str, str]:
    """Give the unit that a column's cells were taken to be in, and its reading in words."""
    name = column.field
    if not name:
        return "", "left out"
    if name == "itr":
        return "µs", "in µs, with 1 for adaptive"
    if name == "dvfs":
        return "GHz", "in GHz or as MSR 0x199, with 0xffff or 1 for a governor"
    if name.startswith(KNOB_PREFIX):
        return "", "part of the setting"
    entry = metric(name)
    stored = stored_unit(name, column.unit) if column.unit else None
    if column.needs_units:
        return "", "in the unit of each cell"
    if column.unit and stored and stored.size != column.unit.size:
        return column.unit.symbol, f"converted from {column.unit.symbol} to {stored.symbol}"
    if name not in CATALOGUE and name not in RUN_FIELDS:
        return ("", "your own text") if is_text else (entry.unit, "your own metric")
    return entry.unit, f"in {entry.unit}" if entry.unit else "as written"
