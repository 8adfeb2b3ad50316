"""Causes on a made-up machine and on the simulator, where the truth is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import jouletrace as library
from jouletrace.callbacks.pages import pareto
from jouletrace.callbacks.pages.compare import PAGE
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.true_causes import true_parts
from rigs.views import exported, rendered, view_and_notices

COUNTERS = ["instructions", "cycles", "cpu_busy_s"]


def sweep(campaign, without=()):
    """A machine that draws 30 W, and 0.5 nJ × GHz² for each cycle. Its default runs at 2.4 GHz."""
    settings = [*product((10, 50, 200), (1.2, 1.6, 2.0, 2.8)), ("adaptive", "governor")]
    rows = []
    for (itr_us, dvfs_ghz), repeat in product(settings, range(2)):
        delay_us, ghz = (5, 2.4) if itr_us == "adaptive" else (itr_us, dvfs_ghz)
        instructions = 4e10 * (1 + 10 / (delay_us + 10))
        cycles = instructions * (0.8 + 0.2 * ghz)
        rows.append(
            {"system": "default" if itr_us == "adaptive" else "tuned", "repeat": repeat}
            | {"itr_us": itr_us, "dvfs_ghz": dvfs_ghz, "interrupts": 4e7 / delay_us}
            | {"instructions": instructions, "cycles": cycles, "cpu_busy_s": cycles / ghz / 1e9}
            | {"energy_j": 30 * 20 + cycles * 0.5e-9 * ghz**2 + repeat - 0.5}
        )
    about = {"campaign": campaign, "workload": "kv", "load": 1e5, "achieved_rps": 1e5}
    runs = pd.DataFrame(rows).assign(**about, time_s=20, cores=8, p99_us=200)
    return runs.drop(columns=list(without))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    campaigns = [
        sweep("all"),
        sweep("bare", [*COUNTERS, "interrupts"]),
        sweep("no-busy", ["cpu_busy_s"]),
        sweep("only-busy", ["instructions", "cycles"]),
        sweep("no-energy", ["energy_j"]),
        sweep("wall").assign(wall_power_w=lambda runs: runs.energy_j / 10 + 40, energy_j=None),
        sweep("two").iloc[[16, 17, 24, 25]],
        sweep("no-default").iloc[:24],
    ]
    folder = tmp_path_factory.mktemp("explain")
    pd.concat(campaigns).to_csv(folder / "runs.csv", index=False)
    library.open(folder / "store").import_(folder / "runs.csv")
    return folder / "store"


@pytest.fixture
def store(folder):
    return library.open(folder)


def slow(store, campaign):
    return store.runs(campaign=campaign, itr_us=200, dvfs_ghz=1.2)


def parts(result):
    return result.rows.set_index("part").energy_j


def test_the_parts_are_the_true_ones(store):
    result = store.explain(slow(store, "all").run_id[0])
    instructions, cpi, price = np.log([(1 + 10 / 210) / (1 + 10 / 15), 1.04 / 1.28, 0.25])
    runs = store.runs(campaign="all")
    total_j = slow(store, "all").energy_j.mean() - runs.energy_j[runs.system == "default"].mean()
    shares = np.array([0, instructions, cpi, price, 0, 0]) / (instructions + cpi + price)
    assert list(result.rows) == ["part", "energy_j"]
    assert parts(result).to_numpy() == pytest.approx(total_j * shares, abs=0.5)
    assert list(parts(result).index) == [
        *("static power", "work per request", "cycles per instruction"),
        *("cost of a cycle", "sleep", "unexplained"),
    ]
    assert "8M interrupts become 200,000, instructions fall by 37%" in result.answer
    assert "finds 30.0 W of static power" in " ".join(result.remarks)


@pytest.mark.parametrize(
    ("campaign", "named", "unsaid"),
    [
        ("bare", ["run time"], ["interrupts", "instructions", "busy", "The fit"]),
        ("two", ["run time"], ["The fit"]),
        # Nothing says what frequency the governor chose.
        ("no-busy", ["static power", "work per request", "cycles per instruction"], ["clock"]),
        ("only-busy", ["static power", "busy time", "sleep"], ["instructions", "clock"]),
    ],
)
def test_missing_counters_shorten_the_story(store, campaign, named, unsaid):
    result = store.explain(slow(store, campaign).run_id[1])
    assert list(parts(result).index) == [*named, "unexplained"]
    assert parts(result).sum() == pytest.approx(
        parts(store.explain(slow(store, "all").run_id[0])).sum()
    )
    assert [word for word in unsaid if word in result.answer] == []


def test_another_meters_watts_are_split_as_joules(store):
    wall, package = (store.explain(slow(store, name).run_id[0]) for name in ("wall", "all"))
    assert parts(wall).to_numpy() == pytest.approx(2 * parts(package).to_numpy(), abs=0.5)
    assert "in wall power × time" in wall.answer


def test_any_two_settings_can_be_set_against_each_other_either_way(store):
    first, last = store.runs(campaign="all", system="tuned").run_id.iloc[[0, -1]]
    there, back = store.explain(last, against=first), store.explain(first, against=last)
    assert parts(there).to_numpy() == pytest.approx(-parts(back).to_numpy(), abs=1e-9)
    assert set(parts(store.explain(first, against=first))) == {0}


def test_what_cannot_be_explained_is_refused_with_a_reason(store, folder):
    with pytest.raises(library.UserError, match="no run 'nope'"):
        store.explain("nope")
    with pytest.raises(library.UserError, match="--against"):
        store.explain(run_id := slow(store, "no-default").run_id[0])
    with pytest.raises(library.UserError, match="No energy was measured"):
        store.explain(unmetered := slow(store, "no-energy").run_id[0])
    # One click on a point still shows what there is.
    catalog = Catalog(Store(folder))
    assert "waterfall" in rendered(PAGE, catalog, f"run={run_id}").figures
    view = rendered(PAGE, catalog, f"run={unmetered}")
    assert not view.figures and "Instructions per request" in repr(view.parts["measured"])
    assert "no run 'nope'" in view_and_notices(PAGE, catalog, "run=nope")[1][0]


def test_a_point_on_fronts_leads_to_its_causes_against_the_baseline_chosen(store, folder):
    runs, catalog = store.runs(campaign="all"), Catalog(Store(folder))
    default, best = runs.run_id[0], slow(store, "all").run_id
    search = f"campaign=all&baseline=tuned&point={default}"
    drawer = repr(rendered(pareto.PAGE, catalog, search).parts["drawer"])
    assert any(f"run={default}&against={each}" in drawer for each in best)


def test_the_command_the_library_and_the_link_agree(store, folder, jouletrace):
    result = store.explain(run_id := slow(store, "all").run_id[0])
    printed = jouletrace("explain", run_id, "--store", folder, "--format", "json")
    pd.testing.assert_frame_equal(pd.DataFrame(printed.rows), result.rows)
    assert result.answer in printed.stderr and "From the fit alone: cost of" in printed.stderr
    rows = exported(PAGE, Catalog(Store(folder)), result.link.partition("?")[2])
    pd.testing.assert_frame_equal(rows, result.rows)
    steps = [bar for bar in result.figure().data if bar.type == "bar"]
    assert steps[-2].base[0] + steps[-2].x[0] == pytest.approx(steps[-1].x[0])


@pytest.mark.parametrize(
    ("workload", "load", "against", "run", "largest"),
    [
        (
            "memcached",
            50_000,
            ("linux_tuned", 50, 2.9),
            ("linux_tuned", 50, 1.3),
            "sleep",
        ),
        (
            "memcached",
            100_000,
            ("linux_tuned", 2, 2.1),
            ("ebbrt_tuned", 2, 2.1),
            "work per request",
        ),
        ("netpipe", 64, ("linux_tuned", 40, 2.0), ("linux_tuned", 2, 2.0), "static power"),
    ],
)
def test_the_causes_are_the_simulators(demo_store, workload, load, against, run, largest):
    store = library.open(demo_store)
    runs = store.runs(workload=workload, load=load).set_index(
        ["system", "itr_us", "dvfs_ghz"], drop=False
    )
    a, b = (runs[runs.index == key].iloc[0] for key in (against, run))
    result, truth = store.explain(b.run_id, against=a.run_id), pd.Series(true_parts(a, b))
    assert set(result.rows.origin) == {"simulated"}
    assert truth.abs().idxmax() == parts(result).abs().idxmax() == largest
    # What the fit misses is shown as unexplained, and is not given to another cause.
    moved_j, unexplained_j = truth.abs().sum(), abs(parts(result)["unexplained"])
    assert (parts(result) - truth).abs().max() < unexplained_j + 0.05 * moved_j
    assert unexplained_j < 0.2 * moved_j


def test_traces_add_distributions_and_a_link_to_both_timelines(demo_store):
    catalog = Catalog(Store(demo_store))
    runs = library.open(demo_store).runs(workload="memcached", load=50_000)
    a, b = runs.run_id[runs.system == "linux_default"].iloc[0], runs.run_id.iloc[-1]
    search = f"run={b}&against={a}"
    assert f"timeline?run={a}&run={b}" in repr(rendered(PAGE, catalog, search).parts["measured"])
    assert list(rendered(PAGE, catalog, search, "late").figures) == ["gaps", "batches"]
    opening = rendered(PAGE, catalog, "")
    assert "with ebbrt_tuned than with linux_tuned" in repr(opening.parts["headline"])
    assert opening.is_simulated and list(opening.figures) == ["plane", "fronts"]
