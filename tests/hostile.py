"""A store in which every name is markup, SQL, a formula, a path and a terminal code at once."""

import csv

NAME = "=1+1\"'; DROP TABLE runs;-- <img src=z><b>x</b> %{y} $a$ ../..\\ \x1b[31m&amp;\nend"
FILE_NAME = NAME.replace("/", "%2F") + ".csv"


def write_table(folder):
    path = folder / FILE_NAME
    header = ["campaign", "workload", "system", "load", "itr_us", "dvfs_ghz", "time_s", "p99_us"]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*header, "energy_j", f"knob_{NAME}", NAME, "notes"])
        for itr_us in (2, 10, 50, 100, 200):
            for ghz in (1.2, 1.6, 2.0, 2.4):
                results = 20, 30 + itr_us + 60 / ghz, 500 + 90 * ghz**2 - itr_us / 4
                writer.writerow([NAME, NAME, NAME, 1000, itr_us, ghz, *results, NAME, ghz, NAME])
    return path
