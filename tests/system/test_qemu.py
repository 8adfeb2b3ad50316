"""Real interrupts, rx-usecs, bonds, VLANs and machine-wide knobs: one boot of Debian's kernel.

JOULETRACE_TEST_GUEST names a folder into which another kernel, and perhaps libbpf 0, is unpacked.
"""

import json
import lzma
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jouletrace.collector.tracing.program import compiled_program
from jouletrace.loaders.resources import ROOT
from tests.needs import command_rows, need

pytestmark = pytest.mark.system

MODULES = ("virtio_pci", "9pnet_virtio", "9p", "e1000e", "bonding", "8021q", "bridge", "veth")
GUEST = Path(os.environ.get("JOULETRACE_TEST_GUEST", "/"))
INIT = """#!/busybox sh
/busybox mkdir /bin /host && /busybox --install -s /bin
for module in /modules/*; do insmod $module; done
LIBS=usr/lib/x86_64-linux-gnu
share="-t 9p -o trans=virtio,version=9p2000.L,msize=512000"
mount $share,ro,cache=loose host /host
mount -t proc none /host/proc && mount -t sysfs none /host/sys && mount -t devtmpfs none /host/dev
mount $share work /host/mnt
mkdir /proc && mount -t proc none /proc
echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6
for folder in run etc/tuned var/log; do mount -t tmpfs none /host/$folder; done
for nic in 0 1 2 3; do ip link set eth$nic up; done; sleep 4
if [ {guest_root} != / -a -e /host{guest_root}/$LIBS/libbpf.so.0 ]; then
    mount -o bind /host/dev/null /host/$LIBS/$(readlink /host/$LIBS/libbpf.so.1)
    export LD_LIBRARY_PATH={guest_root}/$LIBS
fi
PATH=/usr/sbin:/usr/bin:/bin XDG_CACHE_HOME=/mnt/cache \\
    /busybox chroot /host {python} -X faulthandler {guest} /mnt
poweroff -f
"""


def module_files(release):
    """With those that they depend on, in the order to load them."""
    folder, files = GUEST / "lib/modules" / release, []
    for line in (folder / "modules.dep").read_text().splitlines():
        module, *needed = line.replace(":", "").split()
        if Path(module).name.split(".")[0] in MODULES:
            files += [*reversed(needed), module]
    return [folder / name for name in dict.fromkeys(files)]


def initramfs(folder, release):
    (folder / "modules").mkdir(parents=True)
    for at, path in enumerate(module_files(release)):
        content = path.read_bytes()
        content = lzma.decompress(content) if path.suffix == ".xz" else content
        (folder / "modules" / f"{at:02}.ko").write_bytes(content)
    shutil.copy(shutil.which("busybox"), folder)
    guest = ROOT / "tests/system/qemu_guest.py"
    (folder / "init").write_text(INIT.format(python=sys.executable, guest=guest, guest_root=GUEST))
    (folder / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(folder)) for path in folder.rglob("*")).encode()
    packer = ["busybox", "cpio", "-o", "-H", "newc"]
    return subprocess.run(packer, input=names, cwd=folder, capture_output=True, check=True).stdout


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """The folder that the guest wrote to."""
    tmp_path = tmp_path_factory.mktemp("qemu")
    kernels = sorted((GUEST / "boot").glob("vmlinuz-*"))
    need(
        kernels and all(map(shutil.which, ("qemu-system-x86_64", "busybox", "tuned"))),
        "apt install qemu-system-x86 busybox-static linux-image-amd64 tuned",
    )
    (work := tmp_path / "work").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(work / "cache"))
        compiled_program()
    release = kernels[-1].name.removeprefix("vmlinuz-")
    (image := tmp_path / "initramfs").write_bytes(initramfs(tmp_path / "root", release))
    command = ["qemu-system-x86_64", "-cpu", "max", "-m", "1500", "-nographic", "-no-reboot"]
    command += ["-kernel", kernels[-1], "-initrd", image, "-append", "console=ttyS0 quiet panic=-1"]
    command += [
        "-virtfs",
        "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
    ]
    command += ["-virtfs", f"local,path={work},mount_tag=work,security_model=none"]
    for nic in range(4):
        command += [
            "-netdev",
            f"hubport,id=nic{nic},hubid={nic // 2}",
            "-device",
            f"e1000e,netdev=nic{nic},romfile=",
        ]
    console = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=1500,
    )
    assert (work / "outcome.json").exists(), console.stdout[-4000:] + console.stderr
    return work


def outcome_of(work, part):
    return json.loads((work / "outcome.json").read_text())[part]


def assert_delay_held(run):
    """QEMU's NIC can let two interrupts through in one delay, and the run must then say so."""
    early = re.search(r"did not hold: .* about every ([\d,]+) µs", run["notes"])
    assert run["status"] == ("suspect" if early else "ok"), run["notes"]
    assert not early or int(early[1].replace(",", "")) >= 0.45 * run["itr_us"], run["notes"]


def test_interrupts_equal_the_kernels_count_and_follow_rx_usecs(work):
    outcome = outcome_of(work, "one_nic")
    listed = command_rows("runs", "--store", work / "store")
    runs = {run["run_id"]: run for run in listed}
    short, long = (runs[result["run_id"]] for result in outcome["results"])
    assert outcome["is_restored"] and (short["itr_us"], long["itr_us"]) == (100, 5000)
    for run, result in zip((short, long), outcome["results"], strict=True):
        assert run["sleep_entries"] > 0 and run["busy_fraction"] < 0.95
        assert_delay_held(run)
        assert run["interrupts"] == result["interrupts"]
        assert (run["rx_packets"], run["tx_packets"], run["lost_events"]) == (3000, 100, 0)
        assert [
            run[f"{way}_{what}_gap"] for way in ("rx", "tx") for what in ("packets", "bytes")
        ] == [0] * 4
    assert long["interrupts"] < short["interrupts"]
    query = "SELECT DISTINCT kind, queue FROM events WHERE first_poll_packets > 0"
    found = command_rows("sql", query, "--store", work / "store")
    assert {"kind": "interrupt", "queue": 0} in found


def test_a_bond_a_vlan_and_a_bridge_are_set_and_traced_at_their_ports(work):
    outcome = outcome_of(work, "stacked")
    assert outcome["rx_usecs"] == {"team": [1000] * 2, "team.5": [2000] * 2, "br0": [5000] * 2}
    assert outcome["restored"] == [3, 3]
    for method, coalescing in (("nic", "rx-usecs 5000"), ("software", "rx-usecs 0")):
        run = outcome[method]
        assert (run["itr_us"], run["itr_method"], run["coalescing"]) == (5000, method, coalescing)
        assert "traced on eth0 and eth2, under br0" in run["notes"]
        assert run["rx_packets"] == 2000 and run["interrupts"]
    assert_delay_held(outcome["nic"])
    assert "100,000 µs did not hold" in outcome["mislabelled"]["notes"]


def test_a_stock_kernel_shows_every_packet_under_a_software_delay(work):
    run = outcome_of(work, "software_delay")
    assert (run["rx_packets"], run["rx_packets_gap"], run["status"]) == (3000, 0, "ok")


def test_machine_wide_knobs_are_set_and_restored(work):
    outcome = outcome_of(work, "machine_wide")
    assert outcome["during"][:3] == ["50", "50", "ladder"] and "[never]" in outcome["during"][3]
    assert outcome["before"] == outcome["after"] != outcome["during"]
    assert (outcome["knob_idle_governor"], outcome["knob_defrag"]) == ("ladder", "never")


def test_the_emitted_script_and_tuned_profile_set_a_real_nic(work):
    drifts = outcome_of(work, "emitted")
    assert drifts == {"before": ["busy_poll_us", "itr_us"], "sh": [], "tuned": []}
