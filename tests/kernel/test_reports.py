"""What the real NetPIPE prints and saves, on a link of the test's own."""

import shutil
import subprocess

import pytest

from jouletrace.collector.commands import started
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.collector.testbed.link import run
from jouletrace.loaders.formats.readers import read_outputs
from tests.needs import need


def test_netpipes_file_and_its_terminal_give_the_same_runs(link, tmp_path):
    need(shutil.which("NPtcp"), "NetPIPE: apt install netpipe-tcp")
    netpipe = "NPtcp", "-l", 64, "-u", 128, "-p", 0, "-n", 20
    with started(link.server.command(*netpipe), tmp_path):
        assert wait_until(lambda: run(*link.server.command("ss", "-Hltn")), 60)
        command = link.client.command(*netpipe, "-h", link.server.address)
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    saved, printed = map(read_outputs, ((tmp_path / "np.out").read_text(), done.stderr))
    assert [output.load for output in saved] == [output.load for output in printed] == [64, 96, 128]
    for in_file, on_terminal in zip(saved, printed, strict=True):
        assert in_file.results == pytest.approx(on_terminal.results, abs=0.011)
        bits_per_s = 8 * in_file.load / in_file.results["mean_us"] * 1e6
        assert in_file.results["throughput_mibps"] == pytest.approx(bits_per_s / 2**20, rel=0.01)
