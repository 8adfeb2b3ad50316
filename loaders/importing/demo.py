"""Build the simulated demo in a store: all at once, or most of it while it is served.

Runs appear a whole sweep at a time, so that no page takes the best of half a grid for the best.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from jouletrace.loaders.importing.simulating import (
    BUILT_IN,
    Plan,
    Simulation,
    built_in_path,
    lacking,
    read_simulation,
    store_simulations,
)
from jouletrace.loaders.locations import store_path
from jouletrace.loaders.progress import Progress
from jouletrace.loaders.settings import read_settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError


@cache
def _simulations() -> list[Simulation]:
    return [read_simulation(built_in_path(name)) for name in BUILT_IN]


def _sweep_of(plan: Plan) -> tuple[str, float | None]:
    return plan.workload, plan.load


def build_demo(store: Store) -> None:
    """Simulate whichever of the demo's runs the store lacks."""
    store_simulations(store, _simulations(), batch_of=_sweep_of)


def build_first_sweep(store: Store, progress: Progress) -> None:
    """Simulate the sweep that the first page shows."""
    main = _simulations()[0]
    first = _sweep_of(next(iter(main.plans.values())))
    plans = {run_id: plan for run_id, plan in main.plans.items() if _sweep_of(plan) == first}
    store_simulations(store, [replace(main, plans=plans)], progress, batch_of=_sweep_of)


@contextmanager
def building_the_rest(store: Store) -> Iterator[int]:
    """Have another process simulate what is lacking, until this context is left.

    It gives the number of runs that the store will then hold, or 0 if nothing is lacking.
    """
    if not (to_come := sum(len(lacking(store, each).plans) for each in _simulations())):
        yield 0
        return
    run_count = len(Catalog(store)) + to_come
    # -P keeps the user's folder off the path. In its own group, Ctrl-C reaches only the server.
    command = [sys.executable, "-P", "-m", __name__, str(store.root)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0):
        yield run_count


def _stop_with_parent() -> None:
    """The pipe closes however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    # DuckDB turns an exit in mid-query into an error, which is no news to whoever stopped us.
    sys.excepthook = lambda *_: None
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    os.nice(19)  # Pages come first.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        build_demo(Store(store_path(read_settings(store=sys.argv[1]))))
    except (UserError, OSError) as error:
        sys.exit(f"error: The rest of the demo was not built. {error}")
