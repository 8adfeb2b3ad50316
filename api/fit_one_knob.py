"""How do results follow the knob that was swept, where there is no delay × frequency sweep?"""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from jouletrace.api.fit import chosen_sweeps
from jouletrace.api.questions import FitQuestion
from jouletrace.api.results import SIMULATED, Result, dashboard_link, stacked
from jouletrace.api.workloads import checked, colours, workloads
from jouletrace.layouts.model.one_knob import curve_figure
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.fit.one_knob import KnobCurve, find_curves, leading
from jouletrace.models.fit.sweeps import NONE
from jouletrace.models.labels import plain


def curve_values(curve: KnobCurve) -> dict[str, str | float]:
    """Give the Model page's parameters that choose a curve, each within the one before it."""
    keys = dict(curve.keys)
    load, system = keys.pop("load"), keys.pop("system")
    del keys["campaign"], keys["workload"]
    held = [f"{name}:{plain(value)}" for name, value in keys.items() if value is not None]
    variant = ",".join([curve.knob, *held])
    return {"load": NONE if load is None else load, "system": system, "variant": variant}


@dataclass(frozen=True)
class KnobCurves:
    """The answer for every curve that passes the filters."""

    question: FitQuestion
    found: list[KnobCurve]

    def report(self) -> list[str]:
        return [
            line
            for curve in self.found
            for line in (
                f"{curve.workload.campaign} / {curve.title}: {''.join(curve.answer())}",
                f"  {curve.advice()}",
                f"  {' · '.join(_remarks(curve))}",
            )
        ]

    def rows(self, failure: str = "") -> pd.DataFrame:
        """Give each curve's levels, or with `best` its best measured and best predicted ones."""
        tables = []
        for curve in self.found:
            line, best = curve.line, [curve.ranking.best, curve.worth_trying]
            if self.question.best:
                line = line[line[curve.knob].isin([row[curve.knob] for row in best if row])]
            tables.append(curve.rows(line))
        return stacked(tables)

    @staticmethod
    def brief(rows: pd.DataFrame) -> list[str]:
        return [name for name in rows if not name.endswith("_mode") and name != "model"]


def _remarks(curve: KnobCurve) -> list[str]:
    return [SIMULATED, *curve.remarks()] if curve.is_simulated else curve.remarks()


def knob_curves(catalog: Catalog, question: FitQuestion) -> KnobCurves | None:
    """Give None if the α/β models should answer: they can, or only they could do what is asked."""
    if question.predict or question.validate or question.model or question.across_loads:
        return None
    question, found = checked(catalog, question), []
    with suppress(UserError):
        chosen_sweeps(catalog, question)
        return None
    for workload in workloads(catalog, question):
        with suppress(UserError):
            goal = question.goal(workload)
            found += find_curves(workload, goal, question.filters, question.hide_suspect)
    return KnobCurves(question, found) if found else None


def curves_result(catalog: Catalog, answered: KnobCurves) -> Result:
    """The rows hold every curve. The sentence, the figure and the link are of one."""
    first = answered.found[0]
    panel = first.workload, first.keys["load"]
    curve = leading(
        [each for each in answered.found if (each.workload, each.keys["load"]) == panel]
    )
    pinned = replace(answered.question.pinned(curve.workload, curve.goal), best=False)
    chosen = {name: [plain(value)] for name, value in curve_values(curve).items()}
    rows, colour = answered.rows(), colours(catalog)[curve.keys["system"]]
    return Result(
        f"{curve.title}: {''.join(curve.answer())} {curve.advice()}",
        _remarks(curve),
        rows,
        dashboard_link(catalog.settings, "model", pinned.parameters() | chosen),
        lambda: curve_figure(curve, colour),
        answered.brief(rows),
    )
