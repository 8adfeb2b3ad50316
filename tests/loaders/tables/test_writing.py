import csv
import io
import json

import numpy as np
import pandas as pd

from jouletrace.loaders.formats.tables.writing import csv_text, json_text

FRAME = pd.DataFrame(
    {
        "number": [3.0, -0.25, np.nan, np.inf, 1e300],
        "text": ["=1+1", "a,b", None, "", "µ"],
        "flag": [True, False, True, False, True],
    }
)


def test_json_has_whole_counts_and_nulls():
    rows = json.loads("".join(json_text([FRAME[:2], FRAME[:0], FRAME[2:]])))
    assert [repr(row["number"]) for row in rows] == ["3", "-0.25", "None", "None", "1e+300"]
    assert [row["text"] for row in rows] == ["=1+1", "a,b", None, "", "µ"]


def test_csv_has_one_header_and_no_formula():
    assert list(csv.reader(io.StringIO("".join(csv_text([FRAME[:2], FRAME[2:3]]))))) == [
        ["number", "text", "flag"],
        ["3", "'=1+1", "true"],
        ["-0.25", "a,b", "false"],
        ["", "", "true"],
    ]


def test_no_rows_are_still_a_document():
    assert json.loads("".join(json_text([FRAME[:0]]))) == []
    assert "".join(csv_text([FRAME[:0]])).strip() == "number,text,flag"


def test_csv_numbers_of_every_size_are_written_as_json_writes_them():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=5000) * 10.0 ** random.integers(-12, 20, 5000)})
    rows = json.loads("".join(json_text([frame])))
    assert "".join(csv_text([frame])).split()[1:] == [repr(row["x"]) for row in rows]


def test_csv_keeps_empty_columns_and_rows():
    frame = pd.DataFrame({"a": np.nan, "b": ['x"\n', None], "c": np.nan, "d": None})
    assert "".join(csv_text([frame])) == 'a,b,c,d\r\n,"x""\n",,\r\n,,,\r\n'
    assert "".join(csv_text([frame[["a"]]])) == 'a\r\n""\r\n""\r\n'
