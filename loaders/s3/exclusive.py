"""Create an object only if it is absent: by conditional PUT, or else by being the only writer."""

import atexit
import logging
import os
import time
import uuid
from contextlib import suppress
from functools import cache

from jouletrace.loaders.s3.client import (
    ConditionError,
    StorageError,
    UnsupportedError,
    answer_timeout_s,
)
from jouletrace.loaders.s3.paths import S3Path
from jouletrace.models.errors import UserError

# A claim must outlast the requests between making it and publishing, with all of their retries.
_CLAIM_LASTS_TIMEOUTS = 15
_LOOKS_BEFORE_YIELDING = 5

_log = logging.getLogger(__name__)


def put_if_absent(path: S3Path, content: bytes) -> bool:
    """Whether the object now holds `content`, which must be unique if the winner matters."""
    try:
        path.write_bytes(content, only_if_absent=True)
    except ConditionError:
        # If the answer to an earlier attempt was lost, the object in the way is our own.
        return path.read_bytes() == content
    except UnsupportedError:
        return _look_then_put(path, content)
    return True


def _look_then_put(path: S3Path, content: bytes) -> bool:
    if path.is_file():
        return False
    path.write_bytes(content)
    return True


class Writer:
    """This process as a writer of the store whose format file is `marker`."""

    def __init__(self, marker: S3Path) -> None:
        self._root = marker.parent
        self._is_conditional = _honours_conditions(marker)
        self._claim = self._root / f"writers/{uuid.uuid4().hex}"
        self._has_claimed = False

    def publish(self, path: S3Path, content: bytes) -> bool:
        self.claim()
        return (put_if_absent if self._is_conditional else _look_then_put)(path, content)

    def claim(self) -> None:
        """Each writer leaves a claim and then looks for others', so two cannot both see none."""
        if self._is_conditional:
            return
        lasts_s = _CLAIM_LASTS_TIMEOUTS * answer_timeout_s(self._root.max_retry_s)
        self._claim.write_bytes(b"")
        # The server's clock dates all claims, so the writers' clocks need not agree.
        oldest_s = self._claim.stat().st_mtime - lasts_s
        # A newcomer withdraws at once, and the writer at work waits for that.
        for look in range(_LOOKS_BEFORE_YIELDING if self._has_claimed else 1):
            time.sleep(look / 2)
            claims = [c for c in self._claim.parent.files() if c.stat().st_mtime >= oldest_s]
            if not (rivals := [claim for claim in claims if claim != self._claim]):
                break
        lack = f"The server of {self._root} lacks conditional PUT, so it takes one writer at a time"
        if rivals:
            self._claim.unlink()
            raise UserError(
                f"{lack}, and another is at work. Try again when it is done. If it was killed, "
                f"wait {lasts_s} s or delete {rivals[0]}."
            )
        if not self._has_claimed:
            self._has_claimed = True
            atexit.register(self._release, os.getpid())
            _log.warning("warning: %s. Others are refused while this one works.", lack)

    def _release(self, owner: int) -> None:
        if os.getpid() == owner:
            with suppress(StorageError):
                self._claim.unlink()


@cache
def writer_of(marker: S3Path) -> Writer:
    return Writer(marker)


def _honours_conditions(existing: S3Path) -> bool:
    """Some servers refuse the header and some ignore it. Those write the same bytes again."""
    try:
        existing.write_bytes(existing.read_bytes(), only_if_absent=True)
    except ConditionError:
        return True
    except UnsupportedError:
        return False
    return False
