"""The study's files, for benchmarks on real measurements."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store


def study_folder() -> Path:
    return Path(os.environ.get("JOULETRACE_STUDY_DATA") or ROOT.parent / "shared" / "study")


def runs_of(fill: Callable[[Store], object]) -> pd.DataFrame:
    """The runs that `fill` puts in an empty store."""
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        fill(store)
        return Catalog(store).runs()
