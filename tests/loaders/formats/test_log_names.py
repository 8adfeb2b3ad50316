from pathlib import Path

import pytest

from jouletrace.loaders.formats.logs.names import parse_name
from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError
from tests.loaders.formats.samples import pick


def parsed(path, **options):
    return parse_name(Path("/lab", path), ImportOptions(**options))


@pytest.mark.parametrize(
    ("path", "workload", "system", "load", "core"),
    [
        ("linux.np.log.3_1_64_5000_8_0xD00_95", "netpipe", "linux_tuned", 64, 1),
        ("dmesg_devicelog.3_64_5000_8_0xd00_95", "netpipe", "linux_tuned", 64, None),
        ("ebbrt.dmesg.3_64_5000_8_0xd00_95.csv.gz", "netpipe", "ebbrt_tuned", 64, None),
        ("linux.node.server.log.3_1_8_0xd00_95", "nodejs", "linux_tuned", None, 1),
        ("ebbrt_rdtsc.3_8_0xd00_95", "nodejs", "ebbrt_tuned", None, None),
        ("linux.mcd.dmesg.3_15_8_0xd00_95", "memcached", "linux_tuned", None, 15),
        ("mcd_dmesg.3_0_8_0xd00_95_200000", "memcached", "linux_tuned", 200000, 0),
        ("linux.mcdsilo.out.3_8_0xd00_95_50k", "memcached-silo", "linux_tuned", 50000, None),
        ("mcd/ebbrt_dmesg.3_2_8_0xd00_95_200000.csv", "memcached", "ebbrt_tuned", 200000, 2),
        ("mcdsilo/r1/ebbrt_out.3_8_0xd00_95_50000", "memcached-silo", "ebbrt_tuned", 50000, None),
    ],
)
def test_a_name_gives_the_run(path, workload, system, load, core):
    name = parsed(path)
    assert (*pick(name.fields, "workload system load"), name.core) == (workload, system, load, core)
    assert pick(name.fields, "repeat itr_us dvfs_ghz power_cap_w") == (3, 8, 1.3, 95)


def test_ebbrts_two_open_loop_workloads_are_not_guessed():
    with pytest.raises(FormatError, match="--workload"):
        parsed("ebbrt_out.0_8_0xd00_95_50000")
    assert parsed("ebbrt_out.0_8_0xd00_95_50000", workload="kv").fields["workload"] == "kv"


def test_a_tag_is_a_knob_of_its_own():
    name = parsed("linux.mcd.out.0_8_0xd00_95_50000_c7")
    assert pick(name.fields, "load knob_tag") == (50000, "c7")


@pytest.mark.parametrize(
    ("folder", "system", "mode"),
    [("node_poll", "ebbrt_poll", "poll"), ("node_no_poll", "ebbrt_tuned", "fixed")],
)
def test_polling_is_told_by_the_folder_and_not_the_delay(folder, system, mode):
    name = parsed(f"{folder}/ebbrt_out.0_1_666_0xd00_135")
    assert pick(name.fields, "system itr_mode") == (system, mode)


def test_a_name_without_a_setting_gives_nothing():
    assert parsed("notes_2020_10_29.txt") is None
