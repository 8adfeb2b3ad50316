"""Find the setting of a server that uses the least energy within a latency target.

`jouletrace.open("lab-store")` is the way in. Only what docs/library.md describes is public.
"""

import os
from typing import TYPE_CHECKING

from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.api.library import Store

__all__ = ["UserError", "open"]


def open(store: str | os.PathLike[str] | None = None, **settings: object) -> "Store":
    """Open the store in a folder or at s3://BUCKET/PREFIX. The first import creates it.

    Without a name, this is the store that the commands use. Keywords are settings, such as
    `memory_limit_mb=2048`.
    """
    # pandas and DuckDB take a second to load, which the commands' help must not wait for.
    from jouletrace.api.library import Store
    from jouletrace.loaders.settings import read_settings

    return Store(read_settings(store=store and os.fspath(store), **settings))
