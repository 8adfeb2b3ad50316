"""The `compare` and `explain` commands."""

from dataclasses import replace
from typing import Annotated

import typer

from jouletrace.api.questions import CompareQuestion, ExplainQuestion
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    asks,
    open_catalog,
    question_of,
)


@asks(CompareQuestion)
def compare(
    context: typer.Context,
    a: Annotated[str, typer.Argument(help="The value of the --by column to compare against.")],
    b: Annotated[str, typer.Argument(help="The value whose change is given.")],
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Say whether two campaigns, kernels, systems or settings really differ."""
    from jouletrace.api import compare as comparing
    from jouletrace.cli.output import print_rows, remark

    question = replace(question_of(context, CompareQuestion), a=a, b=b)
    compared = comparing.compare(open_catalog(context), question)
    compared.require_any()
    for line in compared.report():
        remark(line)
    rows = compared.rows()
    print_rows(rows, form, list(rows))
    for line in compared.pass_gates():
        remark(line)


@asks(ExplainQuestion)
def explain(
    context: typer.Context,
    run_id: Annotated[str, typer.Argument(help="Any run of the setting to explain.")],
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Say why one setting uses less energy than the baseline, or than another."""
    from jouletrace.api import explain as explaining
    from jouletrace.cli.output import print_rows, remark

    question = question_of(context, ExplainQuestion)
    explained = explaining.explain(open_catalog(context), question, run_id)
    for line in explained.report():
        remark(line)
    rows = explained.rows()
    print_rows(rows, form, list(rows))
