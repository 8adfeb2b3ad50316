import tomllib

import pytest


def test_a_pasted_day_is_planned_kept_in_the_link_and_saved(demo):
    demo.open("/plan?measured_only=true")
    assert "made-up shape" in demo.text() and "Simulated data" in demo.text(".notices")
    # Pasting a spreadsheet's column into a field joins its lines.
    demo.control("curve").locator("input").focus()
    demo.page.keyboard.insert_text("50K\n50K\n100K\n150K")
    demo.page.keyboard.press("Enter")
    assert demo.settle().parameters["curve"] == ["50K 50K 100K 150K"]
    assert not demo.control("shape").is_visible()
    schedule = [row for row in demo.csv_rows() if row["strategy"] == "schedule"]
    assert [float(row["hours"]) for row in schedule] == [12, 6, 6]
    assert f"{sum(float(row['kwh_per_year']) for row in schedule):.1f} kWh a year" in demo.text()
    drawn = next(trace for trace in demo.traces("day") if trace["name"] == "Schedule")
    assert drawn["y"][::2] == pytest.approx([float(row["power_w"]) for row in schedule])
    demo.page.get_by_text("Save the plan for a server").click()
    saved = tomllib.loads(demo.download("a[download='PLAN.toml']").decode())
    assert saved["is_simulated"] and saved["schedule"][-1]["up_to_load"] == 150_000
