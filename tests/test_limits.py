"""Past a limit, a job is refused within a small memory, and the setting that lifts it is named."""

import gzip
import resource
import subprocess
import urllib.error
import zipfile

import pytest

from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from rigs.servers import COMMAND, fetch, serving
from rigs.views import app_client
from tests.loaders.formats import samples
from tests.loaders.formats.samples import TRACE_NAME

HEADER = samples.OWN_HEADER + "\n"
CAP_BYTES = 1500 << 20


def bomb(path, head, line):
    """4 GB unpacked. Members of a gzip file are read as one."""
    member = gzip.compress(line * ((16 << 20) // len(line)))
    path.write_bytes(gzip.compress(head.encode()) + member * 256)


def large_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", bytes(257 << 20))


def wide(columns):
    return HEADER.strip() + "".join(f",c{n}x" for n in range(columns)) + "\n"


ROWS = samples.as_text(samples.log_rows())
FILES = {
    "table bomb": ("a.gz", lambda p: bomb(p, HEADER, b"kv,a,1,2,1.2,8,3\n"), "max-unpack-ratio"),
    "log bomb": (TRACE_NAME, lambda p: bomb(p, ROWS, b"\n"), "max-unpack-ratio"),
    "workbook": ("a.xlsx", large_workbook, "max-table-mb"),
    "log line": (TRACE_NAME, lambda p: p.write_text(ROWS + "1" * (30 << 20)), "max-line-kb"),
    "table line": ("a.csv", lambda p: p.write_text(HEADER + "," * (30 << 20)), "max-line-kb"),
    "columns": ("a.csv", lambda p: p.write_text(wide(5000)), "max-columns"),
}


@pytest.mark.parametrize("case", FILES)
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(tmp_path, case):
    name, write, flag = FILES[case]
    write(tmp_path / name)
    done = subprocess.run(
        [COMMAND, "import", tmp_path / name, "--strict", "--store", tmp_path / "store"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert name in done.stderr and f"--{flag}" in done.stderr


def test_the_named_setting_lifts_the_limit(jouletrace, tmp_path):
    (table := tmp_path / "a.csv").write_text(wide(1100) + "kv,a,1,2,1.2,8,3" + ",1" * 1100)
    arguments = "import", table, "--store", tmp_path / "store"
    assert jouletrace(*arguments).exit_code == 1
    assert jouletrace("--max-columns", 1200, *arguments).exit_code == 0


def test_buckets_compared_runs_and_query_time(jouletrace, demo_store):
    run_ids = list(Catalog(Store(demo_store)).frame("LIMIT 5").run_id)
    endless = "SELECT count(*) FROM range(100000000000000) t(n) WHERE hash(n) = 1"
    for flag, *arguments in (
        ("--max-buckets", "timeline", run_ids[0], "--buckets", 10**8),
        ("--max-compared-runs", "timeline", *run_ids),
        ("--max-query-s", "--max-query-s", 1, "sql", endless),
    ):
        outcome = jouletrace(*arguments, "--store", demo_store)
        assert outcome.exit_code == 1 and flag in outcome.stderr
    assert jouletrace("--max-compared-runs", 5, "timeline", *run_ids, "--store", demo_store).stdout


def test_a_heat_map_of_continuous_knobs(jouletrace, tmp_path):
    rows = "".join(f"kv,a,1,{n},{1 + n / 1000},80,{n + 1}\n" for n in range(600))
    (table := tmp_path / "a.csv").write_text(HEADER + rows)
    jouletrace("import", table, "--store", tmp_path / "store")
    client = app_client(store=tmp_path / "store")
    for path in ("/export/explore.csv?plot=heatmap", "/figure/tune/trials/page"):
        answer = client.get(path)
        assert answer.status_code == 400 and "--max-grid-cells" in answer.text


def test_a_long_link(tmp_path):
    with serving(tmp_path, workers=1) as address:
        for length in (8100, 50_000):
            with pytest.raises(urllib.error.HTTPError) as refusal:
                fetch(f"{address}/export/runs.csv?system={'x' * length}")
            assert b"JOULETRACE_MAX_URL_CHARS" in refusal.value.read()
