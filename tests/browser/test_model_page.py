import pandas as pd
import pytest

from rigs.generated_sweeps import runs
from rigs.servers import fetch, serving
from tests.needs import run_command

SWEEP = "workload=memcached&load=200000&system=linux_tuned"


def lines(tab, meta):
    return [trace["y"] for trace in tab.traces("curves") if trace["meta"] == meta]


def test_the_page_agrees_with_the_command_and_answers_what_if(real, study_store):
    # `where` keeps the other loads out of the comparison, which would bootstrap each of them.
    real.open(f"/model?{SWEEP}&sla_us=200&where=load=200000")
    flags = "--workload", "memcached", "--load", 200000, "--system", "linux_tuned"
    printed = run_command(
        "fit",
        "--store",
        study_store,
        *flags,
        "--model",
        "corrected",
        "--validate",
        "--format",
        "csv",
    )
    assert real.page.locator(".figure:visible").count() == 1
    for summary in real.page.locator(".more.model > summary").all():
        summary.click()
    assert real.download("[data-action=csv]").decode().splitlines() == printed.splitlines()
    fitted = {row["parameter"]: float(row["value"]) for row in real.csv_rows()}
    assert f"α = {fitted['alpha']:.2f}".replace("-", "−") in real.text(".meaning")
    assert f"{fitted['P_static']:.1f}\N{NO-BREAK SPACE}W" in real.text(".equations")
    assert f"{fitted['cv_time_covered_pct']:.0f} / " in real.text(".scores")
    assert "within p99 ≤ 200 µs" in real.text()
    assert "costs ebbrt_tuned less time than linux_tuned" in real.text(".finding")
    assert real.page.locator(".figure:visible").count() == 6

    real.plot("residuals").scroll_into_view_if_needed()
    real.click_at(*real.pixel("residuals", 0, 1, 2))
    assert (real.parameters["at_itr_us"], real.parameters["at_dvfs_ghz"]) == (["10"], ["1.7"])
    assert "measured" in real.text(".whatif tbody tr")
    real.type("at_dvfs_ghz", "3.4")
    assert "Outside the measured range" in real.text(".whatif tbody tr")
    real.choose("rows", "What if")
    (row,) = real.csv_rows()
    assert (row["itr_us"], row["dvfs_ghz"]) == ("10", "3.4")
    assert f"{float(row['energy_j']):,.0f}" in real.text(".whatif tbody tr")


def test_sliders_redraw_the_curves_and_a_link_keeps_them(demo, new_tab):
    demo.open("/model?workload=nodejs&model=timeline")
    assert "Simulated data" in demo.text(".notices")
    fitted = lines(demo, "fitted")
    assert lines(demo, "changed") == []
    demo.control("alpha").get_by_role("slider").press("End")
    assert demo.settle().parameters["alpha"] == ["1.5"]
    changed = lines(demo, "changed")
    assert lines(demo, "fitted") == fitted
    # α has no effect at the top frequency, and its greatest at the lowest.
    assert changed[0][-1] == pytest.approx(fitted[0][-1])
    assert changed[0][0] > 2 * fitted[0][0]
    assert lines(new_tab(demo.address).open(demo.page.url), "changed") == changed
    demo.page.get_by_text("How do other systems and loads compare?").click()
    assert b"Simulated data" in demo.download("[data-figure=exponents] [data-format=svg]")
    demo.control("beta").locator("input[type=number]").fill("-0.5")
    demo.page.keyboard.press("Enter")
    assert demo.settle().parameters["beta"] == ["-0.5"]
    demo.choose("model", "extended")
    assert not {"alpha", "beta"} & demo.parameters.keys()


def test_the_pareto_page_overlays_the_model_pages_front(demo):
    sweep = "workload=memcached&load=50000&system=linux_tuned&sla_us=300"
    demo.open(f"/?{sweep}").choose("predicted", "Overlay predicted fronts")
    (front,) = (trace for trace in demo.traces("fronts") if trace["meta"] == "predicted")
    grid = pd.read_csv(fetch(f"{demo.address}/export/model.csv?{sweep}&rows=grid"))
    assert front["y"] == pytest.approx(grid[grid.on_front].sort_values("p99_us").energy_j.tolist())
    assert set(grid.origin) == {"simulated"}


def test_small_sweeps_own_knobs_and_users_text(new_tab, tmp_path):
    name = "<b>x</b> %{y} $a$"
    small = runs(delays_us=(10, 100), frequencies_ghz=(1.2, 3.0)).assign(knob_threads=2)
    governed = runs().assign(workload="governed", dvfs_mode="governor", dvfs_ghz=None)
    table = pd.concat([runs().assign(knob_threads=4), small, governed]).assign(system=name)
    table.to_csv(tmp_path / "own.csv", index=False)
    run_command("import", tmp_path / "own.csv", "--store", tmp_path / "store")
    with serving(tmp_path / "store", workers=1) as address:
        tab = new_tab(address).open("/model?workload=open&alpha=9")
        assert "Ignored alpha=9" in tab.text(".notices")
        assert name in tab.text()
        tab.page.get_by_text("How do other systems and loads compare?").click()
        assert name in tab.page.locator(".legendtext").all_text_contents()
        tab.choose("variant", "threads 2")
        assert "Measure next: ITR 10 µs at" in tab.text()
        assert tab.page.locator(".card:visible").count() == 0
        tab.choose("workload", "governed")
        assert "Adaptive and governor runs stay out" in tab.text()
