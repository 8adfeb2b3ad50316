"""Make requests through s3fs, and say what failed without any credential.

Messages are put together from error codes. What a server or botocore says is never passed on, not
even as an exception's context: it can quote a key, a signed header or a password in an address.
"""

import errno
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast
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
    """Call `send` with an s3fs file system, and again while its failure may pass."""
    s3fs, tenacity = (from_cluster_extra(name, url) for name in ("s3fs", "tenacity"))
    aws = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    with _lock:
        s3 = _file_system(s3fs, os.getpid(), answer_timeout_s(max_retry_s), aws)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: _diagnose(error).may_pass),
        wait=tenacity.wait_random_exponential(0.1, max=2),
        # A request that timed out has used up the time, but a new connection may well do.
        stop=tenacity.stop_after_delay(max_retry_s) & tenacity.stop_after_attempt(2),
        reraise=True,
    )
    try:
        return cast(Answer, retrying(send, s3))
    except s3fs.utils.FileExpired:
        raise OSError(errno.ESTALE, "it changed while it was being read") from None
    except Exception as error:
        code, status, may_pass = _diagnose(error)
    if status == 404 and code != "NoSuchBucket":
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
    failure = f"Could not {action} {url}{_at(s3)}: {code}"
    if may_pass:
        times = f"{retrying.statistics['attempt_number']} times"
        lasting = f"{failure}, {times}. Check that the server is up, and AWS_ENDPOINT_URL"
        patience = Settings(max_retry_s=max_retry_s).limit("max_retry_s")
        raise StorageError(patience.refusal(lasting) + " s.")
    kinds = {403: RefusedError, 412: ConditionError, 501: UnsupportedError}
    advice = _ADVICE.get(code, _CHECK_KEYS if status == 403 else "Check the AWS settings.")
    raise kinds.get(status, StorageError)(f"{failure}. {advice}")


@lru_cache(maxsize=4)
def _file_system(s3fs: Any, process: int, timeout_s: int, aws_settings: object) -> Any:
    """One per process, since a fork would share its sockets, and per state of the settings."""
    config: dict[str, object] = {"read_timeout": timeout_s, "max_pool_connections": 32}
    # Some S3-compatible servers refuse the checksum headers that botocore adds by default.
    for name in ("request_checksum_calculation", "response_checksum_validation"):
        config[name] = os.environ.get(f"AWS_{name.upper()}", "when_required").lower()
    s3 = s3fs.S3FileSystem(
        config_kwargs=config | {"retries": {"total_max_attempts": 1}},
        # Other writers change the store.
        use_listings_cache=False,
        skip_instance_cache=True,
        local_expiry_check=True,
        max_concurrency=1,
    )
    # s3fs and botocore count attempts, where --max-retry-s promises a time.
    s3.retries = 1
    return s3


class _Diagnosis(NamedTuple):
    code: str
    http_status: int = 0
    may_pass: bool = False


def _diagnose(error: BaseException) -> _Diagnosis:
    from aiohttp import ClientError as TransportError
    from botocore import exceptions as boto

    # s3fs turns the server's answer into an OSError.
    answer = error if isinstance(error, boto.ClientError) else error.__cause__
    if isinstance(answer, boto.ClientError):
        status = answer.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = str(answer.response.get("Error", {}).get("Code"))
        code = code if re.fullmatch(r"([A-Z][a-z]+){1,6}", code) else f"HTTP {status}"
        status = 501 if code == "NotImplemented" else status
        is_busy = status in (408, 429) or (status >= 500 and status != 501)
        return _Diagnosis(code, status, is_busy or code in _PASSING_CODES)
    if isinstance(error, FileNotFoundError):
        return _Diagnosis("NoSuchKey", 404)
    if isinstance(error, ValueError) or isinstance(error.__context__, ValueError):
        return _Diagnosis("a setting is malformed")
    if "CERTIFICATE_VERIFY" in str(error):
        return _Diagnosis("SSLError")
    on_the_way = boto.ConnectionError, boto.HTTPClientError, TransportError, TimeoutError
    broke_off = boto.IncompleteReadError, boto.FlexibleChecksumError
    return _Diagnosis(type(error).__name__, 0, isinstance(error, (*on_the_way, *broke_off)))


def _at(s3: Any) -> str:
    """The server's address, without any password. Wrong settings may leave s3fs with no client."""
    with suppress(Exception):
        return f" at {urlsplit(s3.s3.meta.endpoint_url).netloc.rpartition('@')[2]}"
    return ""
