import pytest


def test_one_click_from_fronts_explains_a_saving_and_another_leads_to_both_traces(demo):
    demo.open("/?workload=memcached&load=50000")
    demo.page.locator("main a[href^='compare?']:visible").first.click()
    assert demo.settle().text().startswith("From linux_default to ")
    first, *steps, last = (bar["x"][0] for bar in demo.traces("waterfall") if bar["type"] == "bar")
    assert [float(row["energy_j"]) for row in demo.csv_rows()] == pytest.approx(steps)
    assert first + sum(steps) == pytest.approx(last)
    assert demo.plot("gaps").is_visible() and demo.plot("batches").is_visible()
    sides = [*demo.parameters["against"], *demo.parameters["run"]]
    assert demo.click("Open the timelines").parameters["run"] == sides
