"""The model across loads, on a made-up server whose true results are known."""

import io
from itertools import product
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import jouletrace as library
from jouletrace.callbacks.pages.model import PAGE
from jouletrace.loaders.store.catalog import Catalog
from rigs import generated_loads as generated
from rigs import views
from rigs.generated_loads import DELAYS_US, truth
from tests.api.test_fit import text

LOADS = (100_000, 200_000, 300_000)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loads")
    generated.runs(LOADS, noise=0.005).to_csv(folder / "runs.csv", index=False)
    library.open(folder / "store").import_(folder / "runs.csv", campaign="lab")
    return library.open(folder / "store")


@pytest.fixture
def asked(tmp_path):
    def write(rows):
        table = pd.DataFrame(rows, columns=["itr_us", "dvfs_ghz", "load"])
        table.to_csv(tmp_path / "asked.csv", index=False)
        return tmp_path / "asked.csv"

    return write


def test_a_load_that_was_never_measured_is_predicted(store, asked, jouletrace):
    wanted = list(product(DELAYS_US, (1.8, 2.4), (150_000, 250_000)))
    rows = store.fit(across_loads=True, predict=asked(wanted)).rows
    p99_us, power_w = np.transpose([truth(*each) for each in wanted])
    assert rows.load.tolist() == [load for *_, load in wanted]
    assert rows.p99_us.tolist() == pytest.approx(p99_us, 0.08)
    assert rows.power_w.tolist() == pytest.approx(power_w, 0.02)
    assert rows.energy_j.tolist() == pytest.approx(rows.power_w * generated.WINDOW_S)
    assert ((rows.p99_us_low < p99_us) & (p99_us < rows.p99_us_high)).mean() > 0.8
    assert not rows.is_guess.any()
    flags = "--across-loads", "--predict", asked(wanted), "--format", "csv"
    printed = jouletrace("fit", "--store", store._store.root, *flags).stdout
    assert pd.read_csv(io.StringIO(printed)).p99_us.tolist() == pytest.approx(rows.p99_us.tolist())


def test_saturation_is_where_latency_has_doubled(store, asked):
    settings = list(product((10, 100), (1.2, 1.6)))
    rows = store.fit(across_loads=True, predict=asked([(*s, 200_000) for s in settings])).rows
    loads = np.arange(0, 600_000, 1000)
    for setting, row in zip(settings, rows.itertuples(), strict=True):
        p99_us = np.array([truth(*setting, load)[0] for load in loads])
        assert row.saturation_load == pytest.approx(loads[(p99_us > 2 * p99_us[0]).argmax()], 0.1)
        assert row.saturation_load_low < row.saturation_load < row.saturation_load_high


def test_beyond_the_measured_loads_it_is_a_guess(store, asked):
    result = store.fit(
        across_loads=True, predict=asked([(100, 2.4, v) for v in ("50K", "290K", "400K")])
    )
    rows = result.rows
    assert rows.is_guess.tolist() == rows.outside_measured.tolist() == [True, False, True]
    widths = rows.p99_us_high / rows.p99_us_low - 1
    assert widths[2] > 2 * widths[1]
    assert "only a guess: 2 rows" in " ".join(result.remarks)


def test_validation_never_sees_the_load_that_it_leaves_out(store_of):
    runs = generated.runs(LOADS, with_stock=False)
    runs.loc[runs.load == 200_000, "energy_j"] *= 2
    rows = store_of(runs).fit(across_loads=True, validate=True).rows.set_index("parameter")
    assert rows.load.cv_energy_error_pct == 200_000
    assert rows.value.cv_energy_error_pct == pytest.approx(50, abs=2)
    assert rows.low.phi < 1 < rows.high.phi


def test_with_no_latency_saturation_is_where_a_setting_falls_behind(store_of, asked, tmp_path):
    runs = generated.runs((*LOADS, 400_000), with_stock=False).drop(columns="p99_us")
    store = store_of(runs.assign(achieved_rps=np.minimum(runs.load, 150_000 * runs.dvfs_ghz)))
    result = store.fit(across_loads=True, predict=asked([(100, ghz, 270_000) for ghz in (1.6, 2)]))
    assert result.rows.saturation_load.tolist() == pytest.approx([240e3 / 0.95, 300e3 / 0.95], 0.07)
    assert (result.rows.served_share >= 0.95).tolist() == [False, True]
    assert result.figure().layout.yaxis.title.text == "Share of the load served"
    (tmp_path / "day.csv").write_text("load,hours\n270K,24\n")
    planned = store.plan(load_curve=tmp_path / "day.csv", headroom_pct=0).rows
    assert planned.dvfs_ghz.tolist() == [2, 2]


def test_what_cannot_be_fitted_says_why(store, tmp_path):
    (tmp_path / "no_load.csv").write_text("itr_us,dvfs_ghz\n10,2\n")
    for options, words in (
        ({"load": 100_000}, "15 settings at 1 load"),
        ({"best": True}, "use `plan`"),
        ({"predict": tmp_path / "no_load.csv"}, "itr_us, dvfs_ghz and load"),
    ):
        with pytest.raises(library.UserError, match=words):
            store.fit(across_loads=True, **options)


def test_the_page_along_the_load_gives_the_librarys_answer(store, asked):
    result = store.fit(across_loads=True, predict=asked([(100, 2, 250_000)]))
    catalog, link = Catalog(store._store), urlsplit(result.link).query
    view = views.rendered(PAGE, catalog, link)
    assert text(view.parts["headline"]).startswith(result.answer)
    assert view.figures["curves"]["layout"]["xaxis"]["title"]["text"] == "Load (requests/s)"
    link = "system=os_tuned&at_itr_us=100&at_dvfs_ghz=2&at_load=250K"
    [p99_us] = views.exported(PAGE, catalog, f"{link}&rows=prediction").p99_us
    assert p99_us == pytest.approx(result.rows.p99_us[0])
    assert f"p99 {p99_us:.0f} µs" in text(views.rendered(PAGE, catalog, link).parts["sliders"])
