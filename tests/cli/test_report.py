"""report: links and captions as one file."""

import json
import re
from html import unescape

import pytest

import jouletrace as library

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    rows = [f"kv,{HOSTILE},1000,{itr},2.0,{100 - itr},{50 + itr}" for itr in (2, 4, 8)]
    (table := folder / "own.csv").write_text(
        "\n".join(["workload,system,load,itr_us,dvfs_ghz,energy_j,p99_us", *rows, ""])
    )
    library.open(str(folder / "store")).import_(table)
    return folder / "store"


def test_each_view_has_its_caption_answer_figure_and_rows(jouletrace, store, tmp_path):
    (listed := tmp_path / "views.txt").write_text("# Week 1\n\n- [All <runs>](/runs)\n", "utf-16")
    words = ("http://lab.test:8050/?sla_us=55 Within 55 µs", listed, "--rows", 2)
    assert not jouletrace("report", *words, "-o", tmp_path / "r.html", "--store", store).exit_code
    text = (tmp_path / "r.html").read_text()
    fronts, runs = re.findall(r"<section.*?</section>", text, re.S)
    answer = library.open(str(store)).pareto(sla_us=55).answer
    assert "<h2>Within 55 µs</h2>" in fronts and answer in unescape(re.sub("<.*?>", "", fronts))
    assert json.loads(re.search(r'json">(.*?)</script>', fronts)[1])["data"]
    assert "<h2>All &lt;runs&gt;</h2>" in runs and "The first 2 of 3 rows" in runs
    assert runs.count("<tr>") == 3
    assert "<img" not in fronts + runs and "lab.test" not in text and str(store) not in text


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["/", "/nowhere"], "Link 2 (/nowhere)"),
        (["/?sla_us=soon", "--strict"], "--strict"),
        (["/", "--caption", "a", "--caption", "b"], "2 captions for 1 link"),
    ],
)
def test_a_bad_link_writes_nothing(jouletrace, store, tmp_path, words, said):
    outcome = jouletrace("report", *words, "-o", tmp_path / "r.html", "--store", store)
    assert outcome.exit_code == 1 and said in outcome.stderr and not any(tmp_path.iterdir())
