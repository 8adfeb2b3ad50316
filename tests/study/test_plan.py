"""Plans and the model across loads, on the authors' measurements."""

import pytest

import jouletrace as library
from jouletrace.api.workloads import load_workload
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.goals import Ranking
from jouletrace.models.plan.reach import reach

LINUX = {"campaign": "paper", "workload": "memcached", "system": "linux_tuned"}


@pytest.mark.parametrize(
    ("sla_us", "static", "kwh"),
    [(500, [300, 1.7, 55], [784.3, 578.0, 513.7]), (200, [50, 2.1, 55], [784.3, 734.6, 586.9])],
)
def test_a_day_of_memcached_on_linux(study_store, tmp_path, sla_us, static, kwh):
    (tmp_path / "day.csv").write_text("load,hours\n200000,10\n400000,10\n600000,4\n")
    asked = {"load_curve": tmp_path / "day.csv", "measured_only": True, "headroom_pct": 0}
    rows = library.open(study_store).plan(**LINUX, **asked, sla_us=sla_us).rows
    assert rows.groupby("strategy", sort=False).kwh_per_year.sum().round(1).tolist() == kwh
    settings = rows[rows.strategy == "static"][["itr_us", "dvfs_ghz", "power_cap_w"]]
    assert settings.to_numpy().tolist() == [static] * 3
    assert rows.is_measured.all()


def test_the_winner_at_200k_breaks_the_sla_at_600k(study_store):
    workload = load_workload(Catalog(Store(study_store)), "paper", "memcached")
    goal = workload.goal()
    points = goal.settings(workload.runs.query("system == 'linux_tuned' and load == 200_000"))
    found = reach(workload, goal, Ranking(points, goal).best)
    assert (found.holds_up_to, found.breaks_at) == (200_000, 400_000)
    assert found.words.endswith("at 600K it has p99 1,378 µs")


def test_linux_at_400k_is_predicted_from_200k_and_600k(study_store):
    rows = library.open(study_store).fit(**LINUX, across_loads=True, validate=True).rows
    scores = rows[rows.load == 400_000].set_index("parameter").value
    # Interpolating between the two gives 13.3% and 1.27%.
    assert scores.cv_time_error_pct < 4 and scores.cv_energy_error_pct < 1.1
