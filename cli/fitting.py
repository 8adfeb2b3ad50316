"""fit."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.api.questions import GoalQuestion
from jouletrace.cli import options as shared
from jouletrace.cli.options import (
    Format,
    FormatOption,
    StoreOption,
    filters_of,
    open_catalog,
    question_of,
    settings_of,
)
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from jouletrace.models.fit.observations import Observations


class Model(StrEnum):
    timeline = "timeline"
    interrupt = "interrupt"
    extended = "extended"
    corrected = "corrected"


@shared.with_filters
def fit(
    context: typer.Context,
    model: Annotated[
        list[Model] | None,
        typer.Option(help="May be repeated. Default: all four; with --predict, corrected."),
    ] = None,
    predict: Annotated[
        Path | None, typer.Option(help="Predict this table's rows of itr_us and dvfs_ghz.")
    ] = None,
    validate: Annotated[
        bool, typer.Option("--validate", help="Add rows for the cross-validated errors.")
    ] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Fit the α/β models to each sweep, or predict untried settings."""
    import pandas as pd

    from jouletrace.api.workloads import checked, workloads
    from jouletrace.cli.output import print_rows, progress_bar, remark, warn
    from jouletrace.loaders.formats.tables.settings_list import read_settings
    from jouletrace.models.fit.adequacy import cautions, shortfall
    from jouletrace.models.fit.fitting import DEFAULT_MODEL, MODELS
    from jouletrace.models.fit.observations import observe
    from jouletrace.models.fit.rows import with_keys
    from jouletrace.models.sweeps import find_sweeps, why_no_sweep

    if predict and validate:
        raise UserError(
            "--validate adds to the rows of parameters, so it cannot go with --predict."
        )
    settings, filters = (
        read_settings(predict, warn, settings_of(context)) if predict else None,
        filters_of(context),
    )
    models = [*dict.fromkeys(map(str, model or ()))] or ([DEFAULT_MODEL] if predict else [*MODELS])
    catalog = open_catalog(context)
    matched = workloads(catalog, checked(catalog, question_of(context, GoalQuestion)))
    sweeps, tables = find_sweeps(matched, filters), []
    if not sweeps:
        raise UserError(f"No sweep matches. {why_no_sweep(catalog.runs(filters))}")
    with progress_bar("Fitting") as advance:
        for done, sweep in enumerate(sweeps):
            advance(done, len(sweeps))
            data = observe(sweep)
            if problem := shortfall(data):
                remarks, found = [problem], {}
            elif settings is None:
                remarks, found = cautions(data), _parameters(data, models, validate)
            else:
                remarks, found = _predictions(data, models, settings)
            for words in remarks:
                remark(f"{sweep.full_title}: {words}")
            tables += [with_keys(sweep, name, rows) for name, rows in found.items()]
    if not tables:
        raise UserError("No sweep that matches could be fitted and used; the reasons are above.")
    table = pd.concat(tables, ignore_index=True)
    print_rows(table, form, [name for name in table if name not in ("itr_mode", "identified")])


def _parameters(
    data: "Observations", models: list[str], validate: bool
) -> dict[str, "pd.DataFrame"]:
    from jouletrace.models.fit.fitting import FORMS, estimate_model
    from jouletrace.models.fit.rows import parameter_rows
    from jouletrace.models.fit.validation import cross_validate

    one_per_form = {FORMS[name]: name for name in models}
    estimates = {form: estimate_model(data, name) for form, name in one_per_form.items()}
    scores = cross_validate(data, models) if validate else {}
    return {name: parameter_rows(estimates[FORMS[name]], scores.get(name)) for name in models}


def _predictions(
    data: "Observations", models: list[str], settings: "pd.DataFrame"
) -> tuple[list[str], dict[str, "pd.DataFrame"]]:
    from jouletrace.models.fit.fitting import fit_models
    from jouletrace.models.fit.whatif import predict
    from jouletrace.models.labels import count

    if not data.is_polling and settings.itr_us.isna().any():
        return ["Not predicted: this sweep does not poll, so every setting needs an itr_us."], {}
    found = {
        name: predict(fitted, settings.itr_us, settings.dvfs_ghz)
        for name, fitted in fit_models(data, models).items()
    }
    outside = int(found[models[0]].outside_measured.sum())
    remarks = [f"{count(outside, 'setting')} outside the measured range."] * bool(outside)
    if any(rows.energy_j.isna().any() for rows in found.values()):
        remarks.append("The interrupt model has no energy at ITR 0.")
    return remarks, found
