import pytest

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store

SWEEP = "/explore?workload=memcached&load=100000&system=linux_tuned"
DOTS = f"{SWEEP}&x=itr_us&y=dvfs_ghz&size=none"


@pytest.fixture
def selected(demo, demo_store):
    """The ITR and DVFS of the runs in the drawer."""
    runs = Catalog(Store(demo_store)).runs().set_index("run_id")

    def settings():
        own = runs.loc[demo.page.locator(".drawer td code").all_text_contents()]
        return set(zip(own.itr_us, own.dvfs_ghz, strict=True))

    return settings


def dots(tab):
    return set(zip(*(tab.traces("explore")[0][side] for side in "xy"), strict=True))


def test_a_box_lists_its_runs_and_opens_them_on_the_timeline(demo, selected, other_user):
    inside = {(x, y) for x, y in dots(demo.open(DOTS)) if x > 200 and y > 2.3}
    entries = demo.page.evaluate("history.length")
    demo.drag(demo.pixel("explore", 0, 200, 2.3), demo.pixel("explore", 0, 470, 2.96))
    assert len(inside) > 1
    assert selected() == inside
    assert demo.page.evaluate("history.length") == entries + 1
    assert other_user.open(demo.page.url).text(".drawer") == demo.text(".drawer")
    demo.page.locator(".tick[aria-checked=true]").first.click()
    ticked = demo.settle().parameters["open"]
    demo.click("Open 3 runs on the timeline")
    assert demo.parameters["run"] == ticked
    assert demo.traces("tracks")


def test_a_lasso_leaves_out_what_a_box_would_hold(demo, selected):
    everything = dots(demo.open(DOTS).click("Lasso"))
    corners = [(200, 2.3), (470, 2.3), (470, 2.7), (380, 2.7), (380, 2.96), (200, 2.96), (200, 2.4)]
    start, *rest = [demo.pixel("explore", 0, *corner) for corner in corners]
    demo.page.mouse.move(*start)
    demo.page.mouse.down()
    for place in rest:
        demo.page.mouse.move(*place, steps=3)
    demo.page.mouse.up()
    demo.settle()
    boxed = {(x, y) for x, y in everything if x > 200 and y > 2.3}
    assert selected() == {(x, y) for x, y in boxed if x < 380 or y < 2.7} != boxed
    demo.page.keyboard.press("Escape")
    assert "select" not in demo.settle().parameters


def test_a_heat_maps_cells_can_be_picked_and_divided_by_another_system(demo, selected):
    demo.open(SWEEP).choose("plot", "Heat")
    # Its legend must not push the cells aside.
    assert demo.plot("explore").evaluate("plot => plot._fullLayout._size.l") < 80
    corner = min((float(row["itr_us"]), float(row["dvfs_ghz"])) for row in demo.csv_rows())
    demo.click_at(*demo.pixel("explore", 0, 0, 0))
    assert selected() == {corner}
    demo.click("Close").drag(
        demo.pixel("explore", 0, -0.3, -0.3), demo.pixel("explore", 0, 1.3, 1.3)
    )
    assert len(selected()) == 4
    demo.choose("versus", "linux_default")
    ratios = sorted(f"{float(row['ratio']):.2f}" for row in demo.csv_rows())
    assert sorted(demo.page.locator(".textpoint text").all_text_contents()) == ratios
    assert f"from {ratios[0]} to {ratios[-1]} times" in demo.text()


def test_a_drag_turns_the_third_axis_and_the_link_holds_the_angle(demo, other_user):
    before = demo.open(DOTS).choose("z", "Energy (J)").traces("explore")
    box = demo.plot("explore").bounding_box()
    demo.drag((box["x"] + 400, box["y"] + 200), (box["x"] + 500, box["y"] + 250))
    assert (demo.parameters["turn"], demo.parameters["tilt"]) == (["-10"], ["40"])
    assert demo.page.locator("canvas.turning").count() == 0
    assert other_user.open(demo.page.url).traces("explore") == demo.traces("explore") != before


def test_presets_open_from_the_menu_and_are_named_while_unchanged(real):
    real.open("/explore?plot=load").page.click(".presets summary")
    real.click("energy against DVFS")
    assert real.text(".presets summary") == "Preset: Figure 6a"
    assert real.text().startswith("The slowest ITR lowers energy by 34")
    assert real.page.get_attribute(".bar nav a[data-path=model]", "href").count("power_cap") == 0
    assert real.choose("x", "Interrupt delay (µs)").text(".presets summary") == "Presets"
    real.page.click(".presets summary")
    assert "Figure 7" in real.click("1000K and 1500K").text()


def test_parallel_coordinates_answer_the_pointer_and_variance_follows(demo, selected):
    demo.open(f"{SWEEP}&plot=parallel")
    (best,) = (row for row in demo.csv_rows() if row["is_best"] == "true")
    dots = next(trace for trace in demo.traces("explore") if trace["customdata"])
    place = demo.pixel("explore", 0, dots["x"][-1], dots["y"][-1])
    demo.page.mouse.move(*place, steps=2)
    demo.page.locator(".hovertext", has_text=f"ITR {float(best['itr_us']):g} µs").wait_for()
    demo.click_at(*place)
    assert selected() == {(float(best["itr_us"]), float(best["dvfs_ghz"]))}
    assert "of the variance in energy" in demo.choose("plot", "Variance").text()
    assert demo.page.locator(".drawer").count() == 0
