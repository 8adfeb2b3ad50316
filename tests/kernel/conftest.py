"""Tests on the real kernel. They touch only namespaces of their own."""

import os
import shutil
from pathlib import Path

import pytest

from jouletrace.collector.testbed.link import PROGRAMS, veth_link
from jouletrace.collector.tracing.compiling import find_clang
from rigs.machines import server
from rigs.netns import inside
from tests.needs import need


@pytest.fixture(scope="session")
def namespaces():
    need(os.geteuid() == 0, "root, to make network namespaces")
    need(all(map(shutil.which, PROGRAMS)), "ip and ethtool: apt install iproute2 ethtool")


@pytest.fixture(scope="session", autouse=True)
def tracing(namespaces):
    need(find_clang(), "clang and libbpf: apt install clang libbpf1")
    need(Path("/sys/kernel/btf/vmlinux").exists(), "a kernel built with BTF")


@pytest.fixture
def link(namespaces):
    with veth_link() as made:
        yield made


@pytest.fixture
def threaded_link(namespaces):
    with veth_link(threaded=True) as made:
        yield made


@pytest.fixture
def record_here(jouletrace, tmp_path):
    """Run `record` on one end of a link in this process, which saves starting another."""

    def record(end, *arguments):
        flags = "--interface", end.interface, "--store", tmp_path, "--format", "json"
        with inside(end.namespace):
            return jouletrace("record", *flags, *arguments)

    return record


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A stand-in for the processor, beside the link's real interface."""
    host = server(tmp_path / "tree", "intel_pstate")
    host.path("/sys/class/net/server0").symlink_to("/sys/class/net/server0")
    monkeypatch.setenv("JOULETRACE_HOST_ROOT", str(host.root))
    monkeypatch.setenv("JOULETRACE_STORE", str(tmp_path / "store"))
    return host
