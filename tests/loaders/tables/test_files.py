"""Parquet, JSON, compressed files and archives, and tables that share a file with other things."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pandas as pd
import pytest

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.readers import OutputReader, TableReader, recognise
from jouletrace.loaders.formats.text import decode, zstd
from jouletrace.loaders.settings import Settings
from jouletrace.loaders.store.store import Store
from tests.loaders.formats.samples import (
    MUTILATE,
    OWN_HEADER,
    OWN_TABLE,
    RESULT_NAME,
    TRACE_NAME,
    as_text,
    as_workbook,
    log_rows,
    pick,
    summary,
    table_file,
    write,
)

FRAME = pd.read_csv(io.StringIO(OWN_TABLE))
RECORDS = FRAME.to_dict("records")
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
SAVED = {
    **{name: pack(OWN_TABLE.encode()) for name, pack in PACKERS.items()},
    **{form: FRAME.to_json(orient=form) for form in ("records", "columns", "index", "split")},
    "parquet": FRAME.set_axis([7, 3]).to_parquet(),
    "single precision": FRAME.astype({"dvfs_ghz": "float32"}).to_parquet(),
    "lines": FRAME.to_json(orient="records", lines=True),
    "packed lines": lzma.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "lists": json.dumps(FRAME.to_dict("list")),
    "commented": "// sweep of Tuesday\n" + json.dumps(RECORDS, indent=1),
    "wrapped": json.dumps({"workload": "kv", "runs": FRAME.iloc[:, 1:].to_dict("records")}),
    "nested": json.dumps(
        [{"latency": {"p99_us": r.pop("p99_us")}, "config": r} for r in map(dict, RECORDS)]
    ),
    "markdown": "|{}|\n|---|---|\n|{}|\n|{}|\n".format(*OWN_TABLE.replace(",", "|").split()),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_format_gives_the_runs_of_the_csv(tmp_path, form):
    expected, _ = summary(tmp_path, OWN_TABLE)
    runs, problems = summary(tmp_path, SAVED[form], "runs")
    assert isinstance(recognise(tmp_path / "runs", ImportOptions()), TableReader) and not problems
    assert [run | {"source": ""} for run in runs] == [run | {"source": ""} for run in expected]


def test_a_workloads_own_json_is_no_table(tmp_path):
    write(tmp_path, {"out": '{"load": 1000, "p99_us": 80, "energy_j": 9, "time_s": 1}'})
    assert isinstance(recognise(tmp_path / "out", ImportOptions()), OutputReader)


def test_a_bad_json_line_costs_only_itself_and_a_parts_energy_is_not_the_runs(tmp_path):
    line = '{"system": "a", "p99_us": 80, "dram": {"energy_j": 5}}\n'
    [run], problems = summary(tmp_path, line + line[:20] + "\n[1]\n")
    assert pick(run, "energy_j dram_energy_j") == (None, 5)
    assert [number for number, _ in problems] == [2, 3]


@pytest.mark.parametrize(
    ("content", "limit", "cause"),
    [
        (SAVED["records"][:-9], {}, "JSON is damaged"),
        (SAVED["parquet"][:-9], {}, "Parquet data is damaged"),
        (SAVED["parquet"], {"max_columns": 3}, "max-columns"),
        (SAVED["lines"], {"max_columns": 3}, "max-columns"),
        (
            FRAME.iloc[[0] * 50_000].reset_index(drop=True).to_parquet(),
            {"max_table_mb": 1},
            "max-t",
        ),
        (zstd.compress(bytes(3 << 20)), {}, "max-unpack-ratio"),
        *(
            (SAVED[n][:30] + bytes(20) + SAVED[n][50:], {}, "data is damaged")
            for n in ("bz2", "xz")
        ),
    ],
    ids=range(8),
)
def test_a_file_that_is_damaged_or_past_a_limit_says_so(tmp_path, content, limit, cause):
    with pytest.raises(FormatError, match=cause):
        summary(tmp_path, content, settings=Settings(**limit))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["p99 (µs);naïve €\n1;2\n", "#### ---- ####\né|1|2\n", "\x1b[32m\x1b[1m1 2\n"]
)
def test_encodings(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_every_sheet_is_read_or_named(lab):
    header, row = OWN_HEADER.split(","), ["kv", "a", 1, 2, 1.2, 80]
    first, second = [header, [*row, 300]], [header, [*row, 300], [*row, 500], [*row, "x"]]
    report = lab.add({"a.xlsx": as_workbook(first, second, [["fan"], [5400]])})
    assert (report.added, report.already_present) == (2, 1)
    assert report.problems[0].cause.startswith("sheet 'Sheet2': energy_j is 'x'")
    left_out, unlike = (caution.cause for caution in report.cautions)
    assert "'Sheet3' has no run fields" in left_out and "differ in sheet" in unlike


def test_rows_under_a_header_that_is_not_ours_are_not_runs(tmp_path):
    runs, problems = summary(
        tmp_path, "load,p99_us,energy_j\n1,80,9\n\nfan,inlet,outlet\n9,20,30\n"
    )
    assert len(runs) == 1 and [line for line, _ in problems] == [4, 5]


def test_a_system_may_be_called_max_and_rows_may_be_numbered_with_a_hash(tmp_path):
    runs, problems = summary(tmp_path, "system,itr_us,energy_j\nmax,2,9\nmin,4,8\n")
    assert (len(runs), problems) == (2, [])
    runs, problems = summary(tmp_path, "no,itr_us,energy_j\n#1,2,9\n#2,4,8\n")
    assert (len(runs), problems) == (2, [])


def test_a_point_between_semicolons_is_not_guessed_and_a_merged_load_is_doubted(tmp_path):
    runs, [(_, cause)] = summary(tmp_path, "system;energy_j\na;1.312\n")
    assert not runs and "could be 1.312 or 1312" in cause
    table, _ = table_file(tmp_path, "system,load,itr_us,energy_j\na,1000,2,9\na,,4,8\n")
    assert table.cautions[0].line == 3 and "merged" in table.cautions[0].cause


def as_tar(files, pack=bytes):
    saved = io.BytesIO()
    with tarfile.open(fileobj=saved, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            if text is None:
                entry.type, entry.linkname = tarfile.SYMTYPE, "elsewhere"
            entry.size = len(text or "")
            archive.addfile(entry, io.BytesIO((text or "").encode()))
    return pack(saved.getvalue())


def as_zip(files):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return saved.getvalue()


FILES = {"runs.csv": OWN_TABLE, TRACE_NAME: as_text(log_rows()), RESULT_NAME: MUTILATE}


def test_an_archive_gives_the_runs_of_its_folder(lab):
    inside = {f"sweep/{name}": text for name, text in FILES.items()}
    assert lab.add({"all.tar.zst": as_tar(inside, zstd.compress)}).with_trace == 1
    assert {run["source_folder"] for run in lab.runs} == {str(lab.folder / "sweep")}
    copies = {"sweep.zip": as_zip(FILES), "no-suffix": as_tar(inside, gzip.compress)}
    copies["runs.csv.zip"] = as_zip({"runs.csv": OWN_TABLE})
    report = lab.add(copies | FILES, [*copies, "runs.csv"])
    assert (report.added, report.replaced, report.problems, report.cautions) == (0, 0, [], [])


def test_an_archives_faults_are_named_and_cost_only_themselves(lab, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := write(tmp_path, {"tmp/a": ""}) / "tmp"))
    members = {"a.csv": OWN_TABLE + "x\n", "../../out.csv": "x", "link": None, "b.csv": "x" * 9000}
    report = lab.add({"all.tar": as_tar(members)[:8000]})
    assert report.added == 2 and [path.name for path in scratch.iterdir()] == ["a"]
    *others, line = report.problems
    assert (line.file, line.line) == (f"{lab.folder}/all.tar/a.csv", 4)
    assert [problem.cause[:14] for problem in others] == [
        *("'../../out.csv", "'link' is a li", "the archive is")
    ]


def test_an_archive_past_the_limit_or_with_a_bad_checksum_gives_nothing(lab):
    lab.store = Store(lab.store.root, Settings(max_unpack_ratio=5))
    damaged = gzip.compress(as_tar({"a.csv": OWN_TABLE}), 0).replace(b"300", b"900")
    large = as_zip({"a.csv": OWN_TABLE, "b": "\n" * (3 << 20)})
    report = lab.add({"damaged.tgz": damaged, "large.zip": large})
    first, second = (problem.cause for problem in report.problems)
    assert not report.added and "damaged" in first and "--max-unpack-ratio" in second


def test_a_stray_file_costs_one_line_whatever_it_quotes(lab):
    script = "#!/bin/sh\necho sys i itr dvfs joules time\nfor i in 1 2; do\n  run\ndone\n"
    strays = {"README.md": f"# Runs\n\n{OWN_TABLE}", "sweep": script, "plot.py": OWN_TABLE}
    strays["notes.txt"] = "columns: system itr_us energy_j\nsee the wiki\nask first\n"
    report = lab.add(strays)
    assert not report.added and [problem.count for problem in report.problems] == [1] * 4
