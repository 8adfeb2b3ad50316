"""Serve the app under gunicorn."""

import sys

from flask import Flask
from gunicorn.app.base import BaseApplication

from callbacks.application import create_app
from loaders.settings import setting, store_path


class _Gunicorn(BaseApplication):
    def __init__(self, server: Flask, options: dict[str, object]) -> None:
        self._server, self._options = server, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._server


def run_server(server: Flask | None = None) -> None:
    host = setting("host")
    address = f"[{host}]:{setting('port')}" if ":" in host else f"{host}:{setting('port')}"
    ready = f"Serving {store_path()} at http://{address}/ (Ctrl-C stops)"
    options = {
        "bind": address,
        "workers": setting("workers"),
        # Threads keep a long export or fit from holding up a zoom.
        "threads": 4,
        "preload_app": True,
        "graceful_timeout": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
        "when_ready": lambda _: print(ready, file=sys.stderr, flush=True),
    }
    _Gunicorn(server or create_app().server, options).run()
