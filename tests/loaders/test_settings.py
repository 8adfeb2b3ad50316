import os
import pickle

import pytest

from jouletrace.loaders.settings import Settings, read_settings
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError


def test_an_override_wins_over_the_environment_and_none_does_not(monkeypatch):
    monkeypatch.setenv("JOULETRACE_PORT", "81")
    monkeypatch.setenv("JOULETRACE_WORKERS", "not read")
    monkeypatch.setenv("JOULETRACE_PUBLIC", "Yes")
    found = read_settings(port=None, workers=3, password="--a= b", max_query_s="9" * 30)
    assert found == Settings(port=81, workers=3, public=True, password="--a= b", max_query_s=10**9)


@pytest.mark.parametrize(
    ("name", "value"), [("port", 0), ("port", "8o"), ("port", 1.5), ("public", "2"), ("prot", 1)]
)
def test_a_bad_value_or_name_is_refused_by_flag_and_variable(name, value):
    with pytest.raises(UserError, match=f"--{name}.*JOULETRACE_{name.upper()}"):
        read_settings(**{name: value})


def test_flags_leave_the_environment_alone(jouletrace, tmp_path):
    before = dict(os.environ)
    outcome = jouletrace("--max-query-s", 5, "runs", "--store", tmp_path / "absent")
    assert "absent" in outcome.stderr and dict(os.environ) == before


def test_two_stores_keep_their_own_memory_limits(tmp_path):
    def limit_of(store):
        return Catalog(store).query("SELECT current_setting('memory_limit')")[0][0].as_py()

    small, large = (Store(tmp_path, read_settings(memory_limit_mb=mb)) for mb in (100, 1000))
    assert list(map(limit_of, (small, large, small))) == ["95.3 MiB", "953.6 MiB", "95.3 MiB"]


def test_a_worker_gets_the_limits_and_never_the_password(tmp_path):
    store = Store(tmp_path, read_settings(password="sesame", max_columns=7))
    sent = pickle.dumps(store)
    assert b"sesame" not in sent and "sesame" not in repr(store.settings)
    assert pickle.loads(sent).settings.max_columns == 7
