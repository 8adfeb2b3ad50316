from jouletrace.callbacks.query import Query
from jouletrace.models.parsing import positive


def test_a_bad_value_costs_only_itself():
    query = Query("?load=2e5&load=7&sla_us=soon&sytem=linux")
    query.reject_unknown(["load", "sla_us", "system"])
    assert query.choose_many("load", [200000.0, 400000.0]) == [200000]
    assert query.one("sla_us", positive, 500) == 500
    assert query.shown == {"load": ["200000"], "sla_us": ["500"]}
    assert query.notices == [
        "Ignored sytem=linux: this page has no such parameter; the nearest is system.",
        "Ignored load=7: the choices here are 200000, 400000.",
        "Ignored sla_us=soon: expected a number.",
    ]


def test_a_name_that_looks_like_a_number_stays_a_name():
    assert Query("campaign=1.10").choose("campaign", ["1.1", "1.10"], None) == "1.10"


def test_only_defaults_are_pinned():
    query = Query("workload=b&per=run")
    query.choose("campaign", ["x"], "x", pin=True)
    query.choose("workload", ["a", "b"], "a", pin=True)
    assert query.pinned == {"campaign": ["x"]}
    assert query.carried == {"campaign": ["x"], "workload": ["b"]}
