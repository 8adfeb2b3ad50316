"""serve and demo."""

from dataclasses import replace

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
        settings = _with_demo(settings, None)
    run_server(settings)


@with_settings(*_SERVER)
def demo(context: typer.Context, store: StoreOption = None) -> None:
    """Build the simulated demo if it is absent, and serve it."""
    from jouletrace.callbacks.server import run_server

    run_server(_with_demo(settings_of(context), store))


def _with_demo(settings: Settings, folder: str | None) -> Settings:
    """Build the demo if it is absent, and give the settings that serve it."""
    from jouletrace.callbacks.server import checked_address
    from jouletrace.cli.output import progress_bar
    from jouletrace.loaders.importing.demo import build_demo
    from jouletrace.loaders.locations import store_path
    from jouletrace.loaders.store.store import Store

    checked_address(settings)  # A refusal should not wait for the simulation.
    # Never JOULETRACE_STORE: simulated runs must not slip into a lab's own store.
    settings = replace(settings, store=folder or str(user_folder("demo")))
    with progress_bar("Simulating") as progress:
        build_demo(Store(store_path(settings), settings), progress=progress)
    return settings
