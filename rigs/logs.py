"""Made-up per-interrupt logs."""

import numpy as np


def write_logs(folder, runs, rows=300):
    """Raw logs of one-core runs, as the study's driver writes them."""
    folder.mkdir(exist_ok=True)
    for repeat in range(runs):
        random = np.random.default_rng(repeat)
        log = np.zeros((rows, 14), dtype=np.int64)
        log[:, 0] = np.arange(rows)
        log[:, 1:5] = random.integers(0, 1500, (rows, 4))
        log[:, 12] = 1 + np.cumsum(random.integers(100, 200, rows))
        log[:, 13] = 10**12 + np.cumsum(random.integers(10**4, 10**6, rows))
        np.savetxt(folder / f"linux.mcd.dmesg.{repeat}_0_10_0x1d00_135_200000", log, fmt="%d")
    return folder
