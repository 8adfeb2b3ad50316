"""serve and demo."""

from typing import Annotated

from cli.options import StoreOption, open_store, setting_option
from loaders.settings import override, user_folder

HostOption = Annotated[str | None, setting_option("host")]
PortOption = Annotated[int | None, setting_option("port")]
WorkersOption = Annotated[int | None, setting_option("workers")]
MemoryOption = Annotated[int | None, setting_option("memory_limit_mb")]


def serve(
    host: HostOption = None,
    port: PortOption = None,
    workers: WorkersOption = None,
    memory_limit_mb: MemoryOption = None,
    store: StoreOption = None,
) -> None:
    """Serve the dashboard."""
    from callbacks.server import run_server

    override(host=host, port=port, workers=workers, memory_limit_mb=memory_limit_mb)
    open_store(store).exists()  # Refuses a store from a newer release before any worker starts.
    run_server()


def demo(
    host: HostOption = None,
    port: PortOption = None,
    workers: WorkersOption = None,
    store: StoreOption = None,
) -> None:
    """Build the simulated demo if it is absent, and serve it."""
    from cli.output import progress_bar
    from loaders.demo import build_demo

    # Never JOULETRACE_STORE: simulated runs must not slip into a lab's own store.
    folder = store or str(user_folder("demo"))
    with progress_bar("Simulating") as progress:
        build_demo(open_store(folder), progress=progress)
    serve(host=host, port=port, workers=workers, store=folder)
