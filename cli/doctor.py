"""doctor."""

from dataclasses import asdict
from typing import Annotated

import typer

from jouletrace.cli.machine import MACHINE_SETTINGS, open_host
from jouletrace.cli.options import Format, FormatOption, with_settings


@with_settings(*MACHINE_SETTINGS)
def doctor(
    context: typer.Context,
    interface: Annotated[str | None, typer.Option(help="Examine only this interface.")] = None,
    form: FormatOption = Format.table,
) -> None:
    """List what this machine can measure and set, what would disturb a sweep, and the fixes."""
    import pandas as pd

    from jouletrace.cli.output import print_rows, tame
    from jouletrace.collector.doctor import examine

    findings = examine(open_host(context), interface)
    if form is not Format.table:
        print_rows(
            pd.DataFrame([asdict(each) | {"fix": each.fix or None} for each in findings]), form
        )
        return
    # Sentences are too long for columns.
    width = max(len(each.name) for each in findings)
    titles = {"measure": "Measuring", "set": "Setting", "disturb": "Disturbances"}
    for topic, title in titles.items():
        print(title)
        for each in (each for each in findings if each.topic == topic):
            verdict = "ok" if each.is_fine else "warn" if topic == "disturb" else "no"
            print(tame(f"  {verdict:4}  {each.name:{width}}  {each.detail}"))
            if each.fix:
                print(tame(f"  {'':4}  {'':{width}}  fix: {each.fix}"))
