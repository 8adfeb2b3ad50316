"""The image and compose.yaml, really built and run. podman stands in for Docker's engine."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request

import pytest

from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.store.store import Store
from rigs.dask_cluster import LOOPBACK
from rigs.s3_server import BUCKET, aws_settings, use_s3
from rigs.servers import fetch, free_port
from rigs.views import app_client
from tests.needs import need, run_command, run_program
from tests.system.conftest import RUNS, contents
from tests.system.podman import build, docker_api, wrapper
from tests.system.tour import visit_every_page

pytestmark = pytest.mark.system

IMAGE, CONTAINER = "localhost/jouletrace", "jouletrace-test"
# A network in user space leaves the machine's bridges and firewall alone.
OVERRIDE = f"""services:
  jouletrace:
    container_name: {CONTAINER}
    network_mode: slirp4netns:allow_host_loopback=true
"""
# Where that network shows the machine's loopback.
LOOPBACK_FROM_INSIDE = "10.0.2.2"


@pytest.fixture(scope="module")
def podman(request):
    programs = ("podman", "docker-compose", "runc", "slirp4netns", "mmdebstrap")
    need(all(map(shutil.which, programs)), f"apt install {' '.join(programs)}")
    need(os.geteuid() == 0, "root, to build a base image")
    # podman refuses a long path for its sockets.
    with tempfile.TemporaryDirectory() as folder:
        program = wrapper(Path(folder))
        try:
            build(program, request.config.cache.mkdir("image"), IMAGE)
            yield program
        finally:
            run_program(program, "rm", "--all", "--force")
            run_program(program, "rmi", "--all", "--force")


@pytest.fixture
def up(podman, tmp_path):
    """`docker-compose up`, with these variables in its .env file."""
    (tmp_path / "override.yaml").write_text(OVERRIDE)
    files = ["-f", ROOT / "compose.yaml", "-f", tmp_path / "override.yaml"]
    compose = ["docker-compose", "--env-file", tmp_path / ".env", "-p", "jouletrace-test", *files]

    @contextmanager
    def start(**variables):
        port = free_port()
        lines = [f"{name}='{text}'\n" for name, text in variables.items()]
        (tmp_path / ".env").write_text(f"JOULETRACE_PORT={port}\n" + "".join(lines))
        environment = {"PATH": os.environ["PATH"], "DOCKER_HOST": engine}
        try:
            run_program(*compose, "up", "--detach", "--no-build", env=environment)
            for _ in range(60):
                check = [podman, "healthcheck", "run", CONTAINER]
                if subprocess.run(check, capture_output=True).returncode == 0:
                    break
                time.sleep(1)
            state = inspect(podman)["State"]
            assert state["Health"]["Status"] == "healthy", state
            yield f"http://127.0.0.1:{port}"
        finally:
            run_program(podman, "rm", "--force", "--ignore", CONTAINER)

    with docker_api(podman) as engine:
        yield start


def inspect(podman):
    return json.loads(run_program(podman, "container", "inspect", CONTAINER))[0]


def test_with_no_store_it_serves_the_demo_on_loopback_and_stops_cleanly(podman, up, new_tab):
    with up() as address:
        (published,) = inspect(podman)["HostConfig"]["PortBindings"]["8050/tcp"]
        assert published["HostIp"] == "127.0.0.1"
        tab = visit_every_page(new_tab(address))
        assert "Simulated data" in tab.text(".notices")
        # An open page would go on asking a server that has stopped.
        tab.page.close()
        with pytest.raises(HTTPError, match="400"):
            fetch(Request(address, headers={"Host": "lab.example"}))
        assert run_program(podman, "exec", CONTAINER, "id", "-u").strip() == "10001"
        run_program(podman, "stop", "--time", 10, CONTAINER)
        # A container that had to be killed exits with 137.
        assert inspect(podman)["State"]["ExitCode"] == 0


def test_a_mounted_store_is_live_read_only_and_behind_the_password(podman, up, tmp_path):
    def add(system):
        (tmp_path / "runs.csv").write_text(f"system,itr_us,time_s,energy_j\n{system},2,1,50\n")
        run_command("import", tmp_path / "runs.csv", "--store", store)

    def exported(**headers):
        return fetch(Request(address + "/export/runs.csv", headers=headers)).read().decode()

    store, a_colon_b = tmp_path / "store", "Basic YTpi"
    add("first-system")
    # So that only the mount can be what forbids a write.
    store.chmod(0o777)
    with up(JOULETRACE_STORE=str(store), JOULETRACE_PASSWORD="b") as address:
        with pytest.raises(HTTPError, match="401"):
            exported()
        add("second-system")
        table = exported(Authorization=a_colon_b)
        assert ("first-system" in table, "second-system" in table) == (True, True)
        assert "simulated" not in table
        for path in ("/store/x", "/x"):
            done = subprocess.run([podman, "exec", CONTAINER, "touch", path], capture_output=True)
            assert b"Read-only file system" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--env", "JOULETRACE_PUBLISHED_ON=0.0.0.0"]], ids=str)
def test_it_will_not_start_unprotected_unless_published_on_loopback(podman, flags):
    command = [podman, "run", "--rm", "--network", "none", *flags, IMAGE]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Set a password" in done.stderr) == (1, True)


def test_it_serves_a_store_in_s3(up, seaweed, local):
    url = seaweed.upload(local.root, "image/served")
    keys = aws_settings(seaweed.port)
    keys["AWS_ENDPOINT_URL"] = f"http://{LOOPBACK_FROM_INSIDE}:{seaweed.port}"
    with up(JOULETRACE_S3_STORE=url, **keys) as address:
        for route in ("/export/runs.csv", "/export/timeline.csv", "/export/query.csv"):
            assert fetch(address + route).read() == app_client(store=local.root).get(route).data


def test_its_own_dask_cluster_imports_from_s3_to_s3(podman, seaweed, logs, local, monkeypatch):
    from distributed import Client

    source, url = seaweed.upload(logs, "image/sweep"), f"s3://{BUCKET}/image/imported"
    keys = [f"--env={name}={text}" for name, text in aws_settings(seaweed.port).items()]
    # On the machine's own network, every part can stay on loopback.
    run = [podman, "run", "--rm", "--network=host", "--read-only", "--cap-drop=ALL", *keys]
    dask, port = [*run, "--detach", "--entrypoint=dask", IMAGE], free_port()
    scheduler, started = f"tcp://127.0.0.1:{port}", []
    try:
        started.append(run_program(*dask, "scheduler", "--port", port, *LOOPBACK).strip())
        started.append(run_program(*dask, "worker", scheduler, "--nthreads=1", *LOOPBACK).strip())
        with Client(scheduler, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
            run_program(*run, IMAGE, "import", source, "--store", url, "--scheduler", scheduler)
            (done,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    finally:
        run_program(podman, "rm", "--force", "--time=0", "--ignore", *started)
    use_s3(monkeypatch, seaweed.port)
    assert done >= RUNS and contents(Store(url)) == contents(local)
