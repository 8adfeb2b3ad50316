import pandas as pd
import pytest

from tests.needs import need


@pytest.fixture
def ask(jouletrace, study_store):
    """A verb's JSON rows, as a frame."""

    def run(command, store=study_store):
        return pd.DataFrame(jouletrace(*command.split(), "--store", store, "--format", "json").rows)

    return run


@pytest.fixture
def imported(jouletrace, ask, study, tmp_path):
    """Import paths into a store of their own. Gives the report's rows, and the runs."""

    def run(*paths):
        paths = [study / path for path in paths]
        need(all(path.exists() for path in paths), f"{paths[0]}, from the authors' repositories")
        store = tmp_path / "stores" / paths[0].name
        report = jouletrace("import", *paths, "--store", store, "--format", "json").rows
        return report, ask("runs", store)

    return run
