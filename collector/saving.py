"""Commit recorded runs to the store, those that a crash left in the spool included."""

import platform
from collections.abc import Iterator
from pathlib import Path

from jouletrace.collector.tracing.encoding import encode
from jouletrace.collector.tracing.spool import Spool
from jouletrace.loaders.settings import user_folder
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.commit import Change, commit
from jouletrace.loaders.store.store import Action, Store
from jouletrace.loaders.writing import unique_name
from jouletrace.models.quality import assess
from jouletrace.models.runs import UNSPECIFIED, Run, digest


def spool_folder(store: Store) -> Path:
    """Always local: a recording must not load the network that it measures."""
    if isinstance(store.root, Path):
        return store.root / "spool"
    return user_folder("spool") / digest({"store": str(store.root)})


def save_run(store: Store, fields: Run) -> str:
    """Commit a run, in place of any with its id. A running dashboard shows it at once."""
    defaults = dict.fromkeys(("campaign", "workload", "system"), UNSPECIFIED)
    defaults |= {"run_id": unique_name()[:16], "origin": "recorded"}
    # Where stores are merged, runs of one setting on two machines must not pass for repeats.
    defaults["host"] = platform.node()
    given = {name: value for name, value in fields.items() if value is not None}
    run = assess({"has_trace": False} | defaults | given)
    action = Action("record", f"{run['run_id']} in {run['campaign']}")
    commit(store, lambda _: Change([run], {run["run_id"]}, action, is_measurement=True))
    return str(run["run_id"])


def recover(store: Store) -> Iterator[str]:
    """Save the recordings that a crash or a full disk left behind. Yields their runs' ids."""
    for spool in Spool.abandoned(spool_folder(store)):
        start = spool.description("start")
        # The crash may have come between the commit and the removal of the spool.
        if start and not Catalog(store).records([start["about"]["run_id"]], ["run_id"]):
            yield save_run(store, encode(store, spool))
        spool.remove()
