"""A fit as flat rows, for the command line and for exports."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from jouletrace.models.fit.estimates import Estimate
from jouletrace.models.fit.validation import Score
from jouletrace.models.sweeps import Sweep


def with_keys(sweep: Sweep, model: str, rows: pd.DataFrame) -> pd.DataFrame:
    keys = pd.DataFrame({**sweep.keys, "model": model}, index=rows.index)
    origin = "simulated" if sweep.is_simulated else min(sweep.runs.origin)
    return pd.concat([keys, rows], axis=1).assign(origin=origin)


def parameter_rows(estimates: Sequence[Estimate], score: Score | None = None) -> pd.DataFrame:
    rows: list[dict[str, object]] = [
        {
            "parameter": estimate.parameter.name,
            "unit": estimate.parameter.unit or "1",
            "value": estimate.value,
            "low": estimate.low,
            "high": estimate.high,
            "identified": estimate.is_identified,
            "note": estimate.note or None,
        }
        for estimate in estimates
    ]
    rows += [
        {"parameter": f"cv_{name}", "unit": "%", "value": value}
        for name, value in (asdict(score) if score else {}).items()
    ]
    return pd.DataFrame(rows)
