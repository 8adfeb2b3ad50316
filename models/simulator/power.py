"""The package's energy, integrated from what each core was doing."""

from collections.abc import Sequence

import numpy as np

from jouletrace.models.arrays import Floats
from jouletrace.models.simulator.batches import Batches, Meter
from jouletrace.models.simulator.recipe import Machine


def package_energy_j(
    machine: Machine, cores: Sequence[Batches], meters: Sequence[Meter], at_ns: Floats
) -> Floats:
    """The running total at each instant."""
    power = machine.power
    total_nj = power.package_w * at_ns
    for batches, meter in zip(cores, meters, strict=True):
        total_nj += _core_nj(machine, batches, meter)
    # The cache and interconnect follow the fastest core's voltage, until every core sleeps deeply.
    ghz = np.max([core.ghz[meter.row[1:]] for core, meter in zip(cores, meters, strict=True)], 0)
    uncore_w = power.uncore_w_per_v2 * (_volts(machine, ghz) ** 2 - power.min_v**2)
    awake_ns = np.diff(at_ns - _all_asleep_ns(machine, cores, at_ns))
    total_nj[1:] += np.cumsum(uncore_w * awake_ns)
    return total_nj / 1e9


def _volts(machine: Machine, ghz: Floats) -> Floats:
    slope = (machine.power.max_v - machine.power.min_v) / (machine.max_ghz - machine.min_ghz)
    return machine.power.min_v + slope * (ghz - machine.min_ghz)


def _core_nj(machine: Machine, batches: Batches, meter: Meter) -> Floats:
    states = machine.sleep_states
    working_w = machine.power.core_w_per_ghz_v2 * batches.ghz * _volts(machine, batches.ghz) ** 2
    # The extra last entries are those of AWAKE (index −1), in which an idle core spins.
    state = batches.state.astype(np.intp)
    fraction = np.array([*(s.power_fraction for s in states), machine.power.spin_fraction])[state]
    changing_ns = np.array([*((s.entry_us + s.exit_us) * 1e3 for s in states), 0])[state]
    # On its way in and out of a state, a core saves only what the shallowest one does.
    idle_ns = (meter.idle_ns - changing_ns) * fraction + changing_ns * states[0].power_fraction
    return meter.totals(working_w * meter.work_ns, working_w * idle_ns)


def _all_asleep_ns(machine: Machine, cores: Sequence[Batches], at_ns: Floats) -> Floats:
    """The running total of the time that all cores spent in the deepest state together."""
    deepest = len(machine.sleep_states) - 1
    entry_ns = machine.sleep_states[deepest].entry_us * 1e3
    entered = np.concatenate([c.idle_from_ns[c.state == deepest] + entry_ns for c in cores])
    left = np.concatenate([c.t_ns[c.state == deepest] for c in cores])
    if not len(entered):
        return np.zeros_like(at_ns)
    changes_ns = np.concatenate([entered, left])
    order = np.argsort(changes_ns, kind="stable")
    sleepers = np.cumsum(np.where(order < len(entered), 1, -1))
    changes_ns = changes_ns[order]
    asleep_ns = np.cumsum(np.diff(changes_ns) * (sleepers[:-1] == len(cores)))
    return np.asarray(np.interp(at_ns, changes_ns, np.concatenate([[0.0], asleep_ns])))
