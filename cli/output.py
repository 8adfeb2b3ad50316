"""Rows go to standard output; progress and remarks go to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from jouletrace.cli.options import Format
from jouletrace.loaders.formats.tables.writing import csv_text, json_text, plain_values
from jouletrace.models.labels import NOT_MEASURED

# Shown to the nanosecond.
_TIMES = ("t_s", "start_s", "end_s")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def tame(text: str) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def remark(text: str) -> None:
    print(tame(text), file=sys.stderr)


def warn(text: str) -> None:
    remark(f"warning: {text}")


def print_rows(
    frames: pd.DataFrame | Iterable[pd.DataFrame], form: Format, brief: Sequence[str] = ()
) -> None:
    """CSV and JSON hold every column. The other forms hold those of `brief` that have values."""
    frames = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    # Asking for the first piece now lets a failure come before any output.
    frames = chain([next(frames)], frames)
    if form is Format.table:
        print_text(_table_lines(frames, brief))
    elif form in (Format.latex, Format.markdown):
        _print_for_paper(frames, form, brief)
    else:
        print_text((csv_text if form is Format.csv else json_text)(frames))


def _print_for_paper(frames: Iterator[pd.DataFrame], form: Format, brief: Sequence[str]) -> None:
    from jouletrace.layouts.paper_table import MOST_ROWS, paper_table
    from jouletrace.layouts.table_markup import latex, markdown

    table = paper_table(frames, lambda _: brief)
    if table.is_cut:
        warn(f"Only the first {MOST_ROWS:,} rows are listed. --format csv gives them all.")
    print_text([(latex if form is Format.latex else markdown)(table)])


def print_text(pieces: Iterable[str]) -> None:
    """A reader that leaves early, as `head` does, has what it wanted, and fails nothing."""
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _cell(name: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value:.{12 if name in _TIMES else 7}g}"
    return NOT_MEASURED if value is None else tame(str(value))


def _table_lines(frames: Iterator[pd.DataFrame], brief: Sequence[str]) -> Iterator[str]:
    """Columns are as wide as the first rows need, so that a long table can stream."""
    widths: dict[str, int] = {}
    for frame in filter(len, frames):
        names = list(widths) or [n for n in brief if n in frame and frame[n].notna().any()]
        columns = {n: [_cell(n, v) for v in plain_values(frame[n])] for n in names or frame.columns}
        rows = list(zip(*columns.values(), strict=True))
        if not widths:
            widths = {name: max(map(len, [name, *cells])) for name, cells in columns.items()}
            rows.insert(0, tuple(map(tame, columns)))
        aligns = [str.rjust if frame[name].dtype.kind in "iuf" else str.ljust for name in columns]
        for row in rows:
            cells = zip(aligns, row, widths.values(), strict=True)
            yield "  ".join(align(cell, width) for align, cell, width in cells).rstrip() + "\n"
    if not widths:
        remark("No rows.")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None, visible=bar.console.is_terminal)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=total > 0)
