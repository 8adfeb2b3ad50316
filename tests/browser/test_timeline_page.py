import pytest

from tests.needs import command_rows, run_command
from tests.outputs import csv_rows


@pytest.fixture(scope="module")
def traced(study_store):
    """Run ids by system, at 8 KB; and the run on 16 cores."""
    query = "SELECT * FROM runs WHERE has_trace AND load IS DISTINCT FROM 64"
    rows = command_rows("sql", query, "--store", study_store)
    return {row["system"] if row["load"] else "many_cores": row["run_id"] for row in rows}


def window(tab):
    return tuple(float(tab.parameters[name][0]) for name in ("from_s", "to_s"))


def test_comparing_default_with_tuned_linux_shows_why(real, traced):
    real.open(f"/timeline?run={traced['linux_default']}&run={traced['linux_tuned']}")
    assert "7.515 J in 281.9 ms, against 22.87 J in 1.284 s" in real.text()
    assert "11.1 µs apart, against 128 µs" in real.text()
    assert "Interrupts\t10,030\t25,365\t+152.9%" in real.text(".totals")
    assert [sum(trace["y"]) for trace in real.traces("gaps")[1::2]] == [10_029, 25_364]


def test_every_way_to_move_the_window(real, traced):
    real.open(f"/timeline?run={traced['linux_default']}")
    first_view = real.traces("tracks")
    real.type("from_s", "0.2").type("to_s", "0.6")
    assert window(real) == (0.2, 0.6)
    real.page.click("h1")
    for key, expected in (
        ("w", (0.3, 0.5)),
        ("d", (0.35, 0.55)),
        ("s", (0.25, 0.65)),
        ("a", (0.15, 0.55)),
    ):
        real.page.keyboard.press(key)
        assert window(real.settle()) == expected
    x, y = real.pixel("tracks", 0, 0.25, 10)
    real.page.mouse.move(x, y)
    real.page.mouse.wheel(0, -200)
    assert window(real.settle()) == pytest.approx((0.2, 0.4), abs=0.002)
    real.page.keyboard.down("Control")
    real.page.mouse.wheel(0, -200)
    real.page.keyboard.up("Control")
    assert window(real.settle()) == pytest.approx((0.2, 0.4), abs=0.002)
    real.drag(real.pixel("overview", 0, 0.8, 1), real.pixel("overview", 0, 1.0, 1))
    assert window(real) == pytest.approx((0.8, 1.0), abs=0.003)
    real.click("Whole run")
    assert real.traces("tracks") == first_view


def test_twenty_zooms_and_a_reset_across_workers_give_the_first_view(real, traced):
    real.open(f"/timeline?run={traced['many_cores']}")
    first_view = real.traces("tracks"), real.text(".totals")
    for key in "wwdwawwswdwwawswwdww":
        real.page.keyboard.press(key)
        real.page.wait_for_timeout(100)
    from_s, to_s = window(real.settle())
    assert to_s - from_s == pytest.approx(133.87 / 2**11, rel=0.01)
    assert real.plot("tracks").evaluate("plot => plot._fullLayout.xaxis.range") == [from_s, to_s]
    real.page.keyboard.press("0")
    assert (real.settle().traces("tracks"), real.text(".totals")) == first_view


# Answers wait in `held` until `release` is called.
_HOLD_ANSWERS = """() => {
  const send = window.fetch;
  window.held = [];
  window.release = () => ((window.fetch = send), held.forEach((go) => go()));
  window.fetch = (...request) => String(request[0]).includes("_dash-update")
    ? new Promise((go) => held.push(go)).then(() => send(...request)) : send(...request);
}"""


def test_pointing_names_the_dot_and_keys_are_answered_before_the_server_is(real, traced):
    real.open(f"/timeline?run={traced['many_cores']}&from_s=72.2&to_s=72.4")
    received = real.traces("tracks")[2]
    time_s = received["x"][at := received["y"].index(20_634)]
    x, y = real.pixel("tracks", 2, time_s, 20_634)
    real.page.mouse.move(x - 2, y)
    assert "20,634" in real.text("#readout")

    real.page.evaluate(_HOLD_ANSWERS)
    real.page.keyboard.press("w")
    # The dot is where the new window puts it, on the axis that is still drawn for the old one.
    stretched_x, _ = real.pixel("tracks", 2, 72.3 + 2 * (time_s - 72.3), 20_634)
    dot = real.plot("tracks").locator(".xy3 .point").nth(at)
    box = dot.bounding_box()
    assert box["x"] + box["width"] / 2 == pytest.approx(stretched_x, abs=1) != x
    real.page.wait_for_function("held.length")
    before = real.page.evaluate("held.length")
    real.page.evaluate(
        """async () => {
          for (let step = 0; step < 20; step++) {
            document.dispatchEvent(new KeyboardEvent("keydown", { key: "d", repeat: true }));
            await new Promise((done) => setTimeout(done, 10));
          }
        }"""
    )
    assert real.page.evaluate("held.length") == before and not dot.is_visible()
    real.page.evaluate("release()")
    assert window(real.settle()) == (72.75, 72.85) and " in 100 ms" in real.text()
    assert not real.plot("tracks").locator("[style*=translate], [style*=matrix]").count()


def test_the_window_survives_a_change_of_tracks_and_an_added_run(real, traced):
    real.open(f"/timeline?run={traced['many_cores']}&from_s=0.1&to_s=10")
    real.choose("track", "Sleep-state entries").choose("cpu", "2")
    assert window(real) == (0.1, 10)
    assert "Sleep-state entries  not measured" in real.plot("tracks").text_content()
    assert {row["cpu"] for row in real.csv_rows()} == {"2"}
    real.choose(
        "run",
        "netpipe 64 B · linux_default · adaptive ITR, governor, 135 W cap · repeat 0 · "
        "netpipe-governor",
    )
    assert len(real.parameters["run"]) == 2
    assert window(real) == (0.1, 10)
    # The menu still has the focus.
    real.page.keyboard.press("s")
    assert window(real.settle()) == (0, 19.8)
    assert not real.page.locator(".dash-dropdown-content").count()
    for_width = "table => table.scrollWidth - table.clientWidth"
    assert [own.evaluate(for_width) for own in real.page.locator(".totals .table").all()] == [0, 0]


def test_jumps_rows_and_exports(real, traced, study_store):
    run_id = traced["linux_default"]
    real.open(f"/timeline?run={run_id}").click("Last")
    assert "10,030 rows, page 502 of 502" in real.text(".rows")
    raw = csv_rows(real.download(".rows a[download]"))
    assert sum(int(row["rx_bytes"]) for row in raw) == 43_226_862
    longest = max(raw[1:], key=lambda row: float(row["gap_us"]))
    real.click(f"{float(longest['gap_us']):.4g} µs")
    _, gaps, *_ = real.traces("tracks")
    assert float(longest["t_s"]) in gaps["x"]
    assert 50 < real.pixel("tracks", 1, longest["t_s"], longest["gap_us"])[1] < 720
    assert float(real.text(".rows mark")) == float(longest["t_s"])
    limits = "--from-s", real.parameters["from_s"][0], "--to-s", real.parameters["to_s"][0]
    printed = run_command("timeline", run_id, *limits, "--store", study_store, "--format", "csv")
    assert real.download("[data-action=csv]").decode().splitlines() == printed.splitlines()


def test_a_link_with_a_bad_window_still_opens_the_trace(real, traced):
    real.open(f"/timeline?run=gone&run={traced['linux_tuned']}&from_s=99&cpu=7&track=colour")
    assert real.text().startswith("25,365 interrupts")
    for named in ("run=gone", "from_s=99", "cpu=7", "track=colour"):
        assert f"Ignored {named}" in real.text(".notices")


def test_the_menu_finds_any_run_and_unticking_the_last_leaves_none(demo):
    demo.open("/timeline?from_s=0.001&to_s=0.002").control("run").locator(".dash-dropdown").click()
    menu = demo.page.locator(".dash-dropdown-content")
    menu.locator("[role=option][aria-selected=true]").click()
    assert demo.settle().text().startswith("No run is chosen")
    menu.locator(".dash-dropdown-search").fill("netpipe 64 B ebbrt_poll")
    found = menu.locator("[role=option]", has_text="netpipe 64 B")
    found.first.click()
    assert "netpipe 64 B · ebbrt_poll" in demo.settle().text()
    assert len(demo.parameters["run"]) == 1 and demo.parameters.get("from_s") != ["0.001"]
    assert found.count() > 1
    demo.page.keyboard.press("Escape")
    assert b"Simulated: netpipe 64 B" in demo.download("[data-action=perfetto]")
