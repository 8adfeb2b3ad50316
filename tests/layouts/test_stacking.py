from copy import deepcopy
from itertools import pairwise

from jouletrace.layouts import figures
from jouletrace.layouts.explore.sheet import Sheet, flowing
from jouletrace.layouts.stacking import stacked


def axes():
    return figures.axis("Time (s)"), figures.axis("Energy (J)")


def test_panels_side_by_side_go_one_above_another_with_their_titles_and_colour_bars():
    sheet = Sheet(None, flowing([3], 3), (1, 100, 300))
    bar = {"type": "heatmap", "colorbar": {"x": 0.6}} | figures.on_panel(1)
    wide = sheet.figure([bar], ["a", "b", "c"], [axes()] * 3)
    before = deepcopy(wide)
    narrow = stacked(wide)
    ys = [narrow["layout"][f"yaxis{figures.suffix(at)}"] for at in range(3)]
    assert all(upper["domain"][0] > lower["domain"][1] for upper, lower in pairwise(ys))
    assert {y["title"]["text"] for y in ys} == {"Energy (J)"}
    assert narrow["layout"]["xaxis3"]["domain"] == [0, 1]
    assert narrow["data"][0]["colorbar"]["y"] == ys[1]["domain"][1]
    # The view that it came from may be in a cache.
    assert wide == before


def test_a_grid_is_stacked_only_if_it_has_columns():
    layout = dict(zip(("xaxis", "yaxis", "xaxis2", "yaxis2"), axes() * 2, strict=True))
    column, row = (figures.figure([], grid=figures.panel_grid(2, n), **layout) for n in (1, 2))
    assert stacked(column) is column
    assert "grid" not in stacked(row)["layout"]
    assert stacked(row)["layout"]["height"] > row["layout"]["height"]
