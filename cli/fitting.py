"""The `fit` command."""

import typer

from jouletrace.api.questions import FitQuestion
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    asks,
    open_catalog,
    question_of,
    settings_of,
)


@asks(FitQuestion)
def fit(
    context: typer.Context, store: StoreOption = None, form: FormatOption = Format.table
) -> None:
    """Fit the α/β models to each sweep, or predict untried settings."""
    from jouletrace.api.fit import fits, settings_to_predict
    from jouletrace.api.fit_loads import load_fits
    from jouletrace.api.fit_one_knob import knob_curves
    from jouletrace.cli.output import print_rows, progress_bar, remark, warn

    question = question_of(context, FitQuestion)
    settings = settings_to_predict(question, settings_of(context), warn)
    with progress_bar("Fitting") as advance:
        answer = load_fits if question.across_loads else fits
        catalog = open_catalog(context)
        answered = knob_curves(catalog, question) or answer(catalog, question, settings, advance)
    for line in answered.report():
        remark(line)
    rows = answered.rows("; the reasons are above.")
    print_rows(rows, form, answered.brief(rows))
