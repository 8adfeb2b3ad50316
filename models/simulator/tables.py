"""Turn the cores' histories into the tables that a recording of a real machine would hold."""

from collections.abc import Sequence

import numpy as np

from jouletrace.models.arrays import Array, Columns, Floats
from jouletrace.models.simulator.batches import Batches, History, Meter
from jouletrace.models.simulator.power import package_energy_j
from jouletrace.models.simulator.recipe import Machine
from jouletrace.models.simulator.sleep import AWAKE
from jouletrace.models.trace.energy_meter import JOULES_PER_TICK


def event_table(cores: Sequence[History], window_ns: int, from_ns: int = 0) -> Columns:
    """The window starts at `from_ns`, after any warm-up, and the table's times count from there."""
    t_ns = np.concatenate([core.events["t_ns"] for core in cores]) - from_ns
    rows = np.argsort(t_ns, kind="stable")
    rows = rows[np.count_nonzero(t_ns < 0) : np.count_nonzero(t_ns <= window_ns)]

    def column(name: str) -> Array:
        values = np.concatenate([core.events[name] for core in cores])[rows]
        return values.astype(np.int8 if name == "polls" else np.int64)

    sizes = [len(core.events["t_ns"]) for core in cores]
    return {
        "t_ns": t_ns[rows].astype(np.int64),
        "cpu": np.repeat(np.arange(len(cores), dtype=np.int16), sizes)[rows],
        **{name: column(name) for name in cores[0].events if name != "t_ns"},
    }


def sample_tables(
    machine: Machine, histories: Sequence[History], window_ns: int, from_ns: int = 0
) -> tuple[Columns, Columns]:
    """The counters per cpu and the package's energy, in equal intervals that fill the window."""
    cores = [history.batches for history in histories]
    count = max(1, round(window_ns / (machine.sample_us * 1e3)))
    edges_ns = np.arange(count + 1, dtype=np.int64) * window_ns // count
    at_ns = edges_ns.astype(np.float64) + from_ns
    meters = [Meter(core, at_ns) for core in cores]
    totals = [_totals(machine, *pair, at_ns) for pair in zip(cores, meters, strict=True)]
    counters: Columns = {
        "t_ns": np.repeat(edges_ns[1:], len(cores)),
        "cpu": np.tile(np.arange(len(cores), dtype=np.int16), count),
        "interval_ns": np.repeat(np.diff(edges_ns), len(cores)),
    }
    # Totals are rounded and not their steps, as in hardware, so that errors do not add up.
    for name in totals[0]:
        counters[name] = np.diff(np.rint([core[name] for core in totals])).T.ravel()
    ticks = np.rint(package_energy_j(machine, cores, meters, at_ns) / JOULES_PER_TICK)
    energy: Columns = {
        "t_ns": edges_ns[1:],
        "package": np.zeros(count, dtype=np.int16),
        "interval_ns": np.diff(edges_ns),
        "energy_j": np.diff(ticks) * JOULES_PER_TICK,
    }
    return counters, energy


def _totals(machine: Machine, batches: Batches, meter: Meter, at_ns: Floats) -> dict[str, Floats]:
    """One core's counters, as running totals."""
    spin_ns = meter.idle_ns * (batches.state == AWAKE)
    spin_cycles = spin_ns * batches.ghz
    totals = {
        "instructions": meter.totals(
            batches.instructions, spin_cycles / machine.cycles_per_instruction
        ),
        "cycles": meter.totals(meter.work_ns * batches.ghz, spin_cycles),
        "ref_cycles": meter.totals(meter.work_ns, spin_ns) * machine.tsc_khz / 1e6,
        "llc_miss": meter.totals(batches.llc_misses),
    }
    idle_from_ns = batches.idle_from_ns
    for index, state in enumerate(machine.sleep_states):
        entries = np.searchsorted(idle_from_ns[batches.state == index], at_ns)
        totals[f"{state.name}_entries"] = entries.astype(np.float64)
    return totals
