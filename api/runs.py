"""List the runs that a question selects, in the order of their settings."""

from collections.abc import Iterator

import pandas as pd

from jouletrace.api.questions import RunsQuestion
from jouletrace.api.workloads import checked, run_columns
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.listing import Listing
from jouletrace.models.runs import setting_fields


def stream_runs(
    catalog: Catalog, question: RunsQuestion, is_brief: bool = False
) -> tuple[Iterator[pd.DataFrame], list[str]]:
    """The runs in pieces, and the columns of a short table. Brief pieces have no others."""
    runs = Listing.of(catalog, checked(catalog, question).filters)
    order = [(runs.columns[name], False) for name in (*setting_fields(runs.columns), "repeat")]
    brief = [*run_columns(pd.DataFrame(columns=list(runs.columns))), "has_trace"]
    return runs.frames(order, runs.filled(brief) if is_brief else ()), brief
