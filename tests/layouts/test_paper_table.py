import re
from itertools import repeat

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from jouletrace.layouts.paper_table import for_paper, paper_table
from jouletrace.layouts.table_markup import latex, markdown

ROWS = {
    "workload": ["web", "web"],
    "system": ["stock", "tuned_a"],
    "load": [200_000.0, 200_000.0],
    "itr_mode": ["adaptive", "fixed"],
    "itr_us": [np.nan, 300.0],
    "knob_share": [0.03125, 0.5],
    "power_cap_w": [np.nan, np.nan],
    "energy_j": [1334.4621, 938.2367],
    "energy_j_sd": [np.nan, 3.6908],
    "p99_us": [104.26, 45.566],
    "cost_vs_baseline_pct": [0.0, -29.6918],
    "status": ["ok", "ok"],
    "origin": ["simulated", "simulated"],
}


def table_of(rows, names=None):
    return paper_table([pd.DataFrame(rows)], list, names)


def test_a_table_has_words_units_and_few_digits_and_what_rows_share_is_in_its_caption():
    rows = for_paper(pd.DataFrame(ROWS), list(ROWS), ["SLA: p99 ≤ 500 µs"])
    table = paper_table([rows], list, {"tuned_a": "Tuned", "stock": "tuned_a"})
    assert {column.heading: column.cells for column in table.columns} == {
        "System": ["tuned_a", "Tuned"],
        "ITR (µs)": ["adaptive", "300"],
        "share": ["0.03125", "0.5"],
        "Energy (J)": ["1,334", "938 ± 4"],
        "p99 (µs)": ["104.3", "45.6"],
        "Against baseline (%)": ["0.0", "−29.7"],
    }
    assert table.caption == (
        "Simulated data. Workload: web. Load: 200,000. SLA: p99 ≤ 500 µs. "
        "Means ± the standard deviation of the repeats."
    )


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([0.00081234, 0.0012], ["0.000812", "0.001200"]),
        ([52_000.4, 0.0123, np.nan], ["52,000", "0.01230", "–"]),
        ([1500.0, 2.26], ["1,500.0", "2.3"]),
        (pd.array([2**60 + 1, None], "Int64"), ["1,152,921,504,606,846,977", "–"]),
    ],
)
def test_no_value_is_rounded_away(values, cells):
    assert table_of({"mine": values}).columns[0].cells == cells


def test_latex_is_booktabs_with_text_escaped():
    text = latex(
        table_of({"note": [r"[a] 5% & $x_1$ \input{b} <|> --", "*µ\nα"], "p99_us": [1, 2]})
    )
    assert re.findall(r"\\\w+rule", text) == [r"\toprule", r"\midrule", r"\bottomrule"]
    assert r"\begin{tabular}{@{}lr@{}}" in text
    assert r"{[}a{]} 5\% \& \$x\_1\$ {\textbackslash}input\{b\}" in text
    assert r"{\textbar}\ensuremath{>} -{}-" in text
    assert r"{*}{\textmu} \ensuremath{\alpha}" in text
    assert text.isascii()


def test_markdown_reads_back_as_the_same_text():
    texts = ["a|b", "*x* _y_ linux_tuned", "<img src=z> &amp;", "[l](u) `c` \\", "007"]
    tokens = MarkdownIt().enable("table").parse(markdown(table_of({"a|b": texts})))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [[part.type for part in cell] for cell in cells] == [["text"]] * 6
    assert [cell[0].content for cell in cells] == ["A|b", *texts]


def test_a_wide_table_spans_both_columns_and_a_long_one_continues():
    narrow = latex(table_of({"energy_j": np.arange(60)}))
    assert (narrow.count(r"\begin{table}"), narrow.count("Continued.")) == (2, 1)
    assert r"\begin{table*}" in latex(table_of({f"counter_{n}": [1e6, 2] for n in range(8)}))


def test_endless_rows_are_cut_and_the_caption_says_so():
    table = paper_table(repeat(pd.DataFrame({"t_s": np.arange(300) / 1e9})), list)
    assert len(table.columns[0].cells) == 1000
    assert table.caption == "Only the first 1,000 rows are listed."


def test_no_rows_still_give_headings():
    table = table_of(pd.DataFrame(ROWS).head(0))
    assert "Energy (J)" in markdown(table)
    assert r"\bottomrule" in latex(table)
