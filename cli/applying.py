"""apply."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jouletrace.cli.machine import MACHINE_SETTINGS, exiting_on_signal, open_host
from jouletrace.cli.options import Format, FormatOption, StoreOption, open_catalog, with_settings
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.api.applying import Chosen


class Script(StrEnum):
    sh = "sh"
    systemd = "systemd"
    tuned = "tuned"


@with_settings(*MACHINE_SETTINGS)
def apply(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="RUN_ID|PLAN.toml", help="A stored run, or a plan's file.")
    ],
    interface: Annotated[str, typer.Option(metavar="IF", help="The network interface to set.")],
    emit: Annotated[
        Script | None, typer.Option(help="Print a file that sets it at each start. No change.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if the machine has drifted. No change.")
    ] = False,
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Put a run's setting, or a plan's single setting, on this machine. `restore` undoes it."""
    import pandas as pd

    from jouletrace.cli.output import print_rows, print_text, remark
    from jouletrace.collector.applying.scripts import script
    from jouletrace.collector.applying.setting import Application, hardware_warning
    from jouletrace.models.labels import setting_label

    if emit and check:
        raise UserError("Give --emit or --check, not both.")
    chosen, host = _chosen(context, source), open_host(context)
    application = Application(host, interface, chosen.fields, remark)
    for warning in filter(
        None, [*chosen.warnings, hardware_warning(host, interface, chosen.hardware)]
    ):
        remark(f"warning: {warning}.")
    if host.is_stand_in:
        remark(f"{host.root} stands in for the machine.")
    title = f"{setting_label(chosen.fields)}, from {chosen.name}"
    if emit:
        print_text([script(emit, application, title)])
        return
    with exiting_on_signal():
        rows = pd.DataFrame(application.compare() if check else application.apply())
    print_rows(rows, form, list(rows) if check else ["knob", "target", "value"])
    if not check:
        remark(f"Applied {title}. It lasts until `jouletrace restore` or a restart.")
    elif drifted := list(dict.fromkeys(rows.knob[rows.has_drifted])):
        raise UserError(f"The machine has drifted in {', '.join(drifted)}. It should have {title}.")
    else:
        remark(f"The machine has {title}.")


def _chosen(context: typer.Context, source: str) -> "Chosen":
    from jouletrace.api.applying import chosen_by_plan, chosen_run

    if source.lower().endswith(".toml") or Path(source).is_file():
        return chosen_by_plan(Path(source))
    return chosen_run(open_catalog(context), source)
