import pytest

from jouletrace.collector.host import Host
from jouletrace.collector.interface import Interface
from rigs.machines import write_files


@pytest.mark.parametrize(
    ("action", "queue"),
    [
        ("enp3s0f1-TxRx-12", 12),
        ("i40e-enp3s0f1-TxRx-0", 0),
        ("enp3s0f1-rx-0", 0),
        ("enp3s0f1-3", 3),
        ("mlx5_comp5@pci:0000:03:00.1", 5),
        ("virtio0-input.2", 2),
        ("enp3s0f1", None),
        ("mlx5_async0@pci:0000:03:00.1", None),
    ],
)
def test_an_interrupts_name_gives_its_queue(tmp_path, action, queue):
    folder = "sys/class/net/enp3s0f1"
    write_files(tmp_path, {f"{folder}/ifindex": 4, f"{folder}/device/msi_irqs/70": "msix"})
    write_files(
        tmp_path, {"sys/kernel/irq/70/actions": action, "sys/kernel/irq/71/actions": "eth9-0"}
    )
    assert Interface("enp3s0f1", 4, 0).interrupts(Host(tmp_path)) == {70: queue}
