"""Serve the app under gunicorn."""

import sys

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.http.errors import LimitRequestLine

from jouletrace.callbacks.access import checked_address
from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.prefix import path_prefix
from jouletrace.callbacks.turns import seat_requests
from jouletrace.loaders.locations import store_path
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.database import disconnect


class _Gunicorn(BaseApplication):
    def __init__(self, server: Flask, options: dict[str, object]) -> None:
        self._server, self._options = server, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._server


def _longest_request_line(settings: Settings) -> int:
    """gunicorn takes 8190 at most, or 0 for any. Its own refusal would not name our setting."""
    length = settings.limit("max_url_chars")
    LimitRequestLine.__str__ = lambda _: length.refusal("This link is too long")
    return 8190 if length.most <= 8000 else 0


def run_server(settings: Settings, server: Flask | None = None, demo_run_count: int = 0) -> None:
    address = checked_address(settings)
    url = f"http://{address}{path_prefix(settings)}/"
    ready = f"Serving {store_path(settings)} at {url} (Ctrl-C stops)"
    options = {
        "bind": address,
        "workers": settings.workers,
        # Most only wait, for a seat or for a result that another is computing.
        "threads": 64,
        "preload_app": True,
        "graceful_timeout": 5,
        "limit_request_line": _longest_request_line(settings),
        "loglevel": "warning",
        "control_socket_disable": True,
        "when_ready": lambda _: print(ready, file=sys.stderr, flush=True),
    }
    if not server:
        seat_requests(server := create_app(settings, demo_run_count).server)
    disconnect()
    _Gunicorn(server, options).run()
