"""One run's files, as each of the study's drivers and benchmarks named and wrote them."""

from tests.loaders.formats import samples
from tests.loaders.formats.samples import (
    LONG_NAMES,
    MS,
    MUTILATE,
    NP_OUT,
    START,
    WRK,
    as_kernel_log,
    as_text,
    log_rows,
)

S = 1000 * MS
# A row a second, of which the window holds the 5th to the 25th, both included.
ROWS = log_rows(31, step=S)
FROM, TO = START + 5 * S, START + 25 * S
PROCFS = as_text(log_rows(31, step=S, sleep=lambda n: (0,) * 5))
EBBRT = "31 1 3\n" + as_text(ROWS)
NP_SERVER, NODE_WINDOW = samples.np_server(FROM, TO), f"7 {START} {START + 9}\n8 {FROM} {TO}\n"

FAMILIES = {
    "netpipe linux_tuned": {
        "linux.np.log.0_1_64_5000_8_0xd00_135": PROCFS,
        "linux.np.server.0_1_64_5000_8_0xd00_135": NP_SERVER,
        "linux.np.client.0_1_64_5000_8_0xd00_135": NP_OUT,
    },
    "netpipe linux_default older": {
        "dmesg_devicelog.0_64_5000_1_0xFFFF_135": as_kernel_log(ROWS),
        "linux.dmesg.0_64_5000_1_0xFFFF_135.csv": as_text(ROWS[5:26], LONG_NAMES),
        "np.server.0_64_5000_1_0xFFFF_135": NP_SERVER,
        "np.out.0_64_5000_1_0xFFFF_135": NP_OUT,
    },
    "netpipe ebbrt_tuned": {
        "ebbrt.dmesg.0_64_5000_6_0x1600_135": as_text(ROWS),
        "ebbrt.np.out.0_64_5000_6_0x1600_135": samples.ebbrt_np_out(FROM, TO),
    },
    "nodejs linux_tuned": {
        "linux.node.server.log.0_1_8_0xd00_135": PROCFS,
        "linux.node.server.rdtsc.0_1_8_0xd00_135": NODE_WINDOW,
        "linux.node.server.out.0_1_8_0xd00_135": WRK,
    },
    "nodejs linux_tuned older": {
        "node_dmesg.0_1_8_0xd00_135": as_kernel_log(ROWS),
        "node_rdtsc.0_1_8_0xd00_135": NODE_WINDOW,
        "node_out.0_1_8_0xd00_135": WRK,
    },
    "nodejs ebbrt_tuned": {
        "ebbrt_dmesg.0_1_8_0xd00_135.csv": EBBRT,
        "ebbrt_rdtsc.0_8_0xd00_135": f"{FROM} {TO}",
        "ebbrt_out.0_1_8_0xd00_135": WRK,
    },
    "memcached linux_tuned without a rate": {
        "linux.mcd.dmesg.0_0_8_0xd00_135": as_text(log_rows(31, step=S, sleep=lambda n: (0,) * 6)),
        "linux.mcd.rdtsc.0_8_0xd00_135_100000": f"0 9 {FROM} {TO}\n",
        "linux.mcd.out.0_8_0xd00_135_100000": MUTILATE,
    },
    "memcached linux_tuned in sibling folders": {
        "linux_mcd_dmesg_0_0xd00_135_100k/mcd_dmesg.0_0_8_0xd00_135_100000": as_kernel_log(ROWS, 0),
        "linux_mcd_rdtsc_0_0xd00_135_100k/linux.mcd.rdtsc.0_8_0xd00_135_100000": f"0 9 {FROM} {TO}",
        "linux_mcd_out_0_0xd00_135_100k/linux.mcd.out.0_8_0xd00_135_100000": MUTILATE,
    },
    "memcached-silo linux_tuned tagged": {
        "linux.mcdsilo.dmesg.0_0_8_0xd00_135_100000_c7": PROCFS,
        "linux.mcdsilo.rdtsc.0_8_0xd00_135_100000_c7": f"0 9 {FROM} 0\n1 8 {START} 0\n",
        "linux.mcdsilo.out.0_8_0xd00_135_100000_c7": MUTILATE,
    },
    "memcached-silo ebbrt_tuned": {
        "silo/ebbrt_dmesg.0_0_8_0xd00_135_100000.csv": EBBRT,
        "silo/ebbrt_rdtsc.0_8_0xd00_135_100000": f"{FROM} {TO}",
        "silo/ebbrt_out.0_8_0xd00_135_100000": MUTILATE,
    },
}
