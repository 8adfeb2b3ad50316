"""However a table was saved, it gives the runs of the clean file."""

import csv
import gzip
import io
import zipfile
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError, Problems
from jouletrace.loaders.formats.readers import TableReader, recognise
from jouletrace.loaders.formats.tables.runs import read_table_file
from jouletrace.loaders.store.segments import rows_of
from tests.loaders.formats.samples import as_workbook

HEADER = ["workload", "system", "load", "itr_us", "dvfs_ghz", "p99_us", "energy_j", "fan_rpm"]
FIGURES = st.integers(1, 10**7).map(lambda hundredths: hundredths / 100)
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["kv", "café, v2", 'say "hi"', "a;b"]),
        st.sampled_from(["tuned", "stock linux"]),
        st.integers(1, 10**6),
        st.integers(0, 1000),
        st.sampled_from([1.2, 2.0, 2.95]),
        FIGURES,
        FIGURES,
        st.none() | st.integers(1, 9999),
    ),
    min_size=1,
    max_size=5,
)


def read(path):
    assert isinstance(recognise(path, ImportOptions()), TableReader)
    problems = Problems()
    runs = rows_of(read_table_file(path, ImportOptions(), problems).runs)
    return [{n: v for n, v in run.items() if n != "source"} for run in runs], problems.all()


def as_csv(rows, separator=",", ending="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    return text.getvalue()


@st.composite
def saved(draw, rows):
    order = draw(st.permutations(range(len(HEADER))))
    case = draw(st.sampled_from([str.lower, str.upper, str.title]))
    table = [[row[at] for at in order] for row in [list(map(case, HEADER)), *rows]]
    if draw(st.booleans()):
        table.insert(draw(st.integers(1, len(table))), [None] * draw(st.sampled_from([0, 8])))
    table = draw(st.sampled_from([[], [["Sweep of 3 May"], []]])) + table
    if draw(st.integers(0, 7)) == 0:
        return as_workbook(table)
    mark, padding = draw(st.sampled_from(".,")), draw(st.sampled_from(["", "  "]))

    def cell(value):
        text = str(value).replace(".", mark) if isinstance(value, float) else value
        return "" if value is None else f"{padding}{text}{padding}"

    text = as_csv(
        ([*map(cell, row)] for row in table),
        draw(st.sampled_from(",;\t|")),
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
        draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    data = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return gzip.compress(data) if draw(st.booleans()) else data


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "runs"


@given(ROWS, st.data())
def test_any_way_of_saving_gives_the_same_runs(path, rows, data):
    path.write_text(as_csv([HEADER, *rows]))
    clean, problems = read(path)
    assert [run["energy_j"] for run in clean] == [row[6] for row in rows] and not problems
    path.write_bytes(data.draw(saved(rows)))
    assert read(path) == (clean, [])


def test_a_workbooks_bad_cells_are_named_by_row(path):
    row = ["kv", "a", 1, 2, 1.2, 80]
    cells = [300, datetime(2026, 5, 1), "=F3*2", "#DIV/0!"]
    path.write_bytes(as_workbook([["Title"], HEADER, *([*row, cell] for cell in cells)]))
    runs, problems = read(path)
    assert [run["energy_j"] for run in runs] == [300]
    for problem, line, cause in zip(problems, (4, 5, 6), ("2026", "FORMULA", "DIV"), strict=True):
        assert problem.line == line and cause in problem.cause


def test_workbooks_that_cannot_be_read_say_why(path):
    sheet, archive = [HEADER, ["kv", "a", 1, 2, 1.2, 80, 300]], io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("runs.csv", as_csv(sheet))
    for content, cause in (
        (as_workbook(), "no sheet has a header"),
        (as_workbook(sheet)[:-100], "damaged"),
        (archive.getvalue(), "unpack it"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "save it as .xlsx"),
    ):
        path.write_bytes(content)
        with pytest.raises(FormatError, match=cause):
            read(path)
