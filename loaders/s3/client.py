"""Make a request, try it again while it may pass, and say what failed without any credential.

Messages are put together from error codes. What a server or botocore says is never passed on, not
even as an exception's context: it can quote a key, a signed header or a password in an address.
"""

import errno
import os
import random
import re
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

from jouletrace.loaders.resources import from_cluster_extra
from jouletrace.loaders.settings import Settings
from jouletrace.models.errors import UserError

Answer = TypeVar("Answer")

_CHECK_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
_CHECK_REGION = "Set AWS_DEFAULT_REGION to the bucket's region."
_ADVICE = {
    "NoSuchBucket": "Create the bucket, or check its name and AWS_ENDPOINT_URL.",
    "ExpiredToken": "Renew the session's credentials.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "InvalidObjectState": "Restore the object from its archive class.",
    "AccessDenied": f"{_CHECK_KEYS} They must allow this in the bucket.",
    "PermanentRedirect": _CHECK_REGION,
    "AuthorizationHeaderMalformed": _CHECK_REGION,
    "NoCredentialsError": _CHECK_KEYS,
    "PartialCredentialsError": _CHECK_KEYS,
    "ProfileNotFound": "Check AWS_PROFILE.",
    "ParamValidationError": "Check the bucket's name.",
    "SSLError": "For a private certificate authority, set AWS_CA_BUNDLE.",
}
_PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "BadDigest")

_LEAST_TIMEOUT_S = 20

_lock = threading.Lock()


class StorageError(UserError):
    """Not an OSError, which readers would take for a damaged file or for the end of a log."""


class RefusedError(StorageError):
    """The server answers, but will not hand over or take this object."""


class UnsupportedError(StorageError):
    """The server does not implement something in the request."""


class ConditionError(StorageError):
    """The request's If-Match or If-None-Match did not hold."""


def answer_timeout_s(max_retry_s: int) -> int:
    """Less patience with failures must not make a slow answer into one."""
    return max(max_retry_s, _LEAST_TIMEOUT_S)


def request(action: str, url: str, max_retry_s: int, send: Callable[[Any], Answer]) -> Answer:
    """`send` gets a boto3 client, and must be safe to repeat. It reads the answer's body too."""
    boto3 = from_cluster_extra("boto3", url)
    patience = Settings(max_retry_s=max_retry_s).limit("max_retry_s")
    deadline_s, pause_s, attempts = time.monotonic() + patience.most, 0.1, 0
    while True:
        attempts += 1
        client = None
        try:
            settings = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
            with _lock:
                client = _client(boto3, os.getpid(), answer_timeout_s(max_retry_s), settings)
            return send(client)
        except _library_errors() as error:
            code, status, may_pass = _diagnose(error)
        if status == 404 and code != "NoSuchBucket":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
        failure = f"Could not {action} {url}{_at(client)}: {code}"
        if not may_pass:
            kinds = {403: RefusedError, 412: ConditionError, 501: UnsupportedError}
            advice = _ADVICE.get(code, _CHECK_KEYS if status == 403 else "Check the AWS settings.")
            raise kinds.get(status, StorageError)(f"{failure}. {advice}")
        # A request that timed out has used up the time, but a new connection may well do.
        if time.monotonic() >= deadline_s and attempts > 1:
            advice = "Check that the server is up, and AWS_ENDPOINT_URL"
            raise StorageError(patience.refusal(f"{failure}, {attempts} times. {advice}") + " s.")
        time.sleep(random.uniform(pause_s / 2, pause_s))
        pause_s = min(2 * pause_s, 2)


@lru_cache(maxsize=4)
def _client(boto3: Any, process: int, timeout_s: int, settings: object) -> Any:
    """One per process, since a fork would share its sockets, and per state of the settings."""
    from botocore.config import Config

    config = Config(
        connect_timeout=5,
        read_timeout=timeout_s,
        # botocore's own retries do not cover a body that breaks off, so all are made above.
        retries={"total_max_attempts": 1},
        max_pool_connections=32,
    )
    return boto3.session.Session().client("s3", config=config)


def _library_errors() -> tuple[type[Exception], ...]:
    from botocore.exceptions import BotoCoreError, ClientError
    from urllib3.exceptions import HTTPError

    # A malformed endpoint is a ValueError, which quotes it.
    return BotoCoreError, ClientError, HTTPError, ValueError


def _diagnose(error: Any) -> tuple[str, int, bool]:
    """The error's name, its HTTP status or 0, and whether trying again may help."""
    from botocore import exceptions as boto
    from urllib3.exceptions import HTTPError

    if isinstance(error, boto.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = str(error.response.get("Error", {}).get("Code"))
        code = code if re.fullmatch(r"([A-Z][a-z]+){1,6}", code) else f"HTTP {status}"
        status = 501 if code == "NotImplemented" else status
        is_busy = status in (408, 429) or (status >= 500 and status != 501)
        return code, status, is_busy or code in _PASSING_CODES
    if isinstance(error, ValueError):
        return "a setting is malformed", 0, False
    on_the_way = boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, HTTPError
    may_pass = isinstance(error, (*on_the_way, boto.FlexibleChecksumError))
    return type(error).__name__, 0, may_pass and "CERTIFICATE_VERIFY" not in str(error)


def _at(client: Any) -> str:
    if client is None:
        return ""
    return f" at {urlsplit(client.meta.endpoint_url).netloc.rpartition('@')[2]}"
