import subprocess

from rigs.servers import serving
from tests.needs import run_command


def column(tab, name):
    """The cells in sight, from the top, once the grid shows the address's rows."""
    tab.settle().page.wait_for_function(
        "document.querySelector('.card.runs').dataset.search === location.search"
    )
    tab.page.wait_for_timeout(100)
    return tab.page.locator(f".ag-row .ag-cell[col-id={name}]").all_text_contents()


def numbers(tab, name):
    return [float(text.replace(",", "")) for text in column(tab, name)]


def type_filter(tab, name, text):
    box = tab.page.locator(f"#runs-grid input[data-column={name}]")
    box.fill(text)
    box.press("Enter")


def test_sorting_and_filtering_cover_the_whole_store_and_live_in_the_link(real, new_tab):
    assert column(real.open("/runs"), "status")[:3] == ["failed", "failed", "suspect"]
    for _ in range(2):
        real.page.click(".ag-header-cell[col-id=energy_j] .ag-header-cell-text")
        real.settle()
    assert real.parameters["sort"] == ["-energy_j"]
    type_filter(real, "workload", "silo")
    column(real, "workload")
    type_filter(real, "energy_j", "1500..1800")
    first = numbers(real, "energy_j")
    rows = real.csv_rows()
    assert {row["workload"] for row in rows} == {"memcached-silo"}
    assert first == [round(float(row["energy_j"])) for row in rows[: len(first)]]
    assert 1790 < first[0] <= 1800
    assert real.text().startswith(f"{len(rows):,} runs of 21,9")
    fresh = new_tab(real.address).open(real.page.url)
    assert numbers(fresh, "energy_j") == first
    assert fresh.page.input_value("#runs-grid input[data-column=energy_j]") == "1500..1800"
    assert numbers(real.click("Next"), "energy_j")[0] == round(float(rows[100]["energy_j"]))
    assert numbers(real.back().back(), "energy_j")[0] > 1800
    assert real.page.input_value("#runs-grid input[data-column=energy_j]") == ""


def test_from_a_reason_to_its_run_and_from_a_trace_to_the_timeline(real):
    real.open("/runs").page.click(".reasons summary")
    real.click("achieved 294,118")
    assert column(real, "status") == ["suspect"]
    cells = real.page.locator(".ag-row .ag-cell:not([col-id=notes], [col-id=source])")
    cut = "all => all.filter(c => c.scrollWidth > c.clientWidth).map(c => c.textContent)"
    assert cells.evaluate_all(cut) == []
    real.page.click(".ag-cell[col-id=run_id] a")
    assert "mcd_combined.csv:" in real.settle().text(".drawer")
    real.click("Reset this page").choose("has_trace", "Only runs with a trace")
    assert column(real, "has_trace") == ["timeline"] * 5
    real.page.locator(".ag-cell[col-id=has_trace] a").first.click()
    assert real.settle().traces("tracks")


def test_an_empty_store_says_how_to_fill_it_and_then_shows_the_import(new_tab, tmp_path):
    name = "<img src=z>"
    (tmp_path / "own.csv").write_text(f"system,itr_us,time_s,energy_j\n{name},1,2,3\nb,1,2,lots\n")
    with serving(tmp_path / "store", workers=1) as address:
        tab = new_tab(address).open("/runs")
        assert "jouletrace import PATH" in tab.text()
        assert not tab.page.locator("#runs-grid").is_visible()
        run_command("import", tmp_path / "own.csv", "--store", tmp_path / "store")
        tab.page.locator(".headline", has_text="1 run").wait_for()
        assert column(tab, "system") == [name]
        type_filter(tab, "energy_j", "lots")
        box = tab.page.locator("#runs-grid input[aria-invalid=true]")
        assert box.input_value() == "lots" and "Ignored" in tab.text(".notices")
        type_filter(tab, "energy_j", "")
        assert column(tab, "system") == [name] and not tab.text(".notices") and not box.count()
        tab.page.click(".imports summary")
        assert "Line 3: energy_j is 'lots'" in tab.click("UTC").text(".drawer")


def test_ticked_runs_give_a_command_that_a_shell_runs(jouletrace, new_tab, tmp_path):
    ids = ["-it's $(touch x)", "plain"]
    rows = [f"{run_id},kv,{itr},10" for itr, run_id in enumerate([*ids, "other"])]
    (table := tmp_path / "own.csv").write_text(
        "\n".join(["run_id,workload,itr_us,energy_j", *rows, ""])
    )
    jouletrace("import", table, "--store", tmp_path / "s")
    with serving(tmp_path / "s", workers=1) as address:
        tab = new_tab(address).open("/runs?sort=itr_us")
        column(tab, "status")
        for row in (0, 1):
            tab.page.locator(f'.ag-row[row-index="{row}"] input[type=checkbox]').click()
        tab.page.get_by_text("2 ticked").wait_for()
        printed = f"printf '%s\\n' {tab.text('.run-commands .command')}"
        words = subprocess.check_output(["sh", "-c", printed], text=True, cwd=tmp_path).splitlines()
        assert words[-2:] == ids
        assert not jouletrace(*words[1:3], "--store", tmp_path / "s", *words[3:]).exit_code
        assert column(tab.open("/runs?sort=itr_us"), "status") == ["excluded", "excluded", "ok"]
        tab.page.click(".reasons summary")
        assert "excluded: WHY" in tab.text(".reasons") and "2 excluded" in tab.text()
