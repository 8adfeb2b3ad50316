"""What runs say of the machines that they were measured on."""

import json
from contextlib import suppress

import pandas as pd

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.traces.files import MACHINE_FILE
from jouletrace.models.labels import plain

_MACHINE_FACTS = ("processor", "kernel", "driver")


def hardware_of(catalog: Catalog, runs: pd.DataFrame) -> dict[str, list[str]]:
    """Gather what the runs' columns say of their machines, and what each host's trace adds."""
    named = [name for name in ("host", *_MACHINE_FACTS, "cores", "itr_method") if name in runs]
    facts = {name: set(map(plain, runs[name].dropna().unique())) for name in named}
    recorded = runs[runs.has_trace & (runs.origin != "imported")]
    for run_id in recorded.drop_duplicates(named).run_id:
        # A simulated trace describes no machine.
        with suppress(OSError, ValueError):
            folder = catalog.store.path(catalog.run(run_id)["trace_path"])
            machine = json.loads((folder / MACHINE_FILE).read_bytes())
            for name in filter(machine.get, _MACHINE_FACTS):
                facts.setdefault(name, set()).add(str(machine[name]))
    return {name: sorted(values) for name, values in facts.items() if values}
