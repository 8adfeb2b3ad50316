"""Adding a knob or a metric is one entry in its table. Readers have a test of their own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import jouletrace

_KNOB = "KNOBS = (", 'Knob("uncore_ghz", "Uncore frequency", "GHz", phrase="{} GHz uncore"),'
_METRIC = "DERIVED = (", '_ratio("joules_per_us", "Steepness", "J/µs", "energy_j / p99_us"),'
_USE = """
import json, jouletrace
from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.pages import PAGES
from jouletrace.cli.main import app
from jouletrace.loaders.settings import read_settings
from typer.testing import CliRunner

store = jouletrace.open("store")
store.import_("sweep.csv")
old = jouletrace.open("old").pareto(cost="joules_per_us")
client = create_app(read_settings(store="store")).server.test_client()
flags = "runs --store store --uncore-ghz 1.1 --format json".split()
print(json.dumps({
    "answer": store.pareto().answer,
    "tuned": store.tune(replay=True).answer,
    "old": old.answer,
    "by_flag": len(json.loads(CliRunner().invoke(app, flags).stdout)),
    "by_keyword": len(store.runs(uncore_ghz=1.1)),
    "by_link": client.get("/export/runs.csv?uncore_ghz=1.1").text.count("\\n") - 1,
    "by_metric": client.get("/export/runs.csv?filter=joules_per_us:>0").text.count("\\n") - 1,
    "no_control": [p.name for p in PAGES if "uncore_ghz" not in p.parameters],
    "legend": [t.legendgrouptitle.text for t in store.pareto(shade="uncore_ghz").figure().data],
}))
"""


def _add(table, opening, entry):
    before, _, rest = table.read_text().partition(f"\n{opening}")
    entries, _, after = rest.partition("\n)\n")
    table.write_text(f"{before}\n{opening}{entries}\n{entry}\n)\n{after}")


def test_one_entry_reaches_imports_flags_links_controls_and_sentences(tmp_path, runs, lab_folder):
    package = shutil.copytree(Path(jouletrace.__file__).parent, tmp_path / "jouletrace")
    _add(package / "models/knobs.py", *_KNOB)
    _add(package / "models/metrics.py", *_METRIC)
    shutil.copytree(lab_folder, tmp_path / "old")
    runs["uncore_ghz"] = runs.pop("knob_threads").map({2: 1.1, 8: 2.2})
    runs.to_csv(tmp_path / "sweep.csv", index=False)
    found = json.loads(subprocess.check_output([sys.executable, "-c", _USE], cwd=tmp_path))
    assert "with ITR 100 µs, 1.2 GHz, 1.1 GHz uncore, cstate C6 uses" in found["answer"]
    assert "1.1 GHz uncore, cstate C6 (" in found["tuned"]
    assert "has the least steepness" in found["old"]
    assert found["by_flag"] == found["by_keyword"] == found["by_link"] == len(runs) / 2
    assert found["by_metric"] == len(runs)
    assert found["no_control"] == []
    assert "Shade: Uncore frequency" in found["legend"]
