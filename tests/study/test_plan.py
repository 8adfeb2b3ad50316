"""Plans and the model across loads, on the authors' measurements."""

import pytest

import jouletrace as library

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
