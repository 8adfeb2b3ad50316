"""serve and demo."""

from dataclasses import replace
from importlib import import_module

import typer

from jouletrace.cli.options import StoreOption, open_store, settings_of, with_settings
from jouletrace.loaders.settings import Settings, user_folder

_SERVER = (
    *("host", "port", "workers", "password", "password_file", "public", "allowed_hosts"),
    *("prefix", "published_on", "no_query", "memory_limit_mb"),
)


@with_settings(*_SERVER, "demo_if_absent")
def serve(context: typer.Context, store: StoreOption = None) -> None:
    """Serve the dashboard."""
    from jouletrace.callbacks.server import run_server
    from jouletrace.cli.output import remark

    opened = open_store(context)
    settings = opened.settings
    # Asking also refuses a store from a newer release, before any worker starts.
    if not opened.exists() and settings.demo_if_absent:
        remark(f"There is no store in {opened.root}, so this is the simulated demo.")
        _serve_demo(settings, None)
    else:
        run_server(settings)


@with_settings(*_SERVER)
def demo(context: typer.Context, store: StoreOption = None) -> None:
    """Build the simulated demo if it is absent, and serve it."""
    _serve_demo(settings_of(context), store)


def _serve_demo(settings: Settings, folder: str | None) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from jouletrace.callbacks.access import checked_address
    from jouletrace.cli.output import progress_bar
    from jouletrace.loaders.importing.demo import build_first_sweep, building_the_rest
    from jouletrace.loaders.locations import store_path
    from jouletrace.loaders.store.store import Store

    checked_address(settings)  # A refusal should not wait for the simulation.
    # Never JOULETRACE_STORE: simulated runs must not slip into a lab's own store.
    settings = replace(settings, store=folder or str(user_folder("demo")))
    store = Store(store_path(settings), settings)
    # Other processes simulate, which leaves this one free to load the pages.
    with ThreadPoolExecutor(1) as pool, progress_bar("Simulating") as progress:
        pool.submit(import_module, "jouletrace.callbacks.server")
        build_first_sweep(store, progress)
    from jouletrace.callbacks.server import run_server

    with building_the_rest(store) as run_count:
        run_server(settings, demo_run_count=run_count)
