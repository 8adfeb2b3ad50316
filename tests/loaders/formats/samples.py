"""Made-up files in the study's layouts, with figures that can be summed by hand."""

import gzip
import io
from pathlib import Path

from openpyxl import Workbook

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import Problems
from jouletrace.loaders.formats.tables.runs import read_table_file
from jouletrace.loaders.store.segments import rows_of

# Small tables that release 0.1.0 misread.
CASES = Path(__file__).parents[1] / "tables" / "cases"
MS = 2_899_999  # Ticks of the study's clock.
START = 10**12
# What the energy counter gains from one row to the next, unless a test says otherwise.
STEP_J = 1 / 64
LONG_NAMES = (
    "i rx_desc rx_bytes tx_desc tx_bytes instructions cycles ref_cycles llc_miss c3 c6 c7 "
    "joules timestamp"
)
SHORT_NAMES = "i rxdesc rxbytes txdesc txbytes ins cyc refcyc llcm C3 C6 C7 JOULE TSC"

OWN_HEADER = "workload,system,load,itr_us,dvfs_ghz,p99_us,energy_j"
OWN_TABLE = f"{OWN_HEADER}\nkv,tuned,1000,10,1.2,80.5,300\nkv,tuned,1000,50,2.4,120.5,250\n"

MUTILATE = """\
#type       avg     std     min     5th    10th    50th    90th    95th    99th
read      101.0    20.0    40.0    55.0    60.0   100.5   140.0   150.0   190.5
update    901.0    20.0    40.0   955.0   960.0   970.5   980.0   990.0   999.5
op_q        1.0     0.0     1.0     1.0     1.0     1.1     1.1     1.1     1.1

Total QPS = 99900.5 (1998010 / 20.0s)

RX  1000 bytes :   1.0 MB/s
TX 99999999999999 bytes : 9999999.9 MB/s
"""
WRK = """\
Running 30s test @ http://server.invalid/
  1 threads and 1 connections
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency    95.50us   10.00us   1.50s   99.00%
  Latency Distribution
     50%   90.00us
     75%    0.95ms
     90%    2.50ms
     99%    1.25s
  300000 requests in 30.10s, 1.00MB read
Requests/sec:   9966.78
"""
NP_OUT = "      64 20.500000 0.00002400 0.240000\n"


def trace_name(core):
    return f"linux.mcd.dmesg.0_{core}_8_0xd00_135_100000"


# The files of one run.
TRACE_NAME = trace_name(0)
WINDOW_NAME = "linux.mcd.rdtsc.0_8_0xd00_135_100000"
RESULT_NAME = "linux.mcd.out.0_8_0xd00_135_100000"


def np_server(start, end):
    return f"Using no perturbations\n\nSERVER_WORKLOAD_PERIOD: {start} {end} 0.125000 0.250000\n"


def ebbrt_np_out(start, end):
    return f"0 64 5000 0x1600 135 6 0.1250 0.2500 20.5000 24.0000 {start} {end}\n"


def log_rows(count=21, *, step=MS, start=START, energy=None, sleep=lambda n: (0, 0, 0)):
    """Each row adds 100 bytes in, 40 out, 1,000 instructions and STEP_J."""
    energy = energy or (lambda n: 5000 + 1024 * n)
    return [
        [n, 1, 100, 2, 40]
        + [7_000_000 + n * rate for rate in (1000, 2000, 2500, 10)]
        + [*sleep(n), energy(n), start + n * step]
        for n in range(count)
    ]


def as_text(rows, header=None):
    lines = [" ".join(map(str, row)) for row in rows]
    return "".join(f"{line}\n" for line in ([header] if header else []) + lines)


def as_kernel_log(rows, core=1):
    lines = [f"Core={core} itr_cnt={len(rows)}", *as_text(rows, SHORT_NAMES).splitlines()]
    return "".join(f"[  42.{number:06d}] {line}\n" for number, line in enumerate(lines))


def as_workbook(*sheets):
    book, saved = Workbook(), io.BytesIO()
    book.active.append(["Notes on the sweep"])
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def write(folder, files):
    """Names that end in .gz are compressed, unless their content is bytes already."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = gzip.compress(content.encode()) if name.endswith(".gz") else content.encode()
        path.write_bytes(content)
    return folder


def table_file(folder, content, name="runs.csv", **options):
    """What a file of runs holds, and its problems as (line, cause)."""
    problems, path = Problems(), write(folder, {name: content}) / name
    table = read_table_file(path, ImportOptions(**options), problems)
    return table, [(problem.line, problem.cause) for problem in problems.all()]


def summary(folder, content, name="runs.csv", **options):
    table, problems = table_file(folder, content, name, **options)
    return rows_of(table.runs), problems


def pick(run, names):
    return tuple(run.get(name) for name in names.split())
