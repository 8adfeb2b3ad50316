import numpy as np
import pytest

from jouletrace.layouts import figures
from jouletrace.layouts.printing import PX_PER_INCH, for_print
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


@pytest.mark.parametrize("panels", range(1, 7))
def test_up_to_six_panels_fit_a_column_of_a_page(panels):
    axes = {f"xaxis{figures.suffix(at)}": {} for at in range(panels)}
    drawn = figures.figure([], grid=figures.panel_grid(panels), **axes)
    layout = for_print(drawn, "column", False)["layout"]
    assert layout["grid"]["rows"] * layout["grid"]["columns"] >= panels
    assert layout["height"] / PX_PER_INCH <= 6


def test_only_simulated_data_is_labelled_so():
    labelled, plain = (for_print(figures.figure([]), "page", flag) for flag in (True, False))
    assert labelled["layout"]["title"]["text"] == "Simulated data"
    assert "title" not in plain["layout"]
