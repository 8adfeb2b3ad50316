"""Serve under a path prefix, whether or not the reverse proxy takes it off."""

import re
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from jouletrace.callbacks.pages import PAGES
from jouletrace.callbacks.responses import moved_to
from jouletrace.loaders.settings import Settings
from jouletrace.models.errors import UserError


def path_prefix(settings: Settings) -> str:
    """Empty, or with a slash before it and none after."""
    given = settings.prefix
    prefix = f"/{given.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", prefix, re.ASCII):
        raise UserError(f"--prefix {given!r}: expected a path such as /energy or /lab/energy.")
    return prefix


def mount(server: Flask, prefix: str) -> None:
    if not prefix:
        return
    taken = {rule.rule.split("/")[1] for rule in server.url_map.iter_rules()}
    if (first := prefix.split("/")[1]) in taken | {page.path for page in PAGES}:
        raise UserError(f"--prefix {prefix}: /{first} is one of jouletrace's own paths.")
    inner = server.wsgi_app

    def mounted(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if path == prefix:
            # The pages' links are relative, so the front page needs its slash.
            query_string = environ.get("QUERY_STRING", "").encode("latin-1")
            return moved_to(f"{prefix}/", query_string)(environ, start_response)
        if path.startswith(f"{prefix}/"):
            environ["PATH_INFO"] = path.removeprefix(prefix)
        environ["SCRIPT_NAME"] = prefix
        return inner(environ, start_response)

    server.wsgi_app = mounted  # type: ignore[method-assign]
