"""The small files in which the study's tools say when a measurement began and ended."""

import re

from jouletrace.loaders.formats.outputs import NUMBER, Output, WindowLog, line_of, refuse_if_cut
from jouletrace.loaders.formats.problems import FormatError, quoted

# Ticks are long numbers, which tells a window from other columns of integers. 0 means unset.
_ROW = re.compile(r"(?:-?[0-9]{1,10}\s+){0,2}(?:[0-9]{6,18}\s+[0-9]{1,18}|0\s+0)")


def _with_energy(start: str, end: str, package0_j: str, package1_j: str) -> Output:
    """NetPIPE ran on core 1, so package 1 is the one that counts."""
    results = {"bench_energy_j": float(package1_j), "other_package_energy_j": float(package0_j)}
    return Output(results, WindowLog("single", ((int(start), int(end)),)))


def parse_netpipe_server(text: str) -> Output | None:
    labelled = list(re.finditer(r"^[ \t]*\S*WORKLOAD\S*[ \t]+(.*)", text, re.MULTILINE))
    if not labelled:
        return None
    last = labelled[-1]
    values = re.fullmatch(rf"([0-9]+)\s+([0-9]+)\s+(-?{NUMBER})\s+(-?{NUMBER})\s*", last[1])
    if not values:
        raise FormatError("expected a start, an end and two energies", line_of(last))
    refuse_if_cut(text, values[4], values[3])
    return _with_energy(*values.groups())


def parse_netpipe_ebbrt(text: str) -> Output | None:
    # Three lines of a memcached window also make twelve numbers.
    if "\n" in text.strip():
        return None
    number = rf"\s+(-?{NUMBER})"
    values = re.fullmatch(
        rf"\s*(?:[0-9]+\s+){{3}}(?:0[xX][0-9a-fA-F]+|[0-9]+)(?:\s+[0-9]+){{2}}{number * 4}"
        r"\s+([0-9]{6,})\s+([0-9]+)\s*",
        text,
    )
    if not values:
        return None
    package0_j, package1_j, throughput, one_way_us, start, end = values.groups()
    output = _with_energy(start, end, package0_j, package1_j)
    output.results.update(throughput_mibps=float(throughput), mean_us=float(one_way_us))
    return output


def parse_window(text: str) -> Output | None:
    """The window and the lines left out of it; None if this is no window file."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    rows = {n: [int(cell) for cell in line.split()] for n, line in lines if _ROW.fullmatch(line)}
    if len(rows) * 2 < len(lines) or not rows:
        return None
    widths = [len(row) for row in rows.values()]
    width = max(set(widths), key=lambda width: (widths.count(width), width))
    good = {n: row for n, row in rows.items() if len(row) == width}
    errors = [
        FormatError(f"is not {width} whole numbers: {quoted(line)}", n)
        for n, line in lines
        if n not in good
    ]
    last = lines[-1][0]
    if last in good and text[-1].isdigit() and 0 < good[last][-1] < good[last][-2]:
        errors.append(FormatError("is cut off in its last number", last))
    spans = tuple((row[-2], row[-1]) for row in good.values() if row[-2]) or ((0, 0),)
    if width == 2:
        return Output(window=WindowLog("single", spans[-1:]), skipped=errors)
    window = WindowLog("candidates" if width == 3 else "connections", spans)
    return Output(window=window, skipped=errors)
