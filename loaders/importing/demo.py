"""Build the simulated demo in a store."""

from jouletrace.loaders.importing.report import Report
from jouletrace.loaders.importing.simulating import (
    BUILT_IN,
    built_in_path,
    read_simulation,
    store_simulations,
)
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.store.store import Store


def build_demo(store: Store, progress: Progress = unreported) -> Report:
    """Simulate whichever of the demo's runs the store lacks."""
    simulations = [read_simulation(built_in_path(name)) for name in BUILT_IN]
    return store_simulations(store, simulations, progress)
