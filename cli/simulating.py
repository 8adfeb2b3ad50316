"""simulate."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jouletrace.cli.options import Format, FormatOption, StoreOption, open_store
from jouletrace.models.errors import UserError

_BRIEF = (
    *("workload", "load", "system", "itr_us", "dvfs_ghz", "repeat"),
    *("p50_us", "p99_us", "power_w", "busy_fraction", "origin", "run_id"),
)


def simulate(
    context: typer.Context,
    recipe: Annotated[
        str, typer.Argument(help="A TOML file, or a built-in recipe: policies, demo or day.")
    ] = "policies",
    print_recipe: Annotated[
        bool, typer.Option("--print-recipe", help="Print a built-in recipe, to copy and edit.")
    ] = False,
    campaign: Annotated[
        str | None, typer.Option(help="Default: simulated- and the recipe's name.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the campaign's runs from other constants.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="How many processes to use.")] = None,
    workload: Annotated[list[str] | None, typer.Option(help="Only this workload.")] = None,
    system: Annotated[list[str] | None, typer.Option(help="Only this system.")] = None,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Simulate sweeps or power policies into the store."""
    from jouletrace.cli.output import print_rows, progress_bar, remark
    from jouletrace.loaders.importing import simulating
    from jouletrace.loaders.store import upkeep
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.models.filters import Filters
    from jouletrace.models.labels import count

    if print_recipe:
        sys.stdout.write(simulating.built_in_path(recipe).read_text("utf-8"))
        return
    path = simulating.built_in_path(recipe) if recipe in simulating.BUILT_IN else Path(recipe)
    opened = open_store(context)
    whole = simulating.read_simulation(path, campaign, opened.settings)
    asked = whole.narrowed("workload", workload or ()).narrowed("system", system or ())
    outdated = simulating.outdated_runs(opened, whole)
    if outdated and not replace:
        raise UserError(
            f"The campaign {whole.campaign} has {count(len(outdated), 'run')} from other "
            "constants. Pass --replace to remove them, or name another with --campaign."
        )
    with progress_bar("Simulating") as progress:
        report = simulating.store_simulations(opened, [asked], progress, jobs)
    # Last, so that a recipe that fails has cost nothing.
    removed = upkeep.remove(opened, outdated) if outdated else 0
    runs = Catalog(opened).runs(Filters(campaign=[whole.campaign]))
    print_rows(runs[runs.run_id.isin(asked.plans)], form, _BRIEF)
    remark(
        f"Simulated {count(report.added, 'run')} into {whole.campaign}; "
        f"{report.already_present:,} already there, {removed:,} removed."
    )
