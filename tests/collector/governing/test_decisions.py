from jouletrace.collector.governing.decisions import Decision, Tally, within


def test_a_window_starts_with_the_level_in_force_and_weighs_it_by_time():
    cores = [Decision(t_ns, None, "active_cores", n) for t_ns, n in [(0, 8), (5, 4), (40, 2)]]
    others = [Decision(t_ns, 0, "nmap_intensive", None, t_ns) for t_ns in (9, 20, 50)]
    kept = within([*others, *cores], 10, 50)
    assert [(each.t_ns, each.value) for each in kept] == [(10, 4), (20, None), (40, 2)]
    assert Tally(kept).fields(50) == {
        "policy_decisions": 1,
        "reaction_p50_us": 20,
        "reaction_p99_us": 20,
        "mean_active_cores": 3.5,
    }
