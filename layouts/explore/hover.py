"""What the pointer shows over a point, and what a click on it selects."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from jouletrace.layouts.figures import Trace, text
from jouletrace.layouts.theme import CAUTION
from jouletrace.models.explore.fields import amount, field, short
from jouletrace.models.explore.scope import faults
from jouletrace.models.labels import NOT_MEASURED, count, setting_label
from jouletrace.models.pareto.points import point_ids
from jouletrace.models.runs import is_missing, setting_fields


def hover(points: pd.DataFrame, names: Sequence[str]) -> Trace:
    return {
        "customdata": point_ids(points).tolist(),
        "hovertext": descriptions(points, names),
        "hoverinfo": "text",
    }


def descriptions(points: pd.DataFrame, names: Sequence[str]) -> list[str]:
    settings = setting_fields(points.columns)
    names = [name for name in names if name == "load" or name not in settings]
    wanted = [*settings, *names, *(f"{name}_sd" for name in names)]
    wanted += ["repeats", "has_trace"]
    columns = {name: points[name].tolist() for name in wanted if name in points}
    labels = {name: text(field(name).label) for name in names}
    found = faults(points) | {"suspect": points.status == "suspect"}
    doubts = {words: holds.tolist() for words, holds in found.items()}
    return [
        _describe(
            dict(zip(columns, row, strict=True)), labels, [w for w in doubts if doubts[w][at]]
        )
        for at, row in enumerate(zip(*columns.values(), strict=True))
    ]


def _describe(point: dict[str, Any], labels: dict[str, str], cautions: list[str]) -> str:
    lines = [f"<b>{text(point['system'])}</b>", text(setting_label(point))]
    lines += [f"{label}: {text(_value(point, name))}" for name, label in labels.items()]
    facts = [count(point["repeats"], "run")] if "repeats" in point else []
    if point["has_trace"]:
        facts.append("has a trace")
    facts += [f"<span style='color:{CAUTION}'>{words}</span>" for words in cautions]
    return "<br>".join([*lines, ", ".join(facts)] if facts else lines)


def _value(point: dict[str, Any], name: str) -> str:
    value, spread = point[name], point.get(f"{name}_sd", math.nan)
    if is_missing(value):
        return NOT_MEASURED
    if isinstance(value, str | bool):
        return str(value)
    return amount(name, value) + ("" if is_missing(spread) else f" ± {short(spread, 2)}")
