"""Tests on the real kernel. They touch only namespaces of their own."""

import os
import shutil

import pytest

from collector.testbed.link import PROGRAMS, veth_link
from tests.needs import need


@pytest.fixture(scope="session")
def namespaces():
    need(os.geteuid() == 0, "root, to make network namespaces")
    need(all(map(shutil.which, PROGRAMS)), "ip and ethtool: apt install iproute2 ethtool")


@pytest.fixture
def link(namespaces):
    with veth_link() as made:
        yield made


@pytest.fixture
def threaded_link(namespaces):
    with veth_link(threaded=True) as made:
        yield made
