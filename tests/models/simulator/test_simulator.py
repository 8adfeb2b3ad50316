import pickle
import tomllib
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pydantic import ValidationError

from jouletrace.loaders.importing.simulating import built_in_path
from jouletrace.models.simulator import Recipe, plan_runs, simulate

TEXT = built_in_path("demo").read_text("utf-8")
RECIPE = Recipe.model_validate(tomllib.loads(TEXT))
PLANS = plan_runs(RECIPE)
SLA_US = 500

# By workload, system, load, delay and frequency.
FIRST_REPEATS = {
    (p.workload, p.system, p.load, p.itr_us, p.dvfs_ghz): p for p in PLANS if p.repeat == 0
}
VARIED = [
    ("memcached", "linux_default", 100_000, None, None),
    ("memcached", "linux_tuned", 150_000, 2, 1.3),
    ("memcached", "ebbrt_tuned", 50_000, 450, 2.9),
    ("memcached", "ebbrt_poll", 50_000, None, 1.3),
    ("netpipe", "linux_default", 65_536, None, None),
    ("netpipe", "ebbrt_tuned", 8192, 40, 1.2),
    ("netpipe", "ebbrt_poll", 64, None, 2.9),
    ("nodejs", "ebbrt_tuned", None, 80, 1.3),
]


@cache
def run_of(*key):
    return simulate(FIRST_REPEATS[key])


def field(run, name):
    value = run.fields[name]
    assert isinstance(value, int | float)
    return value


def joules(run):
    return float(run.energy["energy_j"].sum())


def watts(run):
    return joules(run) * 1e9 / run.window_ns


def busy_ns(run):
    return run.counters["ref_cycles"] * 1e6 / RECIPE.machine.tsc_khz


def interrupts(run):
    return int(np.count_nonzero(run.events["polls"] == 0))


def by_system(workload, load):
    runs = defaultdict(list)
    for key in FIRST_REPEATS:
        if (key[0], key[2]) == (workload, load):
            runs[key[1]].append(run_of(*key))
    return runs


def edited(old, new):
    assert old in TEXT
    return Recipe.model_validate(tomllib.loads(TEXT.replace(old, new, 1)))


@pytest.mark.parametrize("key", VARIED, ids=str)
def test_a_plan_gives_the_same_run_after_pickling_and_another_seed_does_not(key):
    plan, run = FIRST_REPEATS[key], run_of(*key)
    again = simulate(pickle.loads(pickle.dumps(plan)))
    assert again.fields == run.fields
    for table in ("events", "counters", "energy"):
        np.testing.assert_equal(getattr(again, table), getattr(run, table))
    other = simulate(replace(plan, seed=plan.seed + 1))
    assert not np.array_equal(other.events["t_ns"], run.events["t_ns"])


def test_seeds_are_distinct_and_survive_a_larger_grid():
    seeds = {plan.seed for plan in PLANS}
    assert len(seeds) == len(PLANS)
    assert seeds < {plan.seed for plan in plan_runs(edited("itr_us = [2,", "itr_us = [0, 2,"))}
    assert seeds.isdisjoint(plan.seed for plan in plan_runs(edited("seed = ", "seed = 1")))


@pytest.mark.parametrize("key", VARIED, ids=str)
def test_tables_are_ordered_and_fill_the_window(key):
    run = run_of(*key)
    for table in (run.events, run.counters, run.energy):
        assert len({len(column) for column in table.values()}) == 1
        assert all(column.min() >= 0 for column in table.values())
        assert np.all(np.diff(table["t_ns"]) >= 0)
        assert table["t_ns"][-1] <= run.window_ns
    assert np.all(run.events["rx_packets"] + run.events["tx_packets"] > 0)
    assert run.energy["interval_ns"].sum() == run.window_ns
    assert np.all(run.energy["energy_j"] * 2**16 % 1 == 0)
    assert run.counters["interval_ns"].sum() == run.window_ns * field(run, "cores")
    assert np.all(busy_ns(run) <= run.counters["interval_ns"] + 1)


@pytest.mark.parametrize("key", [key for key in VARIED if key[0] == "netpipe"], ids=str)
def test_a_closed_loop_conserves_packets_and_bytes(key):
    run, link = run_of(*key), RECIPE.machine.link
    message_bytes, trips = field(run, "load"), field(run, "requests")
    packets = trips * np.ceil(message_bytes / link.payload_bytes)
    wire_bytes = trips * message_bytes + packets * link.header_bytes
    assert run.events["rx_packets"].sum() == run.events["tx_packets"].sum() == packets
    assert run.events["rx_bytes"].sum() == run.events["tx_bytes"].sum() == wire_bytes
    assert run.window_ns > 2 * wire_bytes * 8 / link.gbit_per_s


def test_an_open_loop_answers_all_but_the_requests_in_flight():
    for run in by_system("memcached", 50_000)["linux_tuned"]:
        offered = 50_000 * run.window_ns / 1e9
        received = run.events["rx_packets"].sum()
        assert 0.98 * offered < field(run, "requests") <= received <= offered
        assert run.events["tx_packets"].sum() == pytest.approx(received, rel=0.02)
        assert run.events["rx_bytes"].sum() == received * (70 + RECIPE.machine.link.header_bytes)


def test_only_a_saturated_server_misses_its_load():
    runs = [run for runs in by_system("memcached", 150_000).values() for run in runs]
    short = [run for run in runs if field(run, "achieved_rps") < 0.95 * 150_000]
    assert short
    for run in short:
        assert busy_ns(run)[run.counters["cpu"] == 0].sum() > 0.98 * run.window_ns
        assert field(run, "p99_us") > SLA_US


@pytest.mark.parametrize("system", ["linux_tuned", "ebbrt_tuned"])
def test_a_longer_delay_spaces_interrupts_batches_packets_and_saves_energy(system):
    delays_us = [2, 50, 100, 450]
    runs = [run_of("memcached", system, 100_000, us, 2.9) for us in delays_us]
    for us, run in zip(delays_us, runs, strict=True):
        for cpu in np.unique(run.events["cpu"]):
            own = (run.events["cpu"] == cpu) & (run.events["polls"] == 0)
            assert np.diff(run.events["t_ns"][own]).min() >= us * 1000 - 1
    assert np.all(np.diff([interrupts(run) for run in runs]) < 0)
    assert np.all(np.diff([run.events["rx_packets"].mean() for run in runs]) > 0)
    assert np.all(np.diff([field(run, "p99_us") for run in runs]) > 0)
    # Short delays save little: a held-back completion can cost a wake-up of its own.
    assert min(joules(runs[0]), joules(runs[1])) > joules(runs[2]) > joules(runs[3])


def test_a_lower_frequency_draws_less_and_slows_linux_more_than_the_library_os():
    slowdowns = {}
    for system in ("linux_tuned", "ebbrt_tuned"):
        runs = [run_of("memcached", system, 100_000, 20, ghz) for ghz in (2.9, 2.1, 1.3)]
        assert np.all(np.diff([watts(run) for run in runs]) < 0)
        assert np.all(np.diff([field(run, "p50_us") for run in runs]) > 0)
        slowdowns[system] = field(runs[-1], "p99_us") / field(runs[0], "p99_us")
        for run in runs:
            ghz = run.counters["cycles"].sum() / busy_ns(run).sum()
            assert ghz == pytest.approx(field(run, "dvfs_ghz"))
    assert slowdowns["ebbrt_tuned"] < 1.25 < 1.75 < slowdowns["linux_tuned"]


def test_the_governor_speeds_up_with_load():
    runs = [run_of("memcached", "linux_default", rps, None, None) for rps in (50_000, 150_000)]
    light, heavy = (run.counters["cycles"].sum() / busy_ns(run).sum() for run in runs)
    assert RECIPE.machine.min_ghz < light < heavy - 0.3 < RECIPE.machine.max_ghz


def test_a_polling_core_never_sleeps_and_draws_the_power_of_the_formula():
    recipe = edited("spin_fraction = 0.9", "spin_fraction = 1.0")
    run = simulate(replace(FIRST_REPEATS["netpipe", "ebbrt_poll", 64, None, 2.9], recipe=recipe))
    assert interrupts(run) == 0
    assert not any(run.counters[f"{state}_entries"].any() for state in ("c1", "c3", "c7"))
    assert busy_ns(run).sum() == pytest.approx(run.window_ns)
    power = recipe.machine.power
    uncore_w = power.uncore_w_per_v2 * (power.max_v**2 - power.min_v**2)
    core_w = power.core_w_per_ghz_v2 * 2.9 * power.max_v**2
    assert watts(run) == pytest.approx(power.package_w + uncore_w + core_w, rel=1e-3)


def test_longer_idle_periods_reach_deeper_sleep():
    brief, long = (run_of("memcached", "linux_tuned", 50_000, us, 2.9) for us in (2, 250))
    assert brief.counters["c1_entries"].sum() > 3 * brief.counters["c3_entries"].sum()
    assert long.counters["c3_entries"].sum() > 3 * long.counters["c1_entries"].sum()


def test_a_slowed_library_os_stays_busy_and_skips_interrupts():
    slow, fast = (run_of("nodejs", "ebbrt_tuned", None, 2, ghz) for ghz in (1.3, 2.9))
    assert interrupts(slow) < 0.1 * interrupts(fast)


@pytest.mark.parametrize("load", [50_000, 100_000, 150_000])
def test_memcached_fronts_rank_the_systems_as_on_real_hardware(load):
    runs = by_system("memcached", load)
    least_j = {
        system: min(joules(run) for run in own if field(run, "p99_us") <= SLA_US)
        for system, own in runs.items()
    }
    least_us = {system: min(field(run, "p99_us") for run in own) for system, own in runs.items()}
    assert least_j["ebbrt_tuned"] < least_j["linux_tuned"] < 0.85 * least_j["linux_default"]
    assert least_j["ebbrt_tuned"] < least_j["ebbrt_poll"]
    assert least_us["ebbrt_poll"] < least_us["ebbrt_tuned"] < least_us["linux_default"]
    assert least_us["linux_tuned"] < least_us["linux_default"]


@pytest.mark.parametrize(
    ("workload", "load"), [("netpipe", 64), ("netpipe", 8192), ("nodejs", None)]
)
def test_closed_loops_rank_the_systems_as_on_real_hardware(workload, load):
    runs = by_system(workload, load)
    ranked = sorted(runs, key=lambda s: min(joules(run) * run.window_ns for run in runs[s]))
    assert ranked == ["ebbrt_poll", "ebbrt_tuned", "linux_tuned", "linux_default"]


def test_large_messages_are_best_served_with_some_delay():
    runs = by_system("netpipe", 65_536)["linux_tuned"]
    assert field(min(runs, key=lambda run: joules(run) * run.window_ns), "itr_us") in (10, 20)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats = 2", "repeats = 2\nrepeets = 3", "repeets"),
        ('stack = "linux"', 'stack = "bsd"', "stacks.bsd"),
        ("unwind.ebbrt", "unwind.ebrt", "stacks.ebrt"),
        ("work.ebbrt", "# work.ebbrt", "work.ebbrt"),
        ("dvfs_ghz = [1.3,", "dvfs_ghz = [0.8,", "0.8 GHz"),
        ("entry_us = 14", "entry_us = 500", "shallowest first"),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_reason(old, new, message):
    with pytest.raises(ValidationError, match=message):
        edited(old, new)
