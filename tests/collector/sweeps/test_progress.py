"""The dashboard follows a sweep, and knows when it has died."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pytest

from jouletrace.api.sweeps import progress_words
from jouletrace.callbacks.pages import PAGES
from jouletrace.callbacks.sweeps import sweep_strips
from jouletrace.collector.sweeps.progress import Progress
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.sweep_status import SweepStatus, publishing, sweep_statuses

FIRST = {"verb": "sweep", "campaign": "c", "workload": "w", "goal": {}, "trials": 9, "done": 4}
SWEEP = f"""
import sys
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.sweep_status import SweepStatus, publishing
with publishing(Store(sys.argv[1]), SweepStatus(**{FIRST}, due_unix_s=1e11)):
    print(flush=True)
    sys.stdin.read()
"""


def shown(store):
    """The strips' words and links."""

    def words(node):
        if isinstance(node, list | str):
            return node if isinstance(node, str) else "".join(map(words, node))
        return words(node.children or "") + getattr(node, "href", "")

    return words(sweep_strips(Catalog(store)))


def test_each_trial_shows_with_the_best_so_far_under_the_files_goal(lab, monkeypatch):
    store, seen, add = Store(lab.folder / "store"), [], Progress.add

    def add_and_look(progress, run):
        left_s = add(progress, run)
        seen.append((shown(store), PAGES[0].version(Catalog(store))))
        return left_s

    monkeypatch.setattr(Progress, "add", add_and_look)
    lab.write("itr_us = [50, 100, 400]\n[tune]\nsla_us = 200", "repeats = 1\nbaseline = false")
    assert lab.run("sweep").exit_code == 0
    for done, (text, _) in zip((1, 2, 3), seen, strict=True):
        assert f"{done} of 3 trials done, under a minute left" in text
    for words in ("is running", "Best so far", " 100 µs", "200 µs", "imulated", "sla_us=200"):
        assert words in seen[-1][0]
    # A sweep that has finished leaves nothing, and an open page notices.
    assert shown(store) == "" and not any((store.root / "sweeps").iterdir())
    assert PAGES[0].version(Catalog(store)) != seen[-1][1]


def test_a_killed_sweep_is_not_running_and_a_resumed_one_takes_its_place(tmp_path):
    store = Store(tmp_path / "store")
    store.create()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SWEEP, store.root], **pipes) as sweep:
        sweep.stdout.readline()
        assert "is running" in shown(store)
        copy = Store(shutil.copytree(store.root, tmp_path / "copy"))
        assert "is running" not in shown(copy)
        version = PAGES[0].version(Catalog(store))
        sweep.send_signal(signal.SIGKILL)
    assert "The sweep c died" in shown(store) and "4 of 9 trials" in shown(store)
    assert PAGES[0].version(Catalog(store)) != version
    (store.root / "sweeps" / "damaged.json").write_text("{")
    with pytest.raises(KeyboardInterrupt), publishing(store, SweepStatus(**FIRST)):
        assert [status.state for status in sweep_statuses(store)] == ["running"]
        raise KeyboardInterrupt
    assert [status.state for status in sweep_statuses(store)] == ["stopped"]


@pytest.mark.parametrize(
    ("age_s", "words"),
    [(30, "is running: 4 of 9 trials done, about 1 h 5 min left"), (600, "no news for 10 min")],
)
def test_another_machines_sweep_is_judged_by_its_silence(tmp_path, age_s, words):
    then_s = time.time() - age_s
    times = {"written_unix_s": then_s, "due_unix_s": then_s + 90, "end_unix_s": then_s + 3930}
    (tmp_path / "sweeps").mkdir()
    (tmp_path / "sweeps/a.lock").touch()
    (tmp_path / "sweeps/a.json").write_text(json.dumps(FIRST | times | {"boot_id": "other"}))
    (status,) = sweep_statuses(Store(tmp_path))
    assert words in "".join(progress_words(status))
