"""import --scheduler, with a real scheduler and workers."""

import os
import shutil
import signal
import time
from importlib.util import find_spec

import pytest

from jouletrace.loaders.importing import committer
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import verify
from jouletrace.models.errors import UserError
from rigs.dask_cluster import DaskCluster
from rigs.s3_server import SECRET
from rigs.servers import free_port
from tests.loaders.formats.samples import OWN_TABLE
from tests.loaders.store.traces import trace_folders
from tests.needs import need
from tests.system.conftest import RUNS, contents

pytestmark = pytest.mark.system


@pytest.fixture
def cluster(tmp_path_factory):
    need(find_spec("distributed"), "the cluster extra")
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


def test_workers_store_what_one_process_does(
    jouletrace, cluster, logs, local, tmp_path, monkeypatch
):
    flags = ("--scheduler", cluster.address, "--store", tmp_path / "store", "--format", "json")
    assert "has no workers" in jouletrace("import", logs, *flags).stderr
    cluster.add_workers("one", "two")
    monkeypatch.chdir(logs.parent)
    assert jouletrace("import", logs.name, *flags).rows[0]["added"] == RUNS
    assert contents(Store(tmp_path / "store")) == contents(local)
    done = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) >= RUNS and all(done.values())
    assert jouletrace("import", logs, *flags).rows[0]["already_present"] == RUNS
    assert not list(tmp_path.glob("store/catalog/.*"))
    # The command's limits hold on the workers.
    (table := tmp_path / "own.csv").write_text(OWN_TABLE + ("x" * 3000 + "\n"))
    assert "--max-line-kb" in jouletrace("--max-line-kb", 2, "import", table, *flags).stderr


def test_a_worker_killed_while_it_uploads_costs_nothing(seaweed, relay, url, cluster, logs, local):
    source, steps = seaweed.upload(logs, "dask/sweep"), []
    cluster.add_workers("one", "two")
    victim = cluster.workers["one"]

    def kill_the_uploader(exchange):
        if "/runs/" in exchange.path and "victim" in exchange.headers["User-Agent"]:
            exchange.forward()
            victim.kill()
            return True
        return False

    def mark(dask_worker):
        if dask_worker.name == "one":
            os.environ["AWS_SDK_UA_APP_ID"] = "victim"

    cluster.client.run(mark)
    relay.meddle = kill_the_uploader
    store = Store(url)
    report = import_paths(
        store, [Store(source).root], progress=lambda *s: steps.append(s), scheduler=cluster.address
    )
    assert victim.wait(10) == -signal.SIGKILL and report.added == RUNS
    assert contents(store) == contents(local) and not list(verify(store))
    assert len(trace_folders(store)) == RUNS + 1, "its half trace awaits compact"
    assert len(steps) == RUNS + 1 and steps == sorted(steps) and steps[-1][0] == steps[-1][1]
    assert SECRET not in str(cluster.client.get_worker_logs())


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_an_import_that_loses_its_cluster_resumes(
    cluster, logs, local, tmp_path, monkeypatch, lost
):
    monkeypatch.setenv("JOULETRACE_MAX_RETRY_S", "3")
    monkeypatch.setattr(committer, "_COMMIT_EVERY_S", 3600)
    cluster.add_workers("one")
    store, victim = Store(tmp_path), cluster.workers["one"]

    def kill(done, total):
        if done:
            (victim if lost == "workers" else cluster.scheduler).kill()

    with pytest.raises(UserError, match="no workers left" if lost == "workers" else "was lost"):
        import_paths(store, [logs], progress=kill, scheduler=cluster.address)
    assert 0 < (stored := len(Catalog(store))) < RUNS
    if lost == "workers":
        cluster.add_workers("two")
    report = import_paths(store, [logs], scheduler=cluster.address if lost == "workers" else None)
    assert (report.already_present, report.added) == (stored, RUNS - stored)
    assert contents(store) == contents(local)


def hiding(folder):
    """Runs a command that finds the folder empty, as on a machine that has not mounted it."""
    need(os.geteuid() == 0 and shutil.which("unshare"), "root and unshare")
    return ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(folder)]


def test_unfit_workers_are_named_before_any_work(jouletrace, cluster, logs, tmp_path):
    (store := tmp_path / "store").mkdir()
    # Another program's package of this name stands before jouletrace's.
    (tmp_path / "bare" / "jouletrace").mkdir(parents=True)
    (tmp_path / "bare" / "jouletrace" / "__init__.py").touch()
    shutil.copytree(ROOT / "src" / "jouletrace", old := tmp_path / "old" / "jouletrace")
    (old / "models" / "retired.py").write_text("RATE = 1\n")
    cluster.add_workers("fit")
    cluster.add_workers("bare", PYTHONPATH=str(tmp_path / "bare"))
    cluster.add_workers("old", PYTHONPATH=str(tmp_path / "old"))
    cluster.add_workers("blind", within=hiding(logs))
    cluster.add_workers("apart", within=hiding(store))
    outcome = jouletrace("import", logs, "--scheduler", cluster.address, "--store", store)
    named = [line.split("Worker ")[1] for line in outcome.stderr.split("\n") if "Worker " in line]
    faults = {line.split()[0]: line for line in named}
    assert outcome.exit_code == 1 and sorted(faults) == ["apart", "bare", "blind", "old"]
    assert "has no jouletrace" in faults["bare"] and "and this command is" in faults["old"]
    assert f"cannot read {logs}/" in faults["blind"] and "the same store" in faults["apart"]
    assert not (store / "runs").exists()


def test_an_unfit_worker_that_joins_later_stores_nothing(cluster, logs, tmp_path):
    cluster.add_workers("fit")

    def swap_workers(done, total):
        if not done:
            cluster.add_workers("apart", within=hiding(tmp_path))
            cluster.workers["fit"].kill()
            time.sleep(0.5)

    with pytest.raises(UserError, match=r"Worker apart at .* the same store"):
        import_paths(Store(tmp_path), [logs], progress=swap_workers, scheduler=cluster.address)
    assert not len(Catalog(Store(tmp_path)))


def test_an_address_without_a_scheduler(jouletrace, logs, tmp_path):
    need(find_spec("distributed"), "the cluster extra")
    for address in (f"tcp://127.0.0.1:{free_port()}", "nonsense://127.0.0.1:1"):
        flags = ("--scheduler", address, "--store", tmp_path / "store")
        outcome = jouletrace("--max-retry-s", 1, "import", logs, *flags)
        assert (
            outcome.exit_code == 1 and f"No Dask scheduler answers at {address}" in outcome.stderr
        )
    assert not (tmp_path / "store").exists()
