from jouletrace.models.fit.estimates import Estimate, Exponents, compare, meaning
from jouletrace.models.fit.forms import ALPHA, BETA
from jouletrace.models.fit.sweeps import Sweep


def exponents(system, load, alpha, beta=0.0, reach=0.05, is_identified=True):
    return Exponents(
        Sweep({"system": system, "load": load}, None, None, None, None),
        Estimate(ALPHA, alpha, alpha - reach, alpha + reach, is_identified, None),
        Estimate(BETA, beta, beta - reach, beta + reach, True, None),
    )


def test_the_meaning_is_worked_out_for_half_the_frequency():
    words = "".join(meaning(exponents("a", 1, alpha=0, beta=1), "extended"))
    assert "α = 0.00 (−0.05 to 0.05): at half speed, work takes 2.00× as long" in words
    assert "work draws 12% of its power" in words


def test_an_exponent_that_is_not_identified_is_given_no_meaning():
    words = "".join(meaning(exponents("a", 1, alpha=0.9, is_identified=False), "extended"))
    assert words.startswith("α is not identified in this sweep. β = ")


def test_systems_are_compared_at_the_loads_that_they_share():
    found = [exponents("a", 1, -0.2, 0.6), exponents("b", 1, -0.8), exponents("b", 2, 1)]
    words = compare(found, "extended")
    assert "costs b less time than a: α −0.80 against −0.20" in words
    assert "saves b a smaller share of working power than a: β 0.00 against 0.60" in words


def test_no_difference_is_claimed_without_evidence():
    for other in (
        exponents("b", 1, -0.3, reach=0.2),
        exponents("b", 1, -0.9, is_identified=False),
        exponents("b", 2, -0.9),
    ):
        assert compare([exponents("a", 1, -0.2), other], "extended").startswith("No system's α")
