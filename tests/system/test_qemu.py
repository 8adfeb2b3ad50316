"""Real interrupts and real rx-usecs: the distribution's kernel in QEMU, with e1000e NICs."""

import json
import lzma
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jouletrace.collector.tracing.program import compiled_program
from jouletrace.loaders.resources import ROOT
from tests.needs import command_rows, need

pytestmark = pytest.mark.system

MODULES = ("virtio_pci", "9pnet_virtio", "9p", "e1000e")
INIT = """#!/busybox sh
/busybox mkdir /bin /host && /busybox --install -s /bin
for module in /modules/*; do insmod $module; done
share="-t 9p -o trans=virtio,version=9p2000.L,msize=512000"
mount $share,ro,cache=loose host /host
mount -t proc none /host/proc && mount -t sysfs none /host/sys && mount -t devtmpfs none /host/dev
mount $share work /host/mnt
mkdir /proc && mount -t proc none /proc
echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6
ip link set eth0 up && ip link set eth1 up && sleep 4
XDG_CACHE_HOME=/mnt/cache chroot /host {python} -X faulthandler {guest} /mnt
poweroff -f
"""


def module_files(release):
    """With those that they depend on, in the order to load them."""
    folder, files = Path("/lib/modules", release), []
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
    (folder / "init").write_text(INIT.format(python=sys.executable, guest=guest))
    (folder / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(folder)) for path in folder.rglob("*")).encode()
    packer = ["busybox", "cpio", "-o", "-H", "newc"]
    return subprocess.run(packer, input=names, cwd=folder, capture_output=True, check=True).stdout


def test_interrupts_equal_the_kernels_count_and_follow_rx_usecs(tmp_path, monkeypatch):
    kernels = sorted(Path("/boot").glob("vmlinuz-*"))
    need(
        kernels and shutil.which("qemu-system-x86_64") and shutil.which("busybox"),
        "apt install qemu-system-x86 busybox-static linux-image-amd64",
    )
    (work := tmp_path / "work").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(work / "cache"))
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
    for nic in "ab":
        command += [
            "-netdev",
            f"hubport,id={nic},hubid=0",
            "-device",
            f"e1000e,netdev={nic},romfile=",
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

    outcome = json.loads((work / "outcome.json").read_text())
    listed = command_rows("runs", "--store", work / "store")
    runs = {run["run_id"]: run for run in listed}
    short, long = (runs[result["run_id"]] for result in outcome["results"])
    assert outcome["is_restored"] and (short["itr_us"], long["itr_us"]) == (100, 5000)
    for run, result in zip((short, long), outcome["results"], strict=True):
        assert run["sleep_entries"] > 0 and run["busy_fraction"] < 0.95
        assert run["interrupts"] == result["interrupts"]
        assert (run["rx_packets"], run["tx_packets"], run["lost_events"]) == (3000, 100, 0)
        assert [
            run[f"{way}_{what}_gap"] for way in ("rx", "tx") for what in ("packets", "bytes")
        ] == [0] * 4
    assert long["interrupts"] < short["interrupts"]
    query = "SELECT DISTINCT kind, queue FROM events WHERE first_poll_packets > 0"
    found = command_rows("sql", query, "--store", work / "store")
    assert {"kind": "interrupt", "queue": 0} in found
