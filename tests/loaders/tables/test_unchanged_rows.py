"""Rows that the store holds just as they read are found by column. No other row may be."""

import numpy as np

from jouletrace.loaders.importing import unchanged_rows
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.corrections import update_runs
from jouletrace.loaders.store.segments import runs_to_table
from jouletrace.loaders.store.store import Action


def run(number, **fields):
    labels = {"campaign": "c", "workload": f"w{number % 3}", "system": "s", "has_trace": False}
    return labels | {"run_id": f"r{number}", "energy_j": 1.0 + number, "fan": 2.5} | fields


def test_only_equal_runs_are_unchanged_in_any_order_and_segment(lab, monkeypatch):
    monkeypatch.setattr(unchanged_rows, "_ROW_GROUPS_AT_ONCE", 2)
    commit(lab.store, lambda _: Change([run(n) for n in range(20_000)]))
    commit(lab.store, lambda _: Change([run(20_000), run(20_001, fan="off")]))
    update_runs(lab.store, {"r20000": {"energy_j": 9.0}}, Action("edit"))
    changed = {
        7: {"energy_j": 8.000000001},
        9000: {"fan": None},
        19_999: {"p99_us": 5.0},
        20_000: {"energy_j": 9.0},
        20_001: {"fan": 0.0},
        20_002: {},
    }
    numbers = np.random.default_rng(0).permutation(20_003).tolist()
    read = runs_to_table([run(n, source=f"moved.csv:{n}", **changed.get(n, {})) for n in numbers])
    is_unchanged = unchanged_rows.find_unchanged(Catalog(lab.store), read)
    assert sorted(np.array(numbers)[~is_unchanged]) == list(changed)


def test_a_new_row_is_not_taken_for_an_unchanged_one_with_its_numbers(lab):
    table = "system,itr_us,energy_j,p99_us\na,10,5,\n"
    lab.add({"runs.csv": table})
    report = lab.add({"runs.csv": table + "a,10,5,80\n"})
    assert (report.added, report.replaced, report.already_present) == (1, 0, 1)


def test_a_converted_result_is_sought_as_it_was_written(lab):
    lab.add({"a.csv": "system,itr_us,energy_j\na,10,1.5e-05\n"})
    report = lab.add({"b.csv": "system,itr_us,energy_kj\na,10,1.5e-05\n"}, ["b.csv"])
    assert (report.added, report.replaced) == (0, 1) and lab.run["energy_j"] == 0.015
