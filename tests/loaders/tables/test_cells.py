from hypothesis import given
from hypothesis import strategies as st

from jouletrace.loaders.formats.tables.cells import NumberReader, neutralise, restore


@given(st.text("'=+-@\t\r a1", max_size=5))
def test_neutralised_text_is_no_formula_and_comes_back(text):
    assert not neutralise(text).startswith(tuple("=+-@\t\r"))
    assert restore(neutralise(text)) == text


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_float_reads_back_exactly_with_either_decimal_mark(value):
    assert NumberReader([]).read("x", repr(value)) == value
    assert NumberReader(["0,5"]).read("x", repr(value).replace(".", ",")) == value
