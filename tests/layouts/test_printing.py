import numpy as np
import pytest

from jouletrace.layouts import figures
from jouletrace.layouts.display_names import renamed
from jouletrace.layouts.print_text import plain_text, width_px, wrapped
from jouletrace.layouts.printing import PX_PER_INCH, Styling, for_print
from tests.outputs import values


def test_webgl_and_the_selection_stay_off_the_paper():
    drawn = figures.figure([{"type": "scattergl"}, {"type": "scatter", "meta": "screen"}])
    assert [trace["type"] for trace in for_print(drawn, "page", False)["data"]] == ["scatter"]
    assert drawn["data"][0]["type"] == "scattergl"


@pytest.mark.parametrize(
    ("x", "kind", "lefts", "widths"),
    [
        (None, "linear", [-0.5, 0.5, 0.5], [1, 1, 1]),
        ([0, 1, 5], "linear", [0, 1, 1], [1, 4, 4]),
        ([10, 20], "linear", [5, 15, 15], [10, 10, 10]),
        ([1, 100], "log", [0.1, 10, 10], [9.9, 990, 990]),
    ],
)
def test_heat_map_cells_become_shapes_in_the_same_places(x, kind, lefts, widths):
    cells = {"type": "heatmap", "x": x, "z": figures.numbers([[1, 2], [np.nan, 4]]), "zmax": 9}
    printed = for_print(figures.figure([cells], xaxis={"type": kind}), "page", False)
    (bars,) = printed["data"]
    assert [*values(bars["x"]), *values(bars["width"])] == pytest.approx(lefts + widths)
    assert (bars["base"], values(bars["y"]).tolist()) == ([-0.5, -0.5, 0.5], [1, 1, 1])
    assert (values(bars["marker"]["color"]).tolist(), bars["marker"]["cmax"]) == ([1, 2, 4], 9)
    assert printed["layout"]["yaxis"]["range"] == [-0.5, 1.5]


@pytest.mark.parametrize("panels", [*range(1, 7), 16, 24])
def test_panels_fit_a_column_of_a_page(panels):
    numbers = list(map(figures.suffix, range(panels)))
    axes = {f"{letter}axis{n}": figures.axis("Title") for n in numbers for letter in "xy"}
    drawn = figures.figure([], grid=figures.panel_grid(panels), **axes)
    layout = for_print(drawn, "column", False)["layout"]
    places = {(*layout[f"xaxis{n}"]["domain"], *layout[f"yaxis{n}"]["domain"]) for n in numbers}
    assert len(places) == panels
    assert layout["height"] / PX_PER_INCH <= (6 if panels <= 6 else 8)


def test_only_simulated_data_is_labelled_so():
    labelled, plain = (for_print(figures.figure([]), "page", flag) for flag in (True, False))
    assert labelled["layout"]["title"]["text"] == "Simulated data"
    assert "title" not in plain["layout"]


def two_panels():
    return figures.figure(
        [{"meta": "cloud"}, {"meta": "front", "xaxis": "x2", "yaxis": "y2"}],
        grid=figures.panel_grid(2),
        xaxis=figures.axis("p99 (µs)", range=[0, 100]),
        yaxis=figures.axis("Energy (J)", range=[10, 20]),
        xaxis2=figures.axis("p99 (µs)", range=[50, 400]),
        yaxis2=figures.axis("Power (W)", range=[1, 2]),
        annotations=[figures.panel_title(1, "Second")],
        shapes=[figures.guide_line(0, "x", 50)],
    )


def test_shared_axes_join_only_the_ranges_of_one_quantity():
    drawn = two_panels()
    layout = for_print(drawn, "page", False, Styling(shared_axes=True))["layout"]
    assert layout["xaxis"]["range"] == layout["xaxis2"]["range"] == [-16, 416]
    assert (layout["yaxis"]["range"], layout["yaxis2"]["range"]) == ([10, 20], [1, 2])
    assert drawn == two_panels()


def test_panels_are_lettered_in_order_with_or_without_a_title():
    layout = for_print(two_panels(), "page", False, Styling(panel_labels=True))["layout"]
    titles = {n["xref"]: plain_text(n["text"]) for n in layout["annotations"] if n["y"] == 1}
    assert titles == {"x domain": "(a)", "x2 domain": "(b) Second"}


def test_fronts_only_drops_the_cloud():
    printed = for_print(two_panels(), "page", False, Styling(fronts_only=True))
    assert [trace["meta"] for trace in printed["data"]] == ["front"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("linux_tuned ITR 2 µs, linux_tuned_2", "Tuned ITR 2 µs, linux_tuned_2"),
        ("<b>adaptive</b>: adaptive ITR", "<b>Ours</b>: adaptive ITR"),
        ("6.1: 6.1 J, 3% less than 6.1", "New: 6.1 J, 3% less than New"),
        ("nmap, nmap-simple and nmap", "NMAP, nmap-simple and NMAP"),
        ("<span style='color:b'>b</span>", "<span style='color:b'>adaptive</span>"),
    ],
)
def test_display_names_replace_systems_and_nothing_that_looks_like_one(words, expected):
    names = {"linux_tuned": "Tuned", "adaptive": "Ours", "6.1": "New", "nmap": "NMAP"}
    assert renamed(words, names | {"b": "adaptive"}) == expected


@pytest.mark.parametrize("room_px", [20, 60, 150])
def test_wrapping_keeps_every_letter_and_tag(room_px):
    markup = (
        "<b>R&amp;D</b>, <span style='font-size:9px'>a_very_long_knob_name 12, threads 4</span>"
    )
    lines = wrapped(markup, 12, room_px)
    assert width_px(lines, 12) <= room_px + 4
    assert lines.replace("<br>", "").replace(" ", "") == markup.replace(" ", "")


@pytest.mark.parametrize("top", [1.04, 3.4, 48, 970])
def test_a_low_track_keeps_two_ticks(top):
    low = figures.axis(range=[0, top], domain=[0, 1], anchor="x")
    printed = for_print(figures.figure([], 90, yaxis=low), "column", False)["layout"]
    assert printed["height"] - printed["margin"]["t"] - printed["margin"]["b"] == 30
    assert top * 14 / 30 <= printed["yaxis"]["dtick"] <= top
