from urllib.parse import parse_qs

import pytest

from jouletrace.models.trace.tracks import TRACKS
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
    assert real.plot("tracks").evaluate("plot => plot.layout.xaxis.range") == [from_s, to_s]
    real.page.keyboard.press("0")
    assert (real.settle().traces("tracks"), real.text(".totals")) == first_view


# Requests wait in `held` until they are let go. `sent` has what each was for, and its address.
_HOLD_REQUESTS = """() => {
  const send = window.fetch;
  Object.assign(window, {held: [], sent: []});
  window.release = () => ((window.fetch = (url, options) => (note(options), send(url, options))),
    held.splice(0).forEach((go) => go()));
  const note = (options) => options?.body && sent.push(JSON.parse(options.body).inputs[0]);
  window.fetch = (url, options) => note(options)
    ? new Promise((go) => held.push(go)).then(() => send(url, options)) : send(url, options);
}"""
_IS_INKED = """(canvas, [x, y]) => {
  const { left, top } = canvas.getBoundingClientRect();
  const [red, , blue, alpha] = canvas.getContext('2d').getImageData(x - left, y - top, 1, 1).data;
  return alpha > 200 && blue - red > 100;
}"""


def painted_range(tab):
    return tuple(tab.plot("tracks").evaluate("({x}) => [x.from, x.to]"))


def test_pointing_names_the_dot_and_keys_are_answered_before_the_server_is(real, traced):
    real.open(f"/timeline?run={traced['many_cores']}&from_s=72.2&to_s=72.4")
    received = real.traces("tracks")[2]
    time_s = received["x"][received["y"].index(20_634)]
    x, y = real.pixel("tracks", 2, time_s, 20_634)
    real.page.mouse.move(x - 2, y)
    assert "20,634" in real.text("#readout")
    moved = real.pixel("tracks", 2, 72.3 + 2 * (time_s - 72.3), 20_634)

    def inked():
        return [real.plot("tracks").evaluate(_IS_INKED, place) for place in ([x, y], moved)]

    assert inked() == [True, False]
    real.page.evaluate(_HOLD_REQUESTS)
    real.page.keyboard.press("w")
    assert inked() == [False, True] and " in 200 ms" in real.text()
    real.page.evaluate("release()")
    assert " in 100 ms" in real.settle().text() and inked() == [False, True]


def test_a_held_key_has_one_request_on_its_way_and_ends_on_its_last_window(real, traced):
    page = real.open(f"/timeline?run={traced['many_cores']}&from_s=72.2&to_s=72.3").page

    def hold_key():
        page.keyboard.down("d")
        page.wait_for_function("held.length")
        for _ in range(9):
            page.keyboard.down("d")
        # Time for any request that these would make.
        page.wait_for_timeout(200)
        assert page.evaluate("held.length") == 1

    page.evaluate(_HOLD_REQUESTS)
    hold_key()
    assert painted_range(real) == window(real) == (72.45, 72.55)
    # The answer to the first step arrives. It must not take the plot back there.
    page.evaluate("held.pop()()")
    page.wait_for_function("jouletrace.shown.facts.from_ns === 72_225_000_000")
    assert painted_range(real) == (72.45, 72.55)
    page.wait_for_function("held.length")
    hold_key()
    page.keyboard.up("d")
    page.evaluate("release()")
    assert window(real.settle()) == painted_range(real) == (72.7, 72.8)
    assert real.plot("tracks").evaluate("plot => plot.layout.xaxis.range") == [72.7, 72.8]
    asked = [
        (each["id"], parse_qs(each["value"]["search"])["from_s"][0])
        for each in page.evaluate("sent")
    ]
    views = [("request", from_s) for from_s in ("72.225", "72.45", "72.7")]
    assert asked == [*views, ("details", "72.7")]


# Plotly draws the canvas's figure at the canvas's size. For each of the two pictures, this gives
# the number of coloured pixels, and how many of them the other lacks within three pixels.
_AGAINST_PLOTLY = """async canvas => {
  const { width, height } = canvas;
  const layout = structuredClone(canvas.layout);
  if (layout.showlegend) Object.assign(layout, {showlegend: false}).margin.t = 0;
  // The titles and their keys are not on the canvas.
  layout.annotations = [];
  const data = canvas.data.map(({z, ...trace}) => z.length ? {z, ...trace} : trace);
  const drawn = new Image();
  drawn.src = await Plotly.toImage({data, layout}, {width, height});
  await drawn.decode();
  const masks = [canvas, drawn].map(picture => {
    const context = new OffscreenCanvas(width, height).getContext('2d');
    Object.assign(context, {fillStyle: '#fff'}).fillRect(0, 0, width, height);
    context.drawImage(picture, 0, 0);
    const { data } = context.getImageData(0, 0, width, height);
    return new Uint8Array(width * height).map((_, at) => {
      const red = data[4 * at], green = data[4 * at + 1], blue = data[4 * at + 2];
      return Math.max(red, green, blue) - Math.min(red, green, blue);
    });
  });
  const steps = [-3, -2, -1, 0, 1, 2, 3];
  const near = steps.flatMap(down => steps.map(across => down * width + across));
  return masks.map((mask, own) => {
    const inked = [];
    mask.forEach((colourfulness, at) => colourfulness > 60 && inked.push(at));
    const isAlone = at => near.every(step => !(masks[1 - own][at + step] > mask[at] / 3));
    return [inked.length, inked.filter(isAlone).length];
  });
}"""


def is_as_plotly_draws(tab, figure="tracks"):
    counts = tab.plot(figure).evaluate(_AGAINST_PLOTLY)
    return all(inked > 500 and alone <= inked / 500 for inked, alone in counts)


def test_the_screen_shows_what_a_saved_figure_does(real, traced):
    run = f"/timeline?run={traced['many_cores']}"
    assert is_as_plotly_draws(real.open(run)) and is_as_plotly_draws(real, "overview")
    assert is_as_plotly_draws(real.open(f"{run}&from_s=72.2&to_s=72.4&at_s=72.3"))
    # A hundredth of the window is enough for the comparison to notice.
    real.plot("tracks").evaluate("canvas => jouletrace.preview(canvas, [72.202, 72.402])")
    assert not is_as_plotly_draws(real)
    compared = f"/timeline?run={traced['linux_default']}&run={traced['linux_tuned']}"
    assert is_as_plotly_draws(real.open(compared + "".join(f"&track={name}" for name in TRACKS)))


def test_the_window_survives_a_change_of_tracks_and_an_added_run(real, traced):
    real.open(f"/timeline?run={traced['many_cores']}&from_s=0.1&to_s=10")
    real.choose("track", "Sleep-state entries").choose("cpu", "2")
    assert window(real) == (0.1, 10)
    assert "Sleep-state entries  not measured" in real.page.text_content(".tracks .titles")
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
