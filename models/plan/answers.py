"""A plan in words: its answer, its cautions, and what it rests on."""

import pandas as pd

from jouletrace.models.labels import count, listed, number, quantity, rate_words, setting_label
from jouletrace.models.metrics import CATALOGUE, change_pct, metric, terms_of
from jouletrace.models.plan import STRATEGIES
from jouletrace.models.plan.curves import hours_words
from jouletrace.models.plan.outlook import BORROWED, GUESS, MEASURED, PREDICTED, UNKNOWN
from jouletrace.models.plan.plans import Plan
from jouletrace.models.plan.strategies import NO_SETTING
from jouletrace.models.runs import UNSPECIFIED, is_missing

_LOADS_NAMED = 3
_PACKAGE_METERS = ("energy_j", "power_w")


def _when(rows: pd.DataFrame) -> str:
    """Name some levels and their hours."""
    rows = rows.drop_duplicates("load").sort_values("load")
    loads = list(map(rate_words, rows.load))
    named = (
        listed(loads)
        if len(loads) <= _LOADS_NAMED
        else f"{len(loads)} loads from {loads[0]} to {loads[-1]}"
    )
    return f"{named} requests/s ({hours_words(rows.hours.sum())} a day)"


def setting_words(plan: Plan, strategy: str, choice: int) -> str:
    """Name the knobs that differ among the system's settings, or all if none does."""
    setting = plan.setting(strategy, choice)
    knobs = plan.choices(strategy).outlook.knobs
    return setting_label(setting, knobs, otherwise=setting_label(setting, None, "its own settings"))


def saving_pct(plan: Plan, strategy: str, against: str = "baseline") -> float | None:
    """Give the change in kWh, or in the cost if there is no meter. Negative is a saving."""
    if against not in plan.totals.index:
        return None
    totals = plan.totals["kwh_per_year" if plan.meter else "cost"]
    change = change_pct(totals[strategy], totals[against])
    return None if is_missing(change) else change


def change_words(change: float) -> str:
    return f"{abs(change):.1f}% {'more' if change > 0 else 'less'}"


def unheld_levels(plan: Plan) -> pd.DataFrame:
    rows = plan.parts["schedule"]
    return rows[(rows.choice == NO_SETTING) & (rows.load > 0)]


def answer(plan: Plan) -> list[str]:
    """Give the sentence in pieces, of which every second is stressed."""
    system, totals, unheld = plan.tuned.outlook.system, plan.totals, unheld_levels(plan)
    system = "this server" if system == UNSPECIFIED else system
    servers = plan.request.fleet.servers
    pieces = [""]
    if len(unheld):
        held = plan.goal.bounds_words or "the load"
        pieces = ["", f"No setting of {system} is known to hold {held}", f" at {_when(unheld)}. "]
        if not plan.is_counted.any():
            return pieces
    if not plan.is_counted.all():
        pieces[-1] += (
            f"Over {hours_words(plan.parts['schedule'].hours[plan.is_counted].sum())} a day, a"
        )
    else:
        pieces[-1] += "A"
    pieces[-1] += f" schedule for {system}" + (f" on {servers:,} servers" if servers > 1 else "")
    change, noun = saving_pct(plan, "schedule"), metric(plan.goal.cost).noun
    if plan.meter:
        pieces[-1] += " uses "
        pieces += [f"{number(totals.kwh_per_year['schedule'])} kWh a year", ""]
        if change is not None:
            pieces[-1] += ", "
            pieces += [change_words(change), " than stock"]
    elif change is not None:
        pieces[-1] += " uses "
        pieces += [f"{change_words(change)} {noun}", " than stock"]
    else:
        pieces[-1] += f" has {count(len(plan.steps['schedule']), 'step')}"
    pieces[-1] += ". "
    if plan.parts["static"].choice.iloc[0] == NO_SETTING:
        pieces[-1] += "" if len(unheld) else "No single setting holds the whole day."
    elif (single := saving_pct(plan, "static")) is not None:
        pieces[-1] += f"One setting all day uses {change_words(single)}."
    elif (single := saving_pct(plan, "static", "schedule")) is not None:
        pieces[-1] += f"One setting all day uses {change_words(single)} than that."
    pieces[-1] = pieces[-1].rstrip()
    return pieces


def meter_words(plan: Plan) -> str:
    """Say what the kWh cover."""
    if not plan.meter:
        noun = metric(plan.goal.cost).noun
        is_untimed = metric(plan.goal.cost).unit == "J"
        lack = (
            "the runs have no length, so their power is unknown"
            if is_untimed
            else "no meter measured power"
        )
        return f"{lack}: settings are chosen by {noun}, and there are no kWh"
    if plan.meter not in _PACKAGE_METERS:
        return f"the kWh are those of {plan.meter}, and leave out cooling and all else beyond it"
    packages = sorted(plan.tuned.outlook.runs.energy_packages.dropna().unique())
    covered = (
        f"the meter covered only {count(packages[0], 'CPU package')}"
        if len(packages) == 1
        else f"{plan.meter} is taken to cover only the CPU packages"
    )
    words = (
        f"{covered}, so these kWh are not the electricity bill: memory, fans, the power supply "
        "and cooling add to it"
    )
    own = [n for n in plan.workload.metrics if n not in CATALOGUE and metric(n).unit in ("J", "W")]
    if own := [name for name in own if name not in terms_of(plan.meter)]:
        words += f" (the cost can also be {listed(own[:3], 'or')})"
    return words


def _miss_words(plan: Plan, level: int) -> str:
    """Say why no setting holds a level."""
    tuned, outlook = plan.tuned, plan.tuned.outlook
    load, evidence = plan.request.curve.levels[level], tuned.evidence
    if (nearest := tuned.nearest_miss(level)) == NO_SETTING:
        if load > outlook.loads[-1]:
            top = rate_words(outlook.loads[-1])
            return f"{rate_words(load)} requests/s is beyond the highest measured load, {top}"
        return f"nothing that was measured near {rate_words(load)} requests/s can be judged"
    source, basis = evidence.source[nearest, level], evidence.basis[nearest, level]
    name = setting_words(plan, "schedule", nearest)
    words = f"at {rate_words(load)} requests/s the nearest miss is {name}"
    if source >= 0 and (point := outlook.point(nearest, source)) and not point["can_win"]:
        at = f" at {rate_words(point['load'])}" if basis == BORROWED else ""
        return f"{words}, which {outlook.goal.miss_words(point)}{at}"
    worst = [
        bound.value_words(value)
        for bound in plan.goal.bounds
        if not bound.is_met(
            value := (evidence.high if bound.is_upper else evidence.low)[bound.metric][
                nearest, level
            ]
        )
        and not is_missing(value)
    ]
    mark = "a guess beyond the measured loads" if basis == GUESS else "a prediction"
    if worst:
        return f"{words}, which may have {listed(worst)} ({mark})"
    return f"{words}, which may not keep up, or failed at a neighbouring load"


def cautions(plan: Plan) -> list[str]:
    """List, as phrases, what a reader must know before trusting the totals."""
    found, schedule = [*plan.goal.cautions], plan.parts["schedule"]
    if len(unheld := unheld_levels(plan)):
        found.append(_miss_words(plan, int(unheld.index[0])))
    loaded = pd.concat(rows[rows.load > 0] for rows in plan.parts.values())
    for basis, words in (
        (GUESS, "are a guess, beyond the measured loads"),
        (BORROWED, "are those of a higher measured load, so the saving there is rough"),
    ):
        if len(own := loaded[loaded.basis == basis]):
            found.append(f"figures at {_when(own)} {words}")
    idle = schedule[(schedule.load == 0) & ~plan.is_counted]
    if len(idle):
        found.append(
            f"the server is idle for {hours_words(idle.hours.sum())} a day, and not every strategy "
            "was measured with no load, so the totals leave those hours out"
        )
    return [*found, *_stock_cautions(plan), *_headroom_cautions(plan), *_doubts(plan)]


def _stock_cautions(plan: Plan) -> list[str]:
    if not plan.stock:
        return [
            "no stock system was measured, so no saving is stated: name a baseline, or measure one"
        ]
    rows, name, found = plan.parts["baseline"], plan.stock.outlook.system, []
    rows = rows[rows.load > 0]
    if len(unknown := rows[rows.cost.isna()]):
        is_left_out = not plan.is_counted[unknown.index].any()
        then = "the totals leave those hours out" if is_left_out else "there is no saving to state"
        found.append(f"{name} was not measured at or near {_when(unknown)}, so {then}")
    if len(missed := rows[~rows.within_sla.fillna(True)]):
        verb = "misses" if missed.is_measured.all() else "may miss"
        found.append(f"{name} {verb} the SLA or its load at {_when(missed)}")
    packages = [
        set(each.outlook.runs.energy_packages.dropna()) for each in (plan.stock, plan.tuned)
    ]
    if plan.meter in _PACKAGE_METERS and len(packages[0] | packages[1]) > 1:
        found.append("the runs' meters covered different numbers of packages")
    return found


def _headroom_cautions(plan: Plan) -> list[str]:
    if not (headroom_pct := plan.request.headroom_pct):
        return []
    rows = pd.concat([plan.parts["static"], plan.parts["schedule"]])
    rows = rows[(rows.choice != NO_SETTING) & (rows.load > 0)]
    kinds = {
        "could not be tested": rows.has_headroom.isna(),
        "is not met": ~rows.has_headroom.fillna(True),
        "is a guess, beyond the measured loads,": rows.has_headroom.fillna(False)
        & (rows.headroom_basis == GUESS)
        & (rows.basis != GUESS),
    }
    return [
        f"the {headroom_pct:g}% headroom {words} at {_when(rows[is_so])}"
        for words, is_so in kinds.items()
        if is_so.any()
    ]


def measured_doubts(plan: Plan) -> dict[tuple[int, int], list[str]]:
    """Give the cautions of each measured point that the plan rests on, by its setting and load."""
    rows = pd.concat([plan.parts["schedule"], plan.parts["static"]])
    cells = dict.fromkeys(zip(rows.choice, rows.source, strict=True))
    found = {cell: plan.tuned.outlook.cautions(*cell) for cell in cells if cell[1] >= 0}
    return {cell: doubts for cell, doubts in found.items() if doubts}


def _doubts(plan: Plan) -> list[str]:
    loads: dict[str, set[float]] = {}
    for (_, column), doubts in measured_doubts(plan).items():
        for doubt in doubts:
            loads.setdefault(doubt, set()).add(plan.tuned.outlook.loads[column])
    return [
        f"a chosen setting at {listed(list(map(rate_words, sorted(own))))}: {doubt}"
        for doubt, own in loads.items()
    ]


def basis_words(plan: Plan) -> str:
    """Say how much of the schedule was measured."""
    rows = plan.parts["schedule"]
    hours = rows.hours.groupby(rows.basis).sum()
    kinds = {
        MEASURED: "measured",
        BORROWED: "borrowed from the next higher measured load (which overstates power)",
        PREDICTED: "predicted between measured loads",
        GUESS: "guessed",
        UNKNOWN: "unknown",
    }
    parts = [
        f"{hours_words(hours[kind])} {words}" for kind, words in kinds.items() if kind in hours
    ]
    return f"the schedule's day has {listed(parts)}"


def terms(plan: Plan) -> list[str]:
    """List, as phrases, what the plan was made for."""
    headroom_pct = plan.request.headroom_pct
    headroom = f"{headroom_pct:g}% headroom in load" if headroom_pct else "no headroom"
    asked = f"{plan.workload.title}, {plan.goal.words}, with {headroom}"
    return [asked, *plan.request.curve.remarks]


def grounds(plan: Plan) -> list[str]:
    """List, as phrases, what the plan rests on."""
    found = []
    if plan.stock:
        choice = plan.parts["baseline"].choice.iloc[0]
        setting = setting_label(plan.setting("baseline", choice), otherwise="")
        best = ", its best single setting" if len(plan.stock.outlook.settings) > 1 else ""
        found.append(
            f"stock is {plan.stock.outlook.system}" + (f" with {setting}{best}" if setting else "")
        )
    found += [basis_words(plan), meter_words(plan)]
    if plan.others:
        found.append(f"a schedule keeps to one system; {listed(plan.others)} can be planned too")
    return found


def strategy_words(plan: Plan, strategy: str) -> str:
    """Say what a strategy sets."""
    choice = plan.parts[strategy].choice.iloc[0]
    if strategy == "schedule":
        return count(len(plan.steps[strategy]), "step") + " by load"
    if choice == NO_SETTING:
        return "none holds the whole day"
    return (
        plan.choices(strategy).outlook.system
        if strategy == "baseline"
        else setting_words(plan, strategy, choice)
    )


def yearly_words(plan: Plan, strategy: str) -> list[str]:
    """List a strategy's kWh, money and CO₂ a year, as far as they are known."""
    kwh, money, co2_kg = plan.totals.loc[strategy].iloc[:3]
    figures = {
        f"{number(kwh)} kWh": kwh,
        f"costing {money:,.{2 if money < 1000 else 0}f}": money,
        f"{quantity(co2_kg, 'kg', 3)} of CO₂": co2_kg,
    }
    return [words for words, value in figures.items() if not is_missing(value)]


def period_words(plan: Plan) -> str:
    """Say what time the totals cover."""
    if plan.is_counted.all():
        return "a year"
    return f"a year, for {hours_words(plan.parts['schedule'].hours[plan.is_counted].sum())} a day"


def total_lines(plan: Plan) -> list[str]:
    lines, period = [], period_words(plan)
    for strategy in plan.parts:
        yearly = f": {', '.join(words)} {period}" if (words := yearly_words(plan, strategy)) else ""
        lines.append(f"{STRATEGIES[strategy]} ({strategy_words(plan, strategy)}){yearly}")
    return lines
