"""Who may see the data: this machine, anyone with the password, or anyone at all."""

import hashlib
import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response
from werkzeug.wrappers import Request

from jouletrace.callbacks.responses import plain_text
from jouletrace.loaders.settings import Settings
from jouletrace.models.errors import UserError

_OPEN_PATH = "/healthz"
_LAST_PORT = 65_535
_NAME = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
_HOST_HEADER = re.compile(rf"(?:\[([0-9a-f:.]+)\]|({_NAME})\.?)(?::\d+)?")
_ADVICE = (
    "Set a password (--password-file, or JOULETRACE_PASSWORD), or say that the data is public "
    "(--public, or JOULETRACE_PUBLIC=true)."
)
_HEADERS = [("X-Content-Type-Options", "nosniff"), ("Referrer-Policy", "same-origin")]


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip().strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogateescape")).digest()


def _password(settings: Settings) -> str:
    """The password from its setting or its file, or empty if there is none."""
    name = settings.password_file
    if not name:
        return settings.password
    if settings.password:
        raise UserError("Give --password or --password-file, not both.")
    try:
        first_line = Path(name).expanduser().read_text("utf-8-sig").partition("\n")[0]
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read --password-file {name}: {error}.") from error
    if not first_line.strip():
        raise UserError(f"The first line of --password-file {name} is empty.")
    return first_line


def _allowed_hosts(settings: Settings) -> tuple[str, ...]:
    names = tuple(settings.allowed_hosts.lower().replace(",", " ").split())
    for name in names:
        if not re.fullmatch(rf"\*|(\*\.)?{_NAME}", name):
            raise UserError(
                f"--allowed-hosts {name!r}: expected a name with no scheme or port, such as "
                "lab.example.org or *.example.org, or * for any."
            )
    return names


@dataclass(frozen=True)
class Access:
    # Digests are all of one length, so comparing them takes the same time for any guess.
    password_digest: bytes | None = field(repr=False)
    is_public: bool
    allowed_hosts: tuple[str, ...]
    host: str
    # A container listens on all of its own addresses; who can reach them is decided outside.
    published_on: str

    @classmethod
    def from_settings(cls, settings: Settings) -> "Access":
        secret = _password(settings)
        access = cls(
            _digest(secret) if secret else None,
            settings.public,
            _allowed_hosts(settings),
            settings.host.lower(),
            settings.published_on,
        )
        for name in (*access.allowed_hosts, access.published_on):
            access._check_local(name or "localhost")
        return access

    @property
    def is_local_only(self) -> bool:
        return not (self.password_digest or self.is_public)

    def check_address(self, host: str) -> None:
        self._check_local(self.published_on or host)

    def _check_local(self, host: str) -> None:
        if self.is_local_only and not is_loopback(host):
            raise UserError(f"Serving on {host} would show the data to other machines. {_ADVICE}")

    def refusal(self, request: Request) -> Response | None:
        match = _HOST_HEADER.fullmatch(request.headers.get("Host", "").lower())
        host = match and (match[1] or match[2])
        if not host or not self._is_known(host):
            advice = "add the name to --allowed-hosts (JOULETRACE_ALLOWED_HOSTS)"
            return plain_text(400, f"This server does not go by that name. To use it, {advice}.")
        if self.is_local_only and not all(map(is_loopback, [host, *self._addresses(request)])):
            return plain_text(403, f"This server may answer only on loopback. {_ADVICE}")
        if self.password_digest and not self._has_password(request, self.password_digest):
            response = plain_text(401, "This server needs its password. Any user name will do.")
            response.headers["WWW-Authenticate"] = 'Basic realm="jouletrace", charset="UTF-8"'
            return response
        return None

    def _is_known(self, host: str) -> bool:
        """A web page can point a name of its own at this server, but not a numeric address."""
        return bool(_address(host)) or any(
            host.endswith(name[1:]) if name.startswith("*") else host == name
            for name in ("localhost", self.host, *self.allowed_hosts)
        )

    def _addresses(self, request: Request) -> list[str]:
        """Under `gunicorn app:server`, only a request tells where the server listens."""
        ends = [] if self.published_on else ["SERVER_NAME", "REMOTE_ADDR"]
        # A Unix socket has no address at either end.
        found = [request.environ[end] for end in ends if _address(request.environ.get(end, ""))]
        # A proxy on this machine names its visitors. These headers can only ever refuse.
        headers = request.headers
        found += f"{headers.get('X-Forwarded-For', '')},{headers.get('X-Real-IP', '')}".split(",")
        found += re.findall(r'for="?(\[[^]]*\]|[^;,:"]*)', headers.get("Forwarded", "").lower())
        return [text for text in found if text.strip()]

    @staticmethod
    def _has_password(request: Request, digest: bytes) -> bool:
        given = request.authorization
        if not given or given.type != "basic":
            return False
        return hmac.compare_digest(_digest(given.password or ""), digest)


def checked_address(settings: Settings) -> str:
    """HOST:PORT, if the settings allow serving there."""
    host, port = settings.host.strip("[]"), settings.port
    if port > _LAST_PORT:
        raise UserError(f"--port (JOULETRACE_PORT) must be at most {_LAST_PORT}, not {port}.")
    Access.from_settings(settings).check_address(host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def guard(server: Flask, access: Access) -> None:
    """It stands in front of Flask, so that no route can be added without it."""
    inner = server.wsgi_app

    def guarded(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        is_open = environ.get("PATH_INFO") == _OPEN_PATH
        refusal = None if is_open else access.refusal(Request(environ, shallow=True))
        return (_with_headers(refusal) if refusal else inner)(environ, start_response)

    server.after_request(_with_headers)
    server.wsgi_app = guarded  # type: ignore[method-assign]
