"""The `plan` command."""

from typing import Annotated

import typer

from jouletrace.api.questions import PlanQuestion
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    asks,
    open_catalog,
    question_of,
)


@asks(PlanQuestion)
def plan(
    context: typer.Context,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PLAN.toml", help="Save the plan, to apply or govern."
        ),
    ] = None,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Say what should run through a day's load, and what it saves in a year."""
    from jouletrace.api import plan as plans
    from jouletrace.cli.output import print_rows, remark

    question, catalog = question_of(context, PlanQuestion), open_catalog(context)
    planned, others = plans.plan_for(catalog, question, plans.curve_of(catalog, question))
    plans.require_any(planned)
    if output:
        plans.save(catalog, planned, output)
    rows = plans.plan_rows(planned)
    print_rows(rows, form, plans.brief(rows))
    # After the rows, which would scroll the answer off a terminal.
    for line in plans.report(planned, others):
        remark(line)
