"""The Plan page: what should run all day, and what does it save?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from jouletrace.api.plan import plan_file, plan_for, plan_rows
from jouletrace.api.questions import PlanQuestion
from jouletrace.api.workloads import colours
from jouletrace.callbacks import selection
from jouletrace.callbacks.forms import Form, Link, Reading
from jouletrace.callbacks.page import Page, View
from jouletrace.callbacks.pages.model import SHARED_FITS
from jouletrace.layouts.plan import page as layout
from jouletrace.layouts.plan.figure import day_figure, strategy_colours
from jouletrace.loaders.formats.load_curves import parse_load_curve
from jouletrace.loaders.formats.plan_files import plan_text
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.errors import UserError
from jouletrace.models.pareto.points import default_baseline
from jouletrace.models.parsing import request_rate
from jouletrace.models.plan.curves import SHAPES, shaped
from jouletrace.models.plan.plans import Plan, why_no_plan
from jouletrace.models.workloads import Workload

_OPTIONS = PlanQuestion.options()


def _read(catalog: Catalog, link: Link) -> Iterator[Reading[Any]]:
    readings, workload = selection.read_workload(catalog, link)
    yield from readings
    if why := why_no_plan(workload):
        raise UserError(f"{why} Choose another workload.")
    systems = [str(name) for name in selection.filter_options(workload, "system")]
    baseline = link.choose("baseline", systems, None)
    stock = baseline.value or default_baseline(workload.runs)
    # A page that compares systems passes on the baseline too, and it is the other that is meant.
    named = [name for name in link["system"] if name != stock] or link["system"]
    yield (system := link.replace(system=named).choose("system", systems, None))
    yield baseline
    # A plan spans the loads, so one that was chosen on another page is no filter here.
    filters = selection.read_filters(workload, link.replace(load=(), system=()))
    yield from (reading for reading in filters if reading.name not in ("load", "system"))
    yield from selection.read_goal(catalog, workload, link)
    yield (curve := link.one("curve", parse_load_curve, None))
    shape = link.choose("shape", {name: title for name, (title, _) in SHAPES.items()}, "daily")
    peak = link.one("peak", request_rate, _highest_load(workload, system.value, stock))
    yield from (reading.hidden() if curve.value else reading for reading in (shape, peak))
    for name in ("headroom_pct", "measured_only", "hide_suspect", "servers", *layout.PRICES):
        yield link.read(_OPTIONS[name])


def _highest_load(workload: Workload, system: str | None, baseline: str | None) -> float:
    """Give the highest load that was measured of both the system and the baseline."""
    highest = workload.runs.load.groupby(workload.runs.system).max()
    named = highest.index.isin([system, baseline])
    both = highest[named & (highest > 0)]
    return float(both.min() if len(both) else highest.max())


def _plan(catalog: Catalog, form: Form) -> Plan:
    curve = form["curve"] or shaped(form["shape"], form["peak"])
    return plan_for(catalog, PlanQuestion.of(form.values), curve, SHARED_FITS.across_loads)[0]


def _view(catalog: Catalog, form: Form) -> View:
    plan, own = _plan(catalog, form), colours(catalog)
    parts = {
        "headline": layout.answer(plan),
        "strategies": layout.strategies(plan, strategy_colours(plan, own)),
        "basis": layout.basis_note(plan),
        "steps": layout.steps(plan, form.carried),
        "next": layout.firming(plan),
        "rows": layout.every_load(plan),
        "saved": layout.saved(
            plan_text(plan_file(catalog, plan)) if plan.steps["schedule"] else None
        ),
    }
    settled = {
        "system": plan.tuned.outlook.system,
        "baseline": plan.stock.outlook.system if plan.stock else None,
        "headroom_pct": plan.request.headroom_pct,
    }
    readings = [form.readings[name].showing(value) for name, value in settled.items()]
    return View(parts, {"day": day_figure(plan, own)}, plan.is_simulated, readings=readings)


def _table(catalog: Catalog, form: Form) -> list[pd.DataFrame]:
    return [plan_rows(_plan(catalog, form))]


PAGE = Page(
    "plan",
    "plan",
    "Plan",
    "What should run all day, and what does it save?",
    layout.CONTROLS,
    layout.body,
    _read,
    _view,
    _table,
)
