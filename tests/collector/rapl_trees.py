"""powercap trees, laid out as the kernel's Documentation/power/powercap describes them."""

INTEL_RANGE_UJ = 262_143_328_850
AMD_RANGE_UJ = 65_532_610_987


def write_files(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")


def add_zone(root, number, name, energy_uj, range_uj=INTEL_RANGE_UJ, kind="intel-rapl"):
    """Returns the counter's file."""
    folder = root / f"sys/class/powercap/{kind}:{number}"
    write_files(folder, {"name": name, "energy_uj": energy_uj, "max_energy_range_uj": range_uj})
    return folder / "energy_uj"
