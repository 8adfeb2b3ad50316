"""attach."""

from typing import Annotated

import typer

from jouletrace.api import attaching
from jouletrace.api.attaching import AttachQuestion
from jouletrace.cli.options import Format, FormatOption, StoreOption, asks, open_store, question_of
from jouletrace.models.labels import count


@asks(AttachQuestion)
def attach(
    context: typer.Context,
    file: Annotated[
        str, typer.Argument(help="A table, or a log of turbostat, IPMI or Prometheus.")
    ],
    name: Annotated[
        str, typer.Option("--as", help="Store the results as NAME_energy_j and NAME_power_w.")
    ],
    store: StoreOption = None,
    form: FormatOption = Format.table,
) -> None:
    """Join an outside meter's timestamped watts to the runs of that time."""
    from jouletrace.cli.output import print_rows, remark, warn

    question = question_of(context, AttachQuestion)
    rows = attaching.attach(open_store(context), file, name, question, warn)
    shown = "run_id", "system", "load", "time_s", f"{name}_energy_j", f"{name}_power_w", "note"
    print_rows(rows, form, shown)
    metered = rows[f"{name}_energy_j"].count()
    verb = "would get" if question.dry_run else "got"
    remark(f"{metered:,} of {count(len(rows), 'run')} within the log {verb} {name}_energy_j.")
