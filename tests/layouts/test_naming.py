from jouletrace.layouts.pareto.naming import free_sides


def test_names_with_room_stand_to_the_right():
    assert set(free_sides(["a", "b"], [[0.2, 0.2], [0.2, 0.8]]).values()) == {"middle right"}


def test_policies_that_coincide_take_different_sides():
    names = ["nmap", "ondemand", "carb"]
    assert len(set(free_sides(names, [[0.5, 0.5]] * 3).values())) == 3


def test_a_name_covers_neither_the_next_ring_nor_the_ticks():
    sides = free_sides(["performance", "carb"], [[0.05, 0.5], [0.2, 0.5]])
    assert sides == {"performance": "top right", "carb": "middle right"}


def test_a_name_at_the_right_edge_turns_inwards():
    assert free_sides(["performance"], [[0.95, 0.5]]) == {"performance": "middle left"}
