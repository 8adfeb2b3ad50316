"""Write a local file whole, or not at all."""

from collections.abc import Iterable
from pathlib import Path

from jouletrace.loaders.store.files import draft_name
from jouletrace.models.errors import UserError


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    """A failure leaves the old file, or none: make would take half a file for a finished one."""
    target = path.resolve()
    draft = target.with_name(draft_name())
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.writelines(pieces)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
