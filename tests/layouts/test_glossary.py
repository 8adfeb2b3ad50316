import re

from dash import html

from jouletrace.layouts.components import swatch
from jouletrace.layouts.glossary import TERMS, terms_in
from jouletrace.layouts.static import as_one_component
from jouletrace.loaders.resources import ASSETS


def walk(node):
    """Yields the text of a slot piece by piece, each with the term that it explains."""
    if isinstance(node, list):
        for child in node:
            yield from walk(child)
    elif isinstance(node, str):
        yield node, None
    elif node and "data-term" in node["attributes"]:
        yield node["inside"], node["attributes"]["data-term"]
    elif node:
        yield from walk(node["inside"])


def test_a_slot_explains_each_term_once_and_keeps_its_text():
    words = "With adaptive ITR or ITR 2 µs, the SLA holds. The SLA bounds p99.9."
    unmarked = [html.A("DVFS"), html.Code("campaign"), swatch("polling", "#000000")]
    pieces = list(walk(as_one_component([html.P(words), *unmarked])["props"]["tree"]))
    assert "".join(text for text, _ in pieces) == words + "DVFScampaignpolling"
    assert [(text, term) for text, term in pieces if term] == [
        ("adaptive ITR", "Adaptive ITR"),
        ("ITR", "ITR"),
        ("SLA", "SLA"),
        ("p99.9", "p99"),
    ]


def test_every_term_is_found_by_its_own_name():
    for term in TERMS:
        assert [found for found, _ in terms_in(term.name)] == [term]


def test_names_and_everyday_words_are_not_terms():
    assert not list(terms_in("front-end has p99_us, campaign=a and a high Load on the System"))


def test_every_colour_of_the_pages_has_a_dark_value():
    def colours(name):
        return set(re.findall(r"(--[a-z-]+): #", (ASSETS / name).read_text()))

    assert colours("base.css") == colours("dark.css") != set()
