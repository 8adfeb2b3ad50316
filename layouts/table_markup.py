"""Write a paper's table as LaTeX or as Markdown."""

import re
from collections.abc import Sequence

from pylatexenc.latexencode import (
    RULE_DICT,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
)
from tabulate import DataRow, Line, TableFormat, tabulate

from jouletrace.layouts.paper_table import Column, PaperTable
from jouletrace.layouts.print_text import width_px

# A column and a page of LaTeX's two-column article, a little narrower than the IEEE's, in points.
_COLUMN_PT, _PAGE_PT = 229, 469
# The size of \footnotesize, and the space that each column adds.
_FONT_PT, _PADDING_PT = 8, 8
# A float cannot run over a page.
_ROWS_PER_FLOAT = 55
_NARROWEST_PARAGRAPH_PT = 60

# Characters that pylatexenc leaves alone, but that TeX would print as others or read as options.
_ALSO_ESCAPED = {
    "|": r"\textbar",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(RULE_DICT, {ord(c): to for c, to in _ALSO_ESCAPED.items()}),
        "defaults",
    ],
    unknown_char_warning=False,
)
_BOOKTABS = TableFormat(
    lineabove=Line(r"\toprule", "", "", ""),
    linebelowheader=Line(r"\midrule", "", "", ""),
    linebetweenrows=None,
    linebelow=Line(r"\bottomrule", "", "", ""),
    headerrow=DataRow("", "&", r"\\"),
    datarow=DataRow("", "&", r"\\"),
    padding=1,
    with_header_hide=None,
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _tex(words: str) -> str:
    # Two hyphens would join into a dash.
    return re.sub("-(?=-)", "-{}", _ENCODER.unicode_to_latex(_CONTROL.sub(" ", words)))


def _markdown(words: str) -> str:
    # An underscore inside a word is no markup, and names are full of them.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", _CONTROL.sub(" ", words))


def _grid(
    table: PaperTable, rows: Sequence[Sequence[str]], headings: list[str], form: object
) -> str:
    aligns = ["right" if column.is_numeric else "left" for column in table.columns]
    options = {"colalign": aligns} if rows else {}
    return str(tabulate(rows, headings, form, disable_numparse=True, **options))


def markdown(table: PaperTable) -> str:
    rows = list(zip(*(map(_markdown, column.cells) for column in table.columns), strict=True))
    grid = _grid(table, rows, [_markdown(column.heading) for column in table.columns], "pipe")
    return f"{grid}\n\n{_markdown(table.caption)}\n" if table.caption else f"{grid}\n"


def _heading_lines(column: Column, is_stacked: bool) -> list[str]:
    if not is_stacked:
        return [column.heading]
    is_wide = _width_pt([column.label]) > _width_pt(column.cells)
    lines = column.label.rsplit(" ", 1) if is_wide else [column.label]
    return [*lines, f"({column.unit})"] if column.unit else lines


def _width_pt(lines: Sequence[str]) -> float:
    return max((width_px(line.replace("<", "="), _FONT_PT) for line in lines), default=0)


def _widths_pt(table: PaperTable, is_stacked: bool) -> list[float]:
    return [
        _PADDING_PT + _width_pt([*_heading_lines(column, is_stacked), *column.cells])
        for column in table.columns
    ]


def _column_types(table: PaperTable, widths_pt: list[float]) -> str:
    """Where a page is too narrow, the longest text wraps."""
    types = ["r" if column.is_numeric else "l" for column in table.columns]
    excess_pt = sum(widths_pt) - _PAGE_PT
    for at in sorted(range(len(types)), key=lambda at: -widths_pt[at]):
        narrowed_pt = max(widths_pt[at] - excess_pt, _NARROWEST_PARAGRAPH_PT)
        has_words = any(" " in cell for cell in table.columns[at].cells)
        if types[at] == "l" and has_words and narrowed_pt < widths_pt[at]:
            types[at] = f"p{{{narrowed_pt - _PADDING_PT:.0f}pt}}"
            excess_pt -= widths_pt[at] - narrowed_pt
    return "".join(types)


def latex(table: PaperTable) -> str:
    """Give floats that need only booktabs: `table` if a column holds it, and else `table*`."""
    is_stacked = sum(_widths_pt(table, False)) > _COLUMN_PT
    widths_pt = _widths_pt(table, is_stacked)
    environment = "table" if sum(widths_pt) <= _COLUMN_PT else "table*"
    headings = []
    for column in table.columns:
        lines = [_tex(line) for line in _heading_lines(column, is_stacked)]
        side, stack = "r" if column.is_numeric else "l", r"\\".join(lines)
        stacked = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"
        headings.append(stacked if len(lines) > 1 else stack)
    rows = list(zip(*(map(_tex, column.cells) for column in table.columns), strict=True))
    lines = [r"% From jouletrace. Needs \usepackage{booktabs}."]
    for start in range(0, len(rows) or 1, _ROWS_PER_FLOAT):
        caption = f"{table.caption} Continued.".lstrip() if start else table.caption
        grid = _grid(table, rows[start : start + _ROWS_PER_FLOAT], headings, _BOOKTABS)
        lines += [
            rf"\begin{{{environment}}}",
            r"\centering",
            *([rf"\caption{{{_tex(caption)}}}\smallskip"] if caption else []),
            rf"\footnotesize\setlength{{\tabcolsep}}{{{_PADDING_PT / 2:g}pt}}",
            rf"\begin{{tabular}}{{@{{}}{_column_types(table, widths_pt) or 'l'}@{{}}}}",
            # Stacked headings are long, and would pad every cell under them.
            re.sub(" +", " ", grid) if is_stacked else grid,
            r"\end{tabular}",
            rf"\end{{{environment}}}",
        ]
    return "\n".join(lines) + "\n"
