"""The filters that commands and pages share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import pandas as pd

# Mode names may stand among the numbers: `--itr-us adaptive`, `dvfs_ghz=governor`.
MODE_OF = {"itr_us": "itr_mode", "dvfs_ghz": "dvfs_mode"}

Values = tuple[str | float, ...]


@dataclass(frozen=True)
class Filters:
    """The values allowed for each field; none means all."""

    campaign: Values = ()
    workload: Values = ()
    system: Values = ()
    load: Values = ()
    itr_us: Values = ()
    dvfs_ghz: Values = ()
    power_cap_w: Values = ()

    def active(self) -> dict[str, Values]:
        return {f.name: values for f in fields(self) if (values := getattr(self, f.name))}

    def apply(self, runs: pd.DataFrame) -> pd.DataFrame:
        for name, values in self.active().items():
            keep = runs[name].isin(values)
            if name in MODE_OF:
                keep |= runs[MODE_OF[name]].isin(values)
            runs = runs[keep]
        return runs


FILTER_NAMES = tuple(field.name for field in fields(Filters))


def with_modes(names: Sequence[str]) -> list[str]:
    """A null knob means nothing without its mode."""
    return list(dict.fromkeys([*names, *(MODE_OF[name] for name in names if name in MODE_OF)]))


def menu_values(runs: pd.DataFrame, name: str) -> list[str | float]:
    """The values of one filter that would select something."""
    values: list[str | float] = sorted(runs[name].dropna().unique().tolist())
    if name in MODE_OF:
        values += sorted(set(runs[MODE_OF[name]].dropna().unique()) - {"fixed"})
    return values
