"""Kills, a full disk and a store that cannot be written. `make bench` kills 200 times."""

import json
import os
import subprocess

import pytest

from jouletrace.collector.tracing.compiling import find_clang
from rigs.kills import kill_at_random
from rigs.logs import write_logs
from rigs.servers import COMMAND
from tests.needs import need


@pytest.mark.parametrize("job", ["import", "compact", "record"])
def test_a_kill_loses_nothing_and_running_again_finishes(job):
    if job == "record":
        need(os.geteuid() == 0 and find_clang(), "root, and: apt install clang libbpf1")
    kill_at_random(job, kills=3)


def with_own_mounts(script, folder):
    need(os.geteuid() == 0, "root, to mount a small disk")
    write_logs(folder / "logs", 12, rows=20_000)
    (folder / "store").mkdir()
    variables = os.environ | {"JOULETRACE_STORE": "store", "jouletrace": COMMAND}
    command = ["unshare", "--mount", "sh", "-ec", script]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_full_disk_is_named_and_the_import_goes_on_once_there_is_room(tmp_path):
    runs, said = with_own_mounts(
        """mount -t tmpfs -o size=400k small store
        $jouletrace import logs >&2 && exit 1
        $jouletrace store verify
        mount -o remount,size=50m store
        $jouletrace import logs >&2
        $jouletrace store verify
        $jouletrace runs --format json""",
        tmp_path,
    )
    assert "No space left on device" in said
    assert [(run["interrupts"], run["status"]) for run in runs] == [(20_000, "ok")] * 12


def test_a_read_only_store_answers_and_refuses_writes(tmp_path):
    sums, said = with_own_mounts(
        """$jouletrace import logs >&2
        mount --bind -o ro store store
        $jouletrace import logs --campaign other >&2 && exit 1
        $jouletrace export /timeline -o view.csv >&2
        $jouletrace sql "SELECT count(*) AS events FROM events" --format json""",
        tmp_path,
    )
    assert "Read-only file system" in said
    assert sums == [{"events": 12 * 20_000}]
