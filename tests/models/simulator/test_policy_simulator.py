"""The simulated server's mechanisms, and the papers' findings that follow from them."""

import tomllib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from jouletrace.loaders.importing.simulating import built_in_path
from jouletrace.models.policies import metronome
from jouletrace.models.policies.carb import Action
from jouletrace.models.simulator.policy import PolicyRecipe, plan_policy_runs, simulate_policy
from jouletrace.models.simulator.policy.clock import Clock
from jouletrace.models.simulator.policy.napi import NapiCore
from jouletrace.models.simulator.policy.servers import serve
from jouletrace.models.trace import markers as kinds

VALUES = tomllib.loads(built_in_path("policies").read_text("utf-8"))
SYSTEMS = VALUES["workloads"]["bursty"]["systems"]
SEEDS = range(5)
SLA_US = 1000
NO_WORK = {"instructions": 0, "llc_misses": 0}
FREE_WAKEUPS = {"late_us": 0, "jitter_us": 0.2, "wakeup": NO_WORK}


def plan(workload, system, load, seed=0, **tables):
    changed = {name: VALUES[name] | table for name, table in tables.items()}
    plans = plan_policy_runs(PolicyRecipe.model_validate(VALUES | {"seed": seed} | changed))
    own = next(each for each in plans if (each.workload, each.system) == (workload, system))
    return replace(own, load=load)


@cache
def run(*key):
    return simulate_policy(plan(*key))


def joules(simulated):
    return simulated.energy["energy_j"].sum()


def busy_cores(simulated):
    ticks = simulated.counters["ref_cycles"].sum()
    return ticks * 1e6 / VALUES["machine"]["tsc_khz"] / simulated.window_ns


def marked(simulated, kind, column="value", cpu=None):
    markers = simulated.markers
    own = (markers["kind"] == kind) & (cpu is None or markers["cpu"] == cpu)
    return markers[column][own]


def napi_core(arrivals_us, **napi):
    """A core on which a packet takes 1 µs, its request 2 µs, and nothing else any time."""
    own = plan(
        *("steady", "performance", 1000),
        machine={"cycles_per_instruction": 3.2},
        napi=dict.fromkeys(("interrupt", "poll", "wakeup"), NO_WORK)
        | {"packet": {"instructions": 1000, "llc_misses": 0}, **napi},
        requests={"kernel_work": {"instructions": 2000, "llc_misses": 0}},
    )
    markers = []
    core = NapiCore(own, Clock(3.2, 0, markers))
    core.serve(np.array(arrivals_us) * 1e3, np.ones(len(arrivals_us)), own.to_ns)
    events = core.finish().events
    return events, (np.array(core.replies_ns) / 1e3).tolist(), [kind for _, _, kind, _ in markers]


def test_a_packet_that_arrives_during_a_poll_is_taken_in_polling_mode():
    events, replies_us, _ = napi_core([0, 0.5, 1.5])
    assert (events["first_poll_packets"].tolist(), events["later_poll_packets"].tolist()) == (
        [1],
        [2],
    )
    assert replies_us == pytest.approx([5, 7, 9])


def test_an_interrupt_waits_for_the_delay_and_preempts_the_application():
    events, replies_us, _ = napi_core([0, 1.5], itr_us=2)
    assert events["t_ns"].tolist() == [0, 2000]
    assert replies_us == pytest.approx([4, 6])


def test_ksoftirqd_takes_over_from_a_long_softirq_and_lets_the_application_run():
    events, replies_us, markers = napi_core([0] * 12, poll_packets=2, softirq_polls=3)
    assert markers.count(kinds.KSOFTIRQD_WAKEUP) == 1
    assert events["polls"].tolist() == [0, 1, 1, 1]
    assert events["rx_packets"].tolist() == [6, 2, 2, 2]
    assert (replies_us[0], replies_us[-1]) == pytest.approx((10, 36))
    assert napi_core([0] * 12, poll_packets=2, softirq_polls=6)[1][0] == pytest.approx(14)


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_request_is_received_and_answered_once(system):
    simulated = run("bursty", system, 80_000, 0)
    assert len(simulated.latencies["t_ns"]) == 80_000 * 0.129
    # A few are under way at each end of the window.
    for name in ("rx_packets", "tx_packets"):
        assert simulated.events[name].sum() == pytest.approx(80_000 * 0.129, abs=15)
    assert simulated.latencies["latency_ns"].min() > 9000
    assert simulated.counters["ref_cycles"].max() <= VALUES["machine"]["tsc_khz"] + 1
    performance = run("bursty", "performance", 80_000, 0)
    assert np.array_equal(simulated.latencies["t_ns"], performance.latencies["t_ns"])


def test_a_seed_fixes_a_run():
    again, other = simulate_policy(plan("bursty", "nmap", 80_000)), run("bursty", "nmap", 80_000, 1)
    assert again.fields == run("bursty", "nmap", 80_000, 0).fields != other.fields


def test_the_load_follows_its_shape():
    t_ms = run("bursty", "performance", 80_000, 0).latencies["t_ns"] / 1e6 % 43
    assert ((t_ms >= 18) & (t_ms < 25)).mean() == pytest.approx(7 * 40 / (7 * 40 + 36), abs=0.01)


def test_the_frequency_changes_late_and_never_twice_in_520_us():
    simulated = run("bursty", "nmap-simple", 80_000, 0)
    gaps_ns, delays_ns = [], []
    for cpu in range(VALUES["cores"]):
        changes_ns = marked(simulated, kinds.FREQUENCY_KHZ, "t_ns", cpu)[1:]
        asked_ns = marked(simulated, kinds.NMAP_INTENSIVE, "t_ns", cpu)
        gaps_ns += np.diff(changes_ns).tolist()
        delays_ns += (changes_ns[np.searchsorted(changes_ns, asked_ns)] - asked_ns).tolist()
    assert (min(gaps_ns), min(delays_ns)) == pytest.approx((520_000, 10_000), abs=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_under_bursts_nmap_meets_the_sla_that_ondemand_misses_for_less_than_performance(seed):
    ondemand, nmap, performance = (
        run("bursty", system, 80_000, seed) for system in ("ondemand", "nmap", "performance")
    )
    assert ondemand.fields["p99_us"] > SLA_US >= nmap.fields["p99_us"]
    assert joules(ondemand) < joules(nmap) < 0.9 * joules(performance)


def test_ondemand_misses_because_it_is_late_and_nmap_helps_because_it_is_told():
    quick = simulate_policy(plan("bursty", "ondemand", 80_000, governor={"period_us": 200}))
    assert quick.fields["p99_us"] < SLA_US
    deaf = simulate_policy(plan("bursty", "nmap", 80_000, nmap={"ni_packets": 10**6}))
    assert deaf.fields["p99_us"] == run("bursty", "ondemand", 80_000, 0).fields["p99_us"]


@pytest.mark.parametrize("seed", SEEDS)
def test_at_low_load_carb_settles_on_fewer_cores_with_a_lower_tail(seed):
    carb, spread = (run("steady", system, 12_000, seed) for system in ("carb", "performance"))
    assert marked(carb, kinds.ACTIVE_CORES).max() <= 3
    assert carb.events["cpu"].max() <= 2
    assert carb.fields["p95_us"] < 0.8 * spread.fields["p95_us"]
    assert carb.counters["c6_entries"].sum() < spread.counters["c6_entries"].sum() / 5


def test_without_deep_sleep_carb_gains_nothing():
    shallow = {"sleep_states": VALUES["machine"]["sleep_states"][:1]}
    carb, spread = (
        simulate_policy(plan("steady", system, 12_000, machine=shallow)).fields["p95_us"]
        for system in ("carb", "performance")
    )
    assert carb >= spread


def test_carb_takes_all_cores_an_epoch_after_a_burst():
    carb = run("varying", "carb", 30_000, 0)
    assert marked(carb, kinds.CARB_KINDS[Action.BURST], "t_ns").tolist() == [225_000_000]
    changes_ns, cores = (marked(carb, kinds.ACTIVE_CORES, name) for name in ("t_ns", "value"))
    assert cores[changes_ns < 225e6][-1] < cores[changes_ns == 225e6][0] == VALUES["cores"]


def short_metronome(load, seed=0, **changes):
    steady = VALUES["workloads"]["steady"] | {"warmup_ms": 5, "window_ms": 40}
    return plan("steady", "metronome", load, seed, metronome=changes, workloads={"steady": steady})


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_metronomes_vacations_follow_its_equations(seed):
    vacations_us, _, _ = serve(short_metronome(500, seed, **FREE_WAKEUPS)).cycles_us
    assert vacations_us.mean() == pytest.approx(metronome.low_load_vacation_us(30, 3), rel=0.08)
    vacation_us, busy_us, short_us = serve(
        short_metronome(400_000, seed, **FREE_WAKEUPS)
    ).cycles_us.mean(axis=1)
    # 200K requests/s for each queue, of 5,500 instructions and 15 misses.
    load = 0.2 * (5500 * 1.2 / 3.2 + 15 * 80) / 1e3
    assert busy_us == pytest.approx(metronome.mean_busy_us(vacation_us, load), rel=0.06)
    assert vacation_us == pytest.approx(metronome.high_load_vacation_us(short_us, 500, 3), rel=0.06)


def test_metronomes_vacations_have_the_papers_distribution_when_both_sleeps_are_equal():
    equal = FREE_WAKEUPS | {"vacation_us": 50 / 3, "long_sleep_us": 50, "smoothing": 0}
    vacations_us = serve(short_metronome(500, **equal | {"jitter_us": 1.5})).cycles_us[0]
    for x_us in (5, 15, 25, 40):
        expected = metronome.high_load_vacation_cdf(x_us, 52, 52, 3)
        assert (vacations_us <= x_us).mean() == pytest.approx(expected, abs=0.06)


def test_metronomes_cpu_use_follows_the_load_and_pollings_does_not():
    used = [busy_cores(simulate_policy(short_metronome(rps))) for rps in (5000, 150_000, 400_000)]
    assert used[0] < 0.4 < used[1] < 1 < used[2] < 2
    assert busy_cores(run("steady", "busy_poll", 12_000, 0)) == pytest.approx(2)
