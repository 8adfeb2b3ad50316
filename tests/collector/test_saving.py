"""Spools that hold no recording. tests/kernel recovers those that do."""

import os

from jouletrace.collector.saving import recover, spool_folder
from jouletrace.collector.tracing.spool import Spool
from jouletrace.loaders.store.store import Store


def test_recovery_clears_only_old_spools_that_never_started(tmp_path):
    store = Store(tmp_path)
    killed, being_made, waiting = (Spool.create(spool_folder(store)) for _ in range(3))
    for spool in (killed, being_made):
        spool.close()
    for spool in (killed, waiting):
        os.utime(spool.folder, (0, 0))
    assert list(recover(store)) == []
    assert set(spool_folder(store).iterdir()) == {being_made.folder, waiting.folder}
    waiting.close()
