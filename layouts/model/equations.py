"""A fit's equations, in symbols and again with their fitted values."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from dash import html

from jouletrace.layouts.components import card, note
from jouletrace.models.fit.fitting import Fit
from jouletrace.models.labels import number, with_minus

_PARAMETER = re.compile(r"([+−] )?\$(\w+)")
_TOKEN = re.compile(r"[\^_]\{|\}|[^\^_}]+")
_SCRIPTS = {"^{": html.Sup, "_{": html.Sub}
_DEFINITIONS = {
    "‖": "‖a, b‖_{n} = (a^{n} + b^{n})^{1/n}",
    "S_{": "S_{m}(x) = x^{m} / (1 + x^{m})",
}


def typeset(formula: str) -> list[Any]:
    """`^{…}` is raised and `_{…}` lowered."""

    def until_closed(tokens: Iterator[str]) -> list[Any]:
        parts = []
        for token in tokens:
            if token == "}":
                break
            parts.append(_SCRIPTS[token](until_closed(tokens)) if token in _SCRIPTS else token)
        return parts

    return until_closed(iter(_TOKEN.findall(formula)))


def signed(value: float, digits: int = 3) -> str:
    return with_minus(number(value, digits))


def _with_values(fit: Fit) -> Callable[[re.Match[str]], str]:
    units = {parameter.name: parameter.unit for parameter in fit.form.parameters}

    def replace(match: re.Match[str]) -> str:
        sign, value = match[1] or "", fit.values[match[2]]
        if sign and value < 0:
            sign, value = "− " if sign == "+ " else "+ ", -value
        return f"{sign}{signed(value)}\N{NO-BREAK SPACE}{units[match[2]]}".rstrip()

    return replace


def equations_card(fit: Fit) -> html.Section:
    form, data = fit.form, fit.data
    symbols = {parameter.name: parameter.symbol for parameter in form.parameters}
    lines = []
    for equation in form.equations:
        general = _PARAMETER.sub(lambda match: (match[1] or "") + symbols[match[2]], equation)
        left, right = general.split(" = ", 1)
        fitted = _PARAMETER.sub(_with_values(fit), equation).split(" = ", 1)[1]
        sides = [html.Div(typeset(f"= {right}"))]
        if fitted != right:
            sides.append(html.Div(typeset(f"= {fitted}"), className="fitted"))
        lines += [html.Dt(typeset(left)), html.Dd(sides)]
    terms = [f"Δ = DVFS / {data.top_ghz:g} GHz"]
    terms += [words for sign, words in _DEFINITIONS.items() if sign in "".join(form.equations)]
    words = "; ".join(terms) + "."
    if data.loop == "closed":
        words += f" Time and energy are per {'request' if data.run_length else 'run'}."
    if fit.model == "corrected":
        words += " A Gaussian process on the log residuals then corrects both results."
    return card("Equations", html.Dl(lines, className="equations"), note(typeset(words)))
