"""Property tests of every parser. `make fuzz` runs them at length."""

import gzip
import tempfile
from contextlib import suppress
from datetime import UTC
from functools import cache
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.loaders.formats.power_logs.reading import read_power_log
from jouletrace.loaders.formats.power_logs.times import Clock
from jouletrace.loaders.formats.problems import FormatError
from jouletrace.loaders.formats.readers import parse_report, read_outputs
from jouletrace.loaders.formats.tables.settings_list import read_settings
from jouletrace.loaders.importing.importer import import_paths
from jouletrace.loaders.resources import DATA
from jouletrace.loaders.settings import DEFAULTS
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.store.verifying import verify
from jouletrace.models.errors import UserError
from tests.api.test_attach import LOGS
from tests.loaders.formats import samples
from tests.loaders.formats.test_meters import PERF, TWO_INTERVALS
from tests.loaders.formats.test_reports import MEMTIER_JSON, REPORTS
from tests.loaders.importing.families import FAMILIES

STUDY_TABLE = "sys i itr dvfs rapl read_99th target_QPS time joules\n"
STUDY_TABLE += "linux_tuned 0 50 0x1d00 135 90.5 200000 20.0 1500.25\n"
TABLES = [
    {"runs.csv": samples.OWN_TABLE},
    {"mcd_combined.csv": STUDY_TABLE},
    {
        "runs.xlsx": samples.as_workbook(
            [samples.OWN_HEADER.split(","), ["kv", "a", 1, 2, 1.2, 80, 300]]
        )
    },
    {"runs.csv.gz": gzip.compress(samples.OWN_TABLE.encode(), mtime=0)},
]
# Every digit counts in these, so that a number that is cut short reads as another.
NETPIPE = {
    "np.server.0_64_5000_8_0xd00_135": samples.np_server(10**12 + 1, 10**12 + 10**9 + 1).replace(
        "0.250000", "12.256789"
    ),
    "np.out.0_64_5000_8_0xd00_135": samples.NP_OUT.replace("0.240000", "0.345678"),
}
PRINTED = [*(text for _, text, _ in REPORTS), MEMTIER_JSON, *PERF.values(), TWO_INTERVALS]
SCRAPS = st.binary(max_size=4) | st.sampled_from(
    [
        *(b"-1", b"0", b"nan", b"inf", b"1e999", b"9" * 25, b"9" * 5000, b"0x", b",", b"."),
        *(b'"', b" ", b"\n", b"\r", b"\0", b"\xff\xfe", "²٣".encode(), b"[", b"{", b"="),
    ]
)


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


@st.composite
def mangled(draw, content):
    data = as_bytes(content)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(SCRAPS) + data[start + draw(st.sampled_from([0, 1, 3, 12])) :]
    return data


def imported(files):
    with tempfile.TemporaryDirectory() as root:
        store = Store(Path(root, "store"))
        report = import_paths(store, [samples.write(Path(root, "mcd"), files)])
        assert not store.exists() or list(verify(store)) == []
        return Catalog(store).query("FROM runs").to_pylist(), report.problems


@given(st.sampled_from([*FAMILIES.values(), *TABLES]), st.data())
def test_a_mangled_file_gives_sound_runs_or_a_named_problem(files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    runs, problems = imported(files | {name: data.draw(mangled(files[name]))})
    assert runs or problems
    assert all(problem.file and problem.cause for problem in problems)


@cache
def whole_run(files):
    [run], _ = imported(dict(files))
    return run


@given(st.sampled_from([*FAMILIES.values(), NETPIPE]), st.data())
def test_a_log_cut_off_in_a_line_is_never_misread_in_silence(files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    text = files[name].rstrip()
    cut = text[: -data.draw(st.integers(1, min(len(text) - 1, 150)))]
    runs, problems = imported(files | {name: cut})
    # One that ends after a whole line looks like a shorter log.
    if not (problems or cut.endswith("\n") or text[len(cut)] == "\n"):
        whole, [run] = whole_run(tuple(files.items())), runs
        for field, value in run.items():
            assert not isinstance(value, float) or value == whole[field], field


@given(st.sampled_from(PRINTED), st.data())
def test_a_mangled_report_is_read_or_refused(text, data):
    with suppress(FormatError):
        damaged = data.draw(mangled(text)).decode(errors="replace")
        runs = [output.results for output in read_outputs(damaged)]
        runs.append(parse_report(damaged, "", "auto"))
        assert all(value == value for run in runs for value in run.values())


@given(st.sampled_from([text for text, _ in LOGS.values()]), st.data())
def test_a_mangled_log_of_watts_is_read_or_refused(text, data):
    with tempfile.NamedTemporaryFile() as file, suppress(FormatError):
        Path(file.name).write_bytes(data.draw(mangled(text)))
        log, _ = read_power_log(Path(file.name), (), Clock(UTC), DEFAULTS, lambda *_: None)
        assert (log.watts > 0).all() and (log.t_unix_s[1:] > log.t_unix_s[:-1]).all()


@given(st.sampled_from(sorted((DATA / "sweeps").glob("*.toml"))), st.data())
def test_a_mangled_sweep_file_is_read_or_refused_by_name(example, data):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data.draw(mangled(example.read_bytes())))
        try:
            assert SweepFile(Path(file.name)).systems
        except UserError as error:
            assert file.name in str(error)


@given(mangled("itr_us,dvfs_ghz\n50,1.2\n100,2.9\n"))
def test_a_mangled_list_of_settings_is_read_or_refused_by_name(content):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        try:
            assert (read_settings(Path(file.name), print).dvfs_ghz > 0).all()
        except UserError as error:
            assert file.name in str(error)
