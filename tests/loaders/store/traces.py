"""Small made-up traces, cut so finely that they have many blocks, groups and levels."""

import subprocess
import sys
import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jouletrace.loaders.locations import files_in, relative_name
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.records import RUN_FILE
from jouletrace.loaders.traces.files import Layout
from jouletrace.loaders.traces.writer import TraceWriter
from jouletrace.models.trace.series import ALL_SERIES, COUNTERS, ENERGY, EVENTS

TINY = Layout(
    block_rows={EVENTS: 150, COUNTERS: 40, ENERGY: 30},
    group_blocks=3,
    min_rows_per_cell=dict.fromkeys(ALL_SERIES, 3),
    cells_per_row_group=40,
    fewest_buckets=4,
)
CPUS = (0, 1, 2, 5)


@dataclass(frozen=True)
class Rows:
    """Each series as a table in time order."""

    events: pd.DataFrame
    counters: pd.DataFrame
    energy: pd.DataFrame

    def of(self, series):
        return getattr(self, series.name)

    @property
    def with_gaps(self):
        return self.events.assign(gap_ns=self.events.groupby("cpu").t_ns.diff())


def make_rows(seed=0, count=4000, poll_share=0.0, with_holes=False):
    """Bursts and silences, shared instants, times on round numbers, and a core that starts late."""
    random = np.random.default_rng(seed)
    paces_ns = np.repeat(random.choice([30, 700, 20_000], count // 250 + 1), 250)[:count]
    t_ns = np.cumsum(random.exponential(paces_ns)).astype(np.int64)
    t_ns = np.sort(np.where(random.random(count) < 0.1, t_ns // 1000 * 1000, t_ns))
    cpu = random.choice(CPUS, count, p=[0.5, 0.3, 0.18, 0.02]).astype(np.int16)
    cpu[: count // 3][cpu[: count // 3] == 2] = 0
    events = pd.DataFrame(
        {
            "t_ns": t_ns,
            "cpu": cpu,
            "polls": (random.random(count) < poll_share).astype(np.int8),
            "rx_bytes": random.choice([0, 66, 1514, 8588], count) * random.integers(1, 9, count),
            "tx_bytes": random.integers(0, 2**33, count),
        }
    )
    counters = _samples(random, "cpu", CPUS[:3], t_ns[-1], count // 20)
    for name in ("instructions", "cycles", "ref_cycles"):
        counters[name] = random.integers(0, 10**6, len(counters)).astype(float)
    counters["c6_entries"] = np.nan
    energy = _samples(random, "package", (0, 1), t_ns[-1], count // 20)
    energy["energy_j"] = random.integers(1, 5000, len(energy)) / 2**16
    if with_holes:
        events["rx_bytes"] = events.rx_bytes.mask(events.index // 400 % 3 == 1)
        counters["cycles"] = counters.cycles.mask(random.random(len(counters)) < 0.4)
    return Rows(events, counters, energy)


def _samples(random, lane, lanes, end_ns, count):
    parts = []
    for number in lanes:
        edges_ns = np.unique(random.integers(0, end_ns + 2, count + 2))
        lane_column = np.full(len(edges_ns) - 1, number, dtype=np.int16)
        columns = {"t_ns": edges_ns[1:], lane: lane_column, "interval_ns": np.diff(edges_ns)}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values("t_ns", kind="stable", ignore_index=True)


def columns_of(table):
    return {name: values.to_numpy() for name, values in table.items()}


def write(store, rows, layout=TINY, batch_rows=333):
    """Returns the trace's run fields, uncommitted."""
    with TraceWriter(store, layout) as writer:
        for series in ALL_SERIES:
            table = rows.of(series)
            for start in range(0, len(table), batch_rows):
                writer.add(series, columns_of(table.iloc[start : start + batch_rows]))
        return writer.finish()


def summary_run(run_id, **fields):
    about = {"campaign": "made-up", "workload": "echo", "system": "linux", "origin": "simulated"}
    return {"run_id": run_id, "status": "ok", "has_trace": False} | about | fields


def add_runs(store, *runs):
    commit(store, lambda _: Change(add=runs))


def add_traced(store, run_id, rows, layout=TINY, **fields):
    """Returns the trace's folder."""
    run = summary_run(run_id, **write(store, rows, layout)) | fields
    add_runs(store, run)
    return store.path(run["trace_path"])


def run_ids(store):
    return sorted(Catalog(store).runs().run_id)


def trace_folders(store):
    """Those on the disk, whether or not a run refers to them."""
    return list(store.root.glob("runs/*/*"))


def files_of(store):
    return {
        path: path.read_bytes()
        for path in store.root.rglob("*")
        if path.is_file() and path.name != "reserve"
    }


def runs_with_traces(store):
    """Each run, with its trace's bytes in place of the trace's random name."""
    runs = Catalog(store).query("FROM runs ORDER BY run_id").to_pylist()
    for run in runs:
        if relative := run.pop("trace_path"):
            folder = store.path(relative)
            run["files"] = {relative_name(f, folder): f.read_bytes() for f in files_in(folder)}
            run["files"].pop(RUN_FILE, None)
            assert run["files"]
    return runs


def flip_a_bit(path, at=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1
    path.write_bytes(content)


# Ways in which a file goes bad, by name.
DAMAGE = {
    "lost": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "flipped": flip_a_bit,
}


def python(program, *arguments):
    """Another process, with its standard input and output as pipes."""
    command = [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
