"""serve and demo."""

from jouletrace.cli.options import StoreOption, open_store, with_settings
from jouletrace.loaders.settings import setting, user_folder

_SERVER = (
    *("host", "port", "workers", "password", "password_file", "public", "allowed_hosts"),
    *("prefix", "published_on", "memory_limit_mb"),
)


@with_settings(*_SERVER, "demo_if_absent")
def serve(store: StoreOption = None) -> None:
    """Serve the dashboard."""
    from jouletrace.callbacks.server import run_server
    from jouletrace.cli.output import remark

    opened = open_store(store)
    # Asking also refuses a store from a newer release, before any worker starts.
    if not opened.exists() and setting("demo_if_absent"):
        remark(f"There is no store in {opened.root}, so this is the simulated demo.")
        _open_demo(None)
    run_server()


@with_settings(*_SERVER)
def demo(store: StoreOption = None) -> None:
    """Build the simulated demo if it is absent, and serve it."""
    from jouletrace.callbacks.server import run_server

    _open_demo(store)
    run_server()


def _open_demo(folder: str | None) -> None:
    from jouletrace.callbacks.server import checked_address
    from jouletrace.cli.output import progress_bar
    from jouletrace.loaders.importing.demo import build_demo

    checked_address()  # A refusal should not wait for the simulation.
    # Never JOULETRACE_STORE: simulated runs must not slip into a lab's own store.
    with progress_bar("Simulating") as progress:
        build_demo(open_store(folder or str(user_folder("demo"))), progress=progress)
