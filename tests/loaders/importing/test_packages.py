"""Traces from other machines: their packages, their energy unit, and restarts."""

import gzip
import json

import pytest

import jouletrace
from jouletrace.models.errors import UserError
from jouletrace.models.trace.packages import packages_text, parse_packages
from tests.loaders.formats.samples import (
    MS,
    START,
    STEP_J,
    TRACE_NAME,
    WINDOW_NAME,
    as_text,
    log_rows,
    pick,
    trace_name,
)

S = 1000 * MS
TICKS_30_J = 30 << 16


def machine(first_readings, step_ticks=TICKS_30_J):
    """A log for each core: 10 s at 30 W. Cores that start from one reading share a counter."""
    return {
        trace_name(core): as_text(
            log_rows(11, step=S, start=START + 5000 * core, energy=lambda n: first + step_ticks * n)  # noqa: B023
        )
        for core, first in enumerate(first_readings)
    }


A, B, C = 400_000_000, 1_500_000_000, 3_000_000_000


@pytest.mark.parametrize(
    ("first_readings", "packages"),
    [
        ([A, A, B, B], 2),
        ([A, B, A, B], 2),
        ([A, A, A, A], 1),
        ([A, B, C, A], 3),
        # Two counters that differ by less than either gains between its readings.
        ([A, A + TICKS_30_J // 2], 2),
        # The counter wraps between two readings.
        ([2**32 - TICKS_30_J * 3 - 9] * 2, 1),
    ],
    ids=["blocks", "alternate", "one socket", "three", "close", "wrap"],
)
def test_the_counters_tell_which_cores_share_a_package(lab, first_readings, packages):
    assert not lab.add(machine(first_readings)).problems
    assert pick(lab.run, "energy_j energy_packages status notes") == (
        (300 * packages, packages, "ok", None)
    )


def test_a_core_that_starts_late_is_compared_with_the_others_of_that_time(lab):
    def energy(n):
        return A + 1024 * n

    late = log_rows(5, start=START + 4000 * MS + 9, energy=lambda n: energy(n + 4000))
    lab.add({trace_name(0): as_text(log_rows(5001, energy=energy)), trace_name(1): as_text(late)})
    assert pick(lab.run, "energy_j status") == (5000 * STEP_J, "ok")


def test_cores_read_long_apart_cannot_be_placed_for_certain(lab):
    late = log_rows(start=START + 100 * S, energy=lambda n: B + n)
    lab.add({trace_name(0): as_text(log_rows()), trace_name(1): as_text(late)})
    assert lab.run["status"] == "suspect"
    assert "core 1 was read too long apart" in lab.run["notes"]


def test_given_packages_and_unit_correct_a_stored_run_and_stay(lab):
    lab.add(machine([A] * 4, TICKS_30_J // 4))
    assert pick(first := lab.run, "energy_j rapl_unit_j") == (75, 2**-16)
    assert lab.add(rapl_unit_j=2**-14).replaced == 1
    assert lab.add(packages="0-1,2-3").replaced == 1
    assert lab.add().already_present == 1
    assert pick(lab.run, "run_id energy_j rapl_unit_j") == (first["run_id"], 600, 2**-14)
    assert lab.run["notes"] == "the counters suggest --packages 0-3"


def test_packages_that_the_counters_contradict_are_suspect(lab):
    lab.add(machine([A, A, B, B]), packages="0-2:2,1-3:2")
    assert lab.run["status"] == "suspect"
    assert "suggest 0-1,2-3" in lab.run["notes"]


def test_packages_must_hold_every_core(lab):
    [problem] = lab.add(machine([A, A, B]), packages="0-1").problems
    assert "leaves out core 2" in problem.cause
    assert not lab.runs


def test_how_packages_are_written():
    assert parse_packages("0-1+8, 2-6:2") == ((0, 1, 8), (2, 4, 6))
    assert packages_text(((0, 1, 8), (2, 4))) == "0-1+8,2+4"


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ({"packages": "0-7;8-15"}, "cannot hold '0-7;8-15'"),
        ({"packages": "7-0"}, "cannot hold"),
        ({"packages": "0-7,7-15"}, "core 7 in two"),
        ({"rapl_unit_j": 14}, "not the joules in one tick"),
        ({"rapl_unit_j": float("nan")}, "not the joules in one tick"),
    ],
)
def test_a_bad_flag_is_refused(lab, flag, cause):
    with pytest.raises(UserError, match=cause):
        jouletrace.open(lab.store.root).import_(lab.folder, **flag)


def restarted(index_goes_on=False, pause_s=100):
    again = log_rows(start=START + pause_s * S)
    for row in again if index_goes_on else ():
        row[0] += 21
    return as_text(log_rows() + again)


@pytest.mark.parametrize("index_goes_on", [False, True])
def test_a_restart_is_not_a_wrap(lab, index_goes_on):
    [problem] = lab.add({TRACE_NAME: restarted(index_goes_on)}).problems
    assert (problem.line, "restarts" in problem.cause) == (22, True)
    assert pick(lab.run, "energy_j instructions status") == (40 * STEP_J, 40_000, "suspect")


def test_a_restart_on_every_core_of_a_package_costs_one_step(lab):
    lab.add({trace_name(core): restarted() for core in (0, 2)})
    assert lab.run["energy_j"] == 40 * STEP_J


def test_a_window_picks_one_run_from_a_log_that_restarts(lab):
    window = f"0 9 {START + 100 * S} {START + 101 * S}\n"
    assert not lab.add({TRACE_NAME: restarted(), WINDOW_NAME: window}).problems
    assert pick(lab.run, "energy_j status") == (20 * STEP_J, "ok")


def test_a_restart_with_an_earlier_clock_is_named(lab):
    first, *_ = lab.add({TRACE_NAME: restarted(pause_s=-100)}).problems
    assert (first.line, "restarts" in first.cause) == (22, True)
    assert pick(lab.run, "energy_j status") == (20 * STEP_J, "suspect")


@pytest.mark.parametrize(
    ("start", "warnings"), [(START + 5 * MS, 0), (START + 7, 1), (2 * START, 1)]
)
def test_another_run_under_the_same_name_is_not_taken_for_a_copy(lab, start, warnings):
    other = gzip.compress(as_text(log_rows(start=start)).encode())
    report = lab.add({TRACE_NAME: as_text(log_rows()), f"{TRACE_NAME}.gz": other})
    assert ["holds another run" in problem.cause for problem in report.problems] == [
        True
    ] * warnings


def test_a_trace_that_the_first_release_misread_is_corrected(lab):
    lab.add(machine([A] * 4))
    run_id = lab.run["run_id"]
    identity = {n: json.loads(lab.run["log_identity"])[n] for n in ("key", "parts", "stamp")}
    lab.overwrite(energy_j=600.0, log_identity=json.dumps(identity))
    assert lab.add().replaced == 1
    assert pick(lab.run, "run_id energy_j") == (run_id, 300)


def test_the_unit_applies_to_a_table_of_raw_ticks(lab):
    table = f"sys itr dvfs joules time\nlinux 2 0xd00 16384 {10 * MS}\n"
    lab.add({"old.csv": table}, rapl_unit_j=2**-14)
    assert lab.run["energy_j"] == 1
