"""Fits for any knob and any goal, and their agreement with Fronts."""

import io
import re
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import jouletrace as library
from jouletrace.api.fit import SharedFits, predicted_fronts
from jouletrace.api.pareto import fronts
from jouletrace.api.questions import ParetoQuestion
from jouletrace.callbacks.pages.model import PAGE
from jouletrace.callbacks.pages.pareto import PAGE as FRONTS
from jouletrace.loaders.store.catalog import Catalog
from rigs import generated_sweeps as generated
from rigs import views
from rigs.generated_sweeps import truth

QUICK = {"model": "timeline"}
SETTING = ["itr_us", "dvfs_ghz"]


def sweep(loop="open", **options):
    grid = {"delays_us": (2, 20, 100), "frequencies_ghz": (1.2, 1.8, 2.4, 3.0), "noise": 0.001}
    return generated.runs(loop, **(grid | options))


def metered(table):
    """Add a rarer percentile and two more meters."""
    table = table.assign(dram_energy_j=50.0, wall_power_w=100 + table.energy_j / table.time_s)
    return table.assign(**{"p99.9_us": 3 * table.p99_us}) if "p99_us" in table else table


def parameters(result):
    return result.rows.set_index("parameter")


def recommended(result):
    (row,) = result.rows[result.rows.recommended].to_dict("records")
    return row


def text(part):
    if isinstance(part, list | tuple):
        return "".join(map(text, part))
    return part if isinstance(part, str) else text(getattr(part, "children", None) or "")


def links(part):
    if isinstance(part, list | tuple):
        return {words: address for each in part for words, address in links(each).items()}
    if hasattr(part, "href"):
        return {text(part): part.href}
    return links(part.children) if getattr(part, "children", None) else {}


def page(store, link, stage="first"):
    return views.rendered(PAGE, Catalog(store._store), urlsplit(link).query, stage)


def test_the_command_the_library_and_the_page_give_one_answer(store_of, jouletrace, tmp_path):
    store = store_of(metered(sweep()).assign(knob_cstate="C6", power_cap_w=135))
    result = store.fit(cost="wall_power_w", sla="p99.9_us<=150", validate=True, **QUICK)
    flags = "fit --cost wall_power_w --sla p99.9_us<=150 --validate --model timeline --format csv"
    printed = jouletrace(*flags.split(), "--store", tmp_path / "store")
    rows = pd.read_csv(io.StringIO(printed.stdout))
    assert list(rows) == list(result.rows)
    assert rows.value.tolist() == pytest.approx(result.rows.value.tolist())
    assert result.answer in printed.stderr
    assert text(page(store, result.link).parts["headline"]).startswith(result.answer)
    exported = views.exported(PAGE, Catalog(store._store), urlsplit(result.link).query)
    assert exported.value.tolist() == pytest.approx(result.rows.value.tolist())
    layout = result.figure().layout
    assert (layout.yaxis.title.text, layout.yaxis2.title.text) == ("p99.9 (µs)", "wall power (W)")


@pytest.mark.filterwarnings("ignore:.*knob_threads is empty")
def test_a_link_keeps_its_sweep_when_larger_ones_arrive(store_of, tmp_path):
    store = store_of(sweep().assign(power_cap_w=95))
    link = store.fit(**QUICK).link
    pinned = views.form_of(PAGE, Catalog(store._store), "").pinned
    before = text(page(store, link).parts["headline"][0])
    larger = generated.runs(seed=2).assign(power_cap_w=135)
    more = pd.concat([larger.assign(knob_threads=4), larger, larger.assign(load=50_000)])
    more.to_csv(tmp_path / "more.csv", index=False)
    store.import_(tmp_path / "more.csv", campaign="lab")
    assert text(page(store, link).parts["headline"][0]) == before
    assert pinned.items() >= {"power_cap_w": ["95"], "variant": ["fixed"]}.items()


@pytest.mark.filterwarnings("ignore:.*--knob os splits them")
@pytest.mark.parametrize(("column", "asked"), [("knob_os", {}), ("os", {"knob": "os"})])
def test_other_knobs_are_held_named_and_chosen(store_of, column, asked):
    slow, cheap = sweep(alpha=0.4), sweep(alpha=-0.6)
    cheap["energy_j"] *= 0.8
    store = store_of(pd.concat([slow.assign(**{column: "a"}), cheap.assign(**{column: "b"})]))
    result = store.fit(**asked, **QUICK)
    alphas = parameters(result).loc["alpha"].set_index("knob_os").value
    assert alphas.to_dict() == pytest.approx({"a": 0.4, "b": -0.6}, abs=0.02)
    least = f"{cheap.energy_j.min():.1f} J"
    assert " · os a: " in result.answer and least in store.pareto(**asked).answer
    assert f"os b: {least}" in result.answer.partition("A better setting was measured")[2]
    there = links(page(store, result.link).parts["headline"])["Fit the model there"]
    chosen = store.fit(where="os=b", **asked, **QUICK)
    assert set(chosen.rows.knob_os) == {"b"} and "A better setting" not in chosen.answer
    assert text(page(store, there).parts["headline"]).startswith(chosen.answer)


@pytest.mark.parametrize(
    ("asked", "true_cost", "limit_us"),
    [
        ({"sla_us": 45}, lambda run: run["energy_j"], 45),
        ({"cost": "wall_power_w", "sla": "p99.9_us<=135"}, lambda r: 100 + r["energy_j"] / 10, 45),
        ({"cost": "energy_j+dram_energy_j", "sla_us": 45}, lambda run: run["energy_j"] + 50, 45),
    ],
)
def test_an_untried_setting_that_is_truly_better_is_recommended(
    store_of, asked, true_cost, limit_us
):
    store = store_of(metered(sweep(frequencies_ghz=(1.2, 1.5, 2.7, 3.0))))
    result = store.fit(best=True, **asked)
    best, cost = recommended(result), asked.get("cost", "energy_j")
    real = truth("open", best["itr_us"], best["dvfs_ghz"])
    # The true optimum: at ITR 2, the work must take under 43.4 µs, which needs 1.77 GHz.
    assert (best["source"], best["dvfs_ghz"]) == ("predicted", 1.8) and real["p99_us"] <= limit_us
    assert best[cost] == pytest.approx(true_cost(real), rel=0.005)
    front = store.pareto(**asked).rows
    assert result.rows[cost].iloc[0] == front[cost][front.least_energy].item()


def test_what_a_link_pins_as_none_is_no_fault_on_other_pages(store_of):
    store = store_of(sweep())
    assert "power_cap_w=none" in store.fit(**QUICK).link
    assert not views.form_of(FRONTS, Catalog(store._store), "power_cap_w=none").notices
    assert views.form_of(PAGE, Catalog(store._store), "power_cap_w=55").notices


def test_a_sum_of_energies_is_fitted_per_second(store_of):
    table = metered(sweep())
    table.loc[table.itr_us == 20, ["time_s", "energy_j", "dram_energy_j", "ref_cycles"]] *= 2
    found = parameters(store_of(table).fit(cost="energy_j+dram_energy_j", **QUICK)).value
    assert found[["P_static", "beta"]].tolist() == pytest.approx(
        [generated.STATIC_W + 5, 0.5], 0.05
    )


def test_a_measured_setting_that_the_model_takes_for_an_outlier_still_wins(store_of):
    table = pd.concat([sweep(seed=seed) for seed in range(3)], ignore_index=True)
    (lucky, *_) = table.index[(table.itr_us == 20) & (table.dvfs_ghz == 2.4)]
    table.loc[lucky, "energy_j"] *= 0.1
    store = store_of(table)
    result, front = store.fit(best=True), store.pareto()
    assert [recommended(result)[name] for name in ("source", *SETTING)] == ["measured", 20, 2.4]
    assert front.answer.partition(": ")[2] in result.answer
    tie = "ties with 1.2 GHz and 5 more, within the noise"
    assert result.remarks[0].endswith(tie) and front.remarks[0].endswith(tie)


def test_the_model_is_not_believed_near_a_setting_whose_mean_broke_the_sla(store_of):
    table = pd.concat([sweep(seed=seed) for seed in range(3)], ignore_index=True)
    table.loc[table.index[table.dvfs_ghz == 1.2][:3], "p99_us"] = 9000
    rows = store_of(table).fit(best=True).rows
    assert rows.dvfs_ghz.min() >= 1.5


def test_settings_that_shed_load_teach_the_model_nothing(store_of):
    table = generated.runs(noise=0.001).assign(achieved_rps=generated.RATE_RPS)
    is_shed = (table.dvfs_ghz < 1.6) & table.itr_us.isin([20, 50]) | (table.dvfs_ghz == 1.2)
    table.loc[is_shed, ["achieved_rps", "energy_j"]] /= 2
    store = store_of(table)
    result = store.fit(**QUICK)
    assert parameters(result).value.beta == pytest.approx(0.5, abs=0.1)
    assert any("under 95% of the load: 8 runs" in remark for remark in result.remarks)
    grid = views.exported(PAGE, Catalog(store._store), "rows=grid")
    near = grid[grid.itr_us.between(20, 50) & (grid.dvfs_ghz < 1.6)]
    assert len(near) and not near.served_load.any() and not near.on_front.any()
    assert recommended(store.fit(best=True))["energy_j"] >= 0.99 * table.energy_j[~is_shed].min()


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"sla": "dram_energy_j<=60", "sla_us": 45}, "dram energy ≤ 60 J"),
        ({"cost": "ref_cycles", "sla_us": 45}, "reference cycles"),
    ],
)
def test_what_the_model_cannot_predict_is_said_and_a_measured_setting_wins(store_of, asked, words):
    store = store_of(metered(sweep(frequencies_ghz=(1.2, 1.5, 2.7, 3.0))))
    result, front = store.fit(best=True, **asked), store.pareto(**asked).rows
    assert f"the model cannot predict {words}" in result.remarks[0]
    best = recommended(result)
    assert [best[name] for name in SETTING] == front[front.least_energy][SETTING].iloc[0].tolist()


def test_with_nothing_inside_the_sla_the_nearest_miss_is_named(store_of):
    result = store_of(sweep()).fit(best=True, sla_us=5)
    assert (
        "no measured setting meets p99 ≤ 5 µs. The nearest miss is ITR 2 µs, 3 GHz" in result.answer
    )
    assert not result.rows.recommended.any()


@pytest.mark.parametrize("busy", [True, False])
def test_watts_with_no_joules_and_no_latency_are_fitted_as_far_as_they_go(store_of, tmp_path, busy):
    table = sweep(busy=busy).assign(power_w=lambda runs: runs.energy_j / runs.time_s)
    store = store_of(table.drop(columns=["energy_j", "p99_us", *([] if busy else ["time_s"])]))
    result = store.fit(cost="power_w")
    assert set(result.rows.model) == {"timeline", "extended", "corrected"}
    assert "only power is fitted" in str(result.remarks) and "not tested" in result.remarks[0]
    found = parameters(result).query("model == 'timeline'")
    assert (found.value.P_static, found.unit.P_static) == (pytest.approx(20, rel=0.02), "W")
    if busy:
        assert found.value[["alpha", "beta"]].tolist() == pytest.approx([-0.3, 0.5], abs=0.03)
    else:
        assert np.isnan(found.value.alpha) and "β − α" in found.note.beta
        assert not found.identified.beta and found.value.beta == pytest.approx(0.8, abs=0.03)
    (tmp_path / "next.csv").write_text("itr_us,dvfs_ghz\n50,2.1\n")
    (watts,) = store.fit(cost="power_w", predict=tmp_path / "next.csv").rows.power_w
    assert watts == pytest.approx(truth("open", 50, 2.1)["energy_j"] / 10, rel=0.005)
    drawn = [name for s in PAGE.stages for name in page(store, result.link, s).figures]
    assert "front" not in drawn and ("split" in drawn) == busy and "exponents" in drawn


def test_the_only_latency_is_fitted_in_its_own_unit(store_of, tmp_path):
    table = sweep()
    store = store_of(table.assign(queue_ms=table.pop("p99_us") / 1000))
    (tmp_path / "next.csv").write_text("itr_us,dvfs_ghz\n50,2.1\n")
    rows = store.fit(sla="queue_ms<=0.1", predict=tmp_path / "next.csv").rows
    assert rows.queue_ms.item() == pytest.approx(truth("open", 50, 2.1)["p99_us"] / 1000, rel=0.01)


def test_a_closed_loop_minimises_energy_times_time_and_names_the_least_energy_too(store_of):
    table = sweep("closed", beta=2)
    store = store_of(table)
    result, least = store.fit(best=True), table.loc[table.energy_j.idxmin()]
    real = [truth("closed", 2, ghz / 10, beta=2) for ghz in range(12, 31)]
    least_js = min(run["energy_j"] * run["time_s"] for run in real)
    assert recommended(result)["edp_js"] == pytest.approx(least_js, rel=0.01)
    assert recommended(result)["dvfs_ghz"] != least.dvfs_ghz
    named = f"ITR {least.itr_us:g} µs, {least.dvfs_ghz:g} GHz"
    assert named in store.pareto().answer
    assert named in result.answer.partition("the default cost here is energy × time")[2]
    assert "default cost" not in store.fit(best=True, cost="energy_j").answer


def test_a_sweep_too_small_to_fit_still_names_its_best(lab):
    asked = {"where": {"threads": 2, "cstate": "C6"}}
    with pytest.raises(library.UserError, match=r"(?s)ITR 100 µs, 1.2 GHz.*Measure next"):
        lab.fit(**asked)
    words = text(page(lab, "?where=threads=2&where=cstate=C6").parts["headline"])
    assert lab.pareto(**asked).answer.partition(": ")[2] in words and "Measure next" in words


def test_no_frequency_is_asked_for_that_was_already_too_slow(store_of):
    table = sweep(delays_us=[20], frequencies_ghz=(1.4, 2.2))
    store = store_of(table.assign(achieved_rps=table.load * [0.5, 1]))
    with pytest.raises(library.UserError) as refusal:
        store.fit()
    asked_ghz = re.findall(r"at ([\d.]+) GHz", str(refusal.value).partition("Measure next")[2])
    assert len(asked_ghz) == 4 and min(map(float, asked_ghz)) > 1.4


def test_filters_that_leave_no_run_are_named_as_the_cause(store_of):
    table = sweep()
    store = store_of(table[(table.itr_us != 20) | (table.dvfs_ghz != 1.2)])
    with pytest.raises(library.UserError, match="no run at both that ITR and that DVFS"):
        page(store, "?itr_us=20&dvfs_ghz=1.2")


def test_predicted_fronts_follow_the_goal_and_share_fits(store_of):
    catalog, kept = Catalog(store_of(metered(sweep()))._store), {}

    def remember(key, compute):
        return kept.get(repr(key)) or kept.setdefault(repr(key), compute())

    def front(**asked):
        [(pareto, _)] = fronts(catalog, ParetoQuestion.parse(asked)).found
        return [rows for _, rows in predicted_fronts(pareto, SharedFits(remember))]

    (wall,) = front(cost="wall_power_w", sla="p99.9_us<=135")
    assert wall["p99.9_us"].max() <= 135 and wall.wall_power_w.is_monotonic_decreasing
    assert wall.wall_power_w.min() == pytest.approx(
        100 + truth("open", 2, 1.8)["energy_j"] / 10, 0.01
    )
    each_fit = len(kept)
    front(cost="wall_power_w", sla="p99.9_us<=500")
    assert len(kept) == each_fit
    assert front(sla_us=45)[0].p99_us.max() <= 45 and len(kept) == 2 * each_fit
    assert front(cost="ref_cycles") == []


def test_a_kept_fit_outlives_new_runs_unless_they_change_its_numbers():
    kept, table = {}, sweep()
    shared = SharedFits(
        lambda key, compute: kept.get(repr(key)) or kept.setdefault(repr(key), compute())
    )
    first = shared.fit(generated.sweep_of(table), "timeline")
    assert shared.fit(generated.sweep_of(table[::-1].reset_index(drop=True)), "timeline") is first
    table.loc[table.index[-1], "energy_j"] *= 1 + 1e-12
    assert shared.fit(generated.sweep_of(table), "timeline") is not first
