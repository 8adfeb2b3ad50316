import pytest

from jouletrace.models.bounds import Bound
from jouletrace.models.parsing import amount, filter_value, sla_us


@pytest.mark.parametrize(
    ("text", "us"),
    [("500us", 500), ("500 µs", 500), ("1,000", 1000), ("0.212ms", 212), ("1,500 μs", 1500)],
)
def test_an_sla_may_be_typed_as_the_page_shows_it(text, us):
    assert sla_us(text) == us
    assert Bound.parse(f"p99.9_us <= {text}") == Bound("p99.9_us", us)


def test_filters_take_thousands_and_units():
    assert filter_value("load")("200K") == filter_value("load")("200,000") == 200_000
    assert filter_value("load")("1.1M") == 1_100_000
    assert filter_value("dvfs_ghz")("2900 MHz") == 2.9


@pytest.mark.parametrize("text", ["1,5", "0,500", "1,0000", "5m", "500 W", "us", "1e999K", ".", ""])
def test_what_could_mean_two_things_is_refused(text):
    with pytest.raises(ValueError, match="expected a"):
        amount(text, "µs")
