"""The wheel, installed away from the checkout, in a folder that has a `models` of its own."""

import site
import sys
import venv

import pytest

from jouletrace.loaders.resources import ROOT
from rigs.servers import fetch, free_port, gunicorn_command, running
from tests.needs import run_program


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with the wheel, which borrows only its dependencies from ours."""
    folder = tmp_path_factory.mktemp("wheel")
    run_program(
        sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT
    )
    venv.create(folder / "env")
    python, (wheel,) = folder / "env/bin/python", folder.glob("*.whl")
    pip = sys.executable, "-m", "pip", "--python", python
    run_program(*pip, "install", "--no-deps", "--no-index", wheel)
    (packages,) = folder.glob("env/lib/*/site-packages")
    # A folder named in a .pth file has its own .pth files ignored, the checkout's among them.
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    (folder / "lab/models").mkdir(parents=True)
    (folder / "lab/models/__init__.py").write_text("raise ImportError('the user’s models')")
    return folder


@pytest.mark.parametrize("entry", ["jouletrace", "gunicorn"])
def test_the_wheel_serves_pages_assets_and_exports(installed, demo_store, monkeypatch, entry):
    port, programs = free_port(), installed / "env/bin"
    monkeypatch.setenv("JOULETRACE_STORE", str(demo_store))
    command = {
        # This reads the demo's recipe from the wheel, and finds all of its runs present.
        "jouletrace": [programs / "jouletrace", "demo", "--store", demo_store, "--port", port],
        "gunicorn": gunicorn_command(programs / "python", port),
    }[entry]
    with running(command, port, cwd=installed / "lab") as address:
        assert b"assets/address.js" in fetch(address + "/").read()
        assert b"--accent" in fetch(address + "/assets/base.css").read()
        assert b"simulated" in fetch(address + "/export/pareto.csv").read()
