from copy import deepcopy

from jouletrace.api.questions import GoalQuestion
from jouletrace.callbacks.forms import Form, Link
from jouletrace.models.bounds import Bound
from jouletrace.models.parsing import positive


def form_of(link, *readings, known=()):
    return Form(link, {reading.name: reading for reading in readings}, unknown=link.unknown(known))


def test_a_bad_value_costs_only_itself_and_reading_changes_nothing():
    link = Link.parse("?load=2e5&load=7&sla_us=soon&sytem=linux")
    before = deepcopy(link)
    load, sla = link.choose_many("load", [200000.0, 400000.0]), link.one("sla_us", positive, 500)
    assert (load.value, load.shown, sla.value, sla.shown) == ((200000,), ["200000"], 500, ["500"])
    assert form_of(link, load, sla, known=["load", "sla_us", "system"]).notices == [
        "Ignored sytem=linux: this page has no such parameter; the nearest is system.",
        "Ignored load=7: the choices here are 200000, 400000.",
        "Ignored sla_us=soon: expected a number.",
    ]
    assert link == before


def test_a_name_that_looks_like_a_number_stays_a_name():
    assert Link.parse("campaign=1.10").choose("campaign", ["1.1", "1.10"], None).value == "1.10"


def test_only_defaults_are_pinned():
    link = Link.parse("workload=b&per=run")
    campaign = link.choose("campaign", ["x"], "x", pin=True)
    form = form_of(link, campaign, link.choose("workload", ["a", "b"], "a", pin=True))
    assert form.pinned == {"campaign": ["x"]}
    assert form.carried == {"campaign": ["x"], "workload": ["b"]}


def test_one_field_may_hold_several_bounds():
    sla = Link({"sla": ["p99.9_us<=800, achieved_rps >= 1e5", "p50_us<=1,5"]})
    read = sla.read(GoalQuestion.options()["sla"])
    assert read.value == (Bound("p99.9_us", 800), Bound("achieved_rps", 1e5, is_upper=False))
    assert read.notices == ["Ignored sla=p50_us<=1,5: expected a number of µs."]
