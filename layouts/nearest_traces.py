"""Where to look when the chosen runs have no trace."""

from typing import Any

import pandas as pd
from dash import html

from jouletrace.layouts.components import note
from jouletrace.layouts.links import Parameters, href
from jouletrace.models.labels import run_label
from jouletrace.models.nearest import differences
from jouletrace.models.runs import Run


def trace_suggestions(others: pd.DataFrame, run: Run, carried: Parameters) -> list[Any]:
    if not len(others):
        return [note("No run in this store has a trace. Import per-interrupt logs to get one.")]

    def item(other: Run) -> html.Li:
        link = html.A(run_label(other), href=href("timeline", carried, run=other["run_id"]))
        differing = ", ".join(differences(other, run)) or "nothing"
        simulated = ", simulated" if other["origin"] == "simulated" else ""
        return html.Li(
            [link, note(f"From {other['campaign']}{simulated}. Differs in {differing}.")]
        )

    items = [item(other) for other in others.to_dict("records")]
    return [html.H4("This setting has no trace. The nearest that do:"), html.Ul(items)]
