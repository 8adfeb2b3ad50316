"""Users' own metrics: sums of columns, defined once and kept in the store."""

import re

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Action, Store
from jouletrace.models.errors import UserError
from jouletrace.models.knobs import is_knob
from jouletrace.models.metrics import SUM_SIGN, UNIT_OF_SUFFIX, checked_sum, metric, terms_of
from jouletrace.models.runs import BOOKKEEPING


def define(store: Store, name: str, expression: str | None) -> None:
    """Define a sum, replace it, or with no expression forget it."""
    action = Action("define", f"{name} {expression or '--forget'}")

    def decide(catalog: Catalog) -> Change:
        sums = {other: terms for other, terms in catalog.sums.items() if other != name}
        if expression is not None:
            return Change(
                definitions=sums | {name: _definition(catalog, name, expression)}, action=action
            )
        if name not in catalog.sums:
            raise UserError(f"The store defines no sum {name!r}.")
        return Change(definitions=sums, action=action)

    commit(store, decide)


def _definition(catalog: Catalog, name: str, expression: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or is_knob(name):
        raise UserError(f"{name!r} cannot name a metric. Use a name such as total_energy_j.")
    if name in {*catalog.columns(), *BOOKKEEPING} - catalog.sums.keys():
        raise UserError(f"Runs already have a column {name}. Choose another name.")
    terms = terms_of(checked_sum(expression, catalog.columns()))
    # The name's last word is how labels, and the scaling of totals, know the unit.
    if metric(name).unit != (unit := metric(terms[0]).unit):
        ends = [f"end in _{suffix}" for suffix, own in UNIT_OF_SUFFIX.items() if own == unit]
        if ends or metric(name).unit:
            rule = ends[0] if ends else "not end in another unit"
            raise UserError(f"This sum is in {unit or 'no known unit'}, so its name must {rule}.")
    # Written out, so that forgetting one sum never changes another.
    return SUM_SIGN.join(catalog.sums.get(term, term) for term in terms)
