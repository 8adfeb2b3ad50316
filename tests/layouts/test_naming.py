from itertools import combinations

import numpy as np

from jouletrace.layouts.pareto.naming import label_offsets

PANEL_PX, SIZE_PX = (300, 300), (80, 16)


def centres_px(places, dots=()):
    offsets_px = label_offsets([SIZE_PX] * len(places), places, [PANEL_PX], dots)
    return np.multiply(places, PANEL_PX) + offsets_px


def test_labels_with_room_stand_to_the_right():
    assert centres_px([[0.2, 0.2], [0.2, 0.8]]).tolist() == [[113, 60], [113, 240]]


def test_a_label_at_the_right_edge_turns_inwards():
    assert centres_px([[0.95, 0.5]]).tolist() == [[232, 150]]


def test_a_label_keeps_off_the_dots():
    assert centres_px([[0.5, 0.5]], [[0.65, 0.5]] * 20)[0, 0] <= 150


def test_crowded_labels_cover_neither_one_another_nor_the_edge():
    found = centres_px([[0.5 + at / 50, 0.1 + at / 100] for at in range(7)])
    assert all((abs(a - b) >= SIZE_PX).any() for a, b in combinations(found, 2))
    assert (found >= np.divide(SIZE_PX, 2)).all()
