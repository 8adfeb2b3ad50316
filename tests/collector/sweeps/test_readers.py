"""One table of readers serves import and sweep."""

import re

from jouletrace.loaders.formats import readers
from jouletrace.loaders.formats.outputs import Output


def test_one_entry_teaches_both_import_and_sweep_a_format(lab, monkeypatch):
    def read(text):
        return [Output({"p99_us": float(re.search(r"slowest 1%: (\d+)", text)[1])})]

    report = lab.folder / "linux.mcd.out.0_50_0x1d00_135_1000"
    report.write_text("hammer 1.0\nslowest 1%: 321 us\n")
    lab.write("itr_us = 50", workload='output = "hammer"', command=["cat", report.name])
    importing = ("import", report, "--store", lab.folder / "store")
    assert lab.jouletrace(*importing).exit_code == lab.run("sweep").exit_code == 1

    entry = readers.OutputReader("hammer", lambda text: text.startswith("hammer "), read)
    monkeypatch.setattr(readers, "READERS", [*readers.READERS, entry])
    assert lab.jouletrace(*importing).exit_code == lab.run("sweep").exit_code == 0
    runs = lab.stored()
    assert set(runs.origin) == {"imported", "simulated"}
    assert set(runs.p99_us) == {321}
