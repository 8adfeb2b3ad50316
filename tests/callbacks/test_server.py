import os
import sys

from rigs.servers import free_port, running

# As `demo` does, it queries before it serves.
PROGRAM = """
import os, sys
from jouletrace.callbacks.server import run_server
from jouletrace.loaders.settings import read_settings
from jouletrace.loaders.store.database import cursor
os.dup2(os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT), 2)
cursor(read_settings()).execute("SELECT 1")
run_server(read_settings())
"""


def test_workers_stop_cleanly_though_their_parent_queried(tmp_path):
    port, log = free_port(), tmp_path / "log"
    settings = {"JOULETRACE_STORE": str(tmp_path / "store"), "JOULETRACE_PORT": str(port)}
    with running([sys.executable, "-c", PROGRAM, log], port, env=os.environ | settings):
        pass
    assert "Serving" in log.read_text() and "SIGSEGV" not in log.read_text()
