"""What users stored, scripted and shared under a release keeps working.

store-1.zip is a store of simulated runs in format 1, beside what it then answered. Never write it
again, and never take a line out of links.txt or surface.txt. records/ holds what release 0.1.0
gave, and docs/development.md says how to correct a record. Import none of the product here.
"""

import difflib
import json
import os
import re
import socket
from functools import cache
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.needs import need_chromium
from tests.released import record_files
from tests.released.facts import is_same
from tests.released.inputs import write_inputs, write_machine
from tests.released.steps import Session, app_server, flag_of, split

HERE = Path(__file__).parent
CASES = {
    (path, name): steps
    for path in sorted(record_files.FOLDER.glob("*.txt"))
    for name, steps in record_files.read(path).items()
}
STEPS = [step for steps in CASES.values() for step in steps]
SURFACE = [line.split() for line in (HERE / "surface.txt").read_text().splitlines()]
VARIABLES = {name for kind, *names in SURFACE if kind == "settings" for name in names}
USAGE_ERROR = 2
FITTED = re.compile(r"jouletrace fit |/model|predicted=true")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("released"))
    return folder


@pytest.fixture(scope="module")
def default_server():
    return cache(app_server)


@pytest.fixture
def session(jouletrace, inputs, default_server, tmp_path, monkeypatch):
    if not (lab := inputs / "lab").exists():
        with mock.patch.dict(os.environ):
            assert jouletrace("import", inputs / "tables/lab.csv", "--store", lab).exit_code == 0
    write_machine(tmp_path)
    monkeypatch.chdir(tmp_path)
    # A port that is bound but not listening refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
            "XDG_DATA_HOME": str(tmp_path / "data"),
        }.items():
            monkeypatch.setenv(name, value)
        places = {"OLD": inputs / "store", "LAB": lab, "IN": inputs, "HERE": tmp_path}
        places = {name: str(place) for name, place in places.items()} | {"CLOSED": address}
        yield Session(jouletrace, places, set(map(flag_of, VARIABLES)), default_server)


def test_the_store_opens_whole(jouletrace, inputs):
    expected, store = json.loads((inputs / "runs.json").read_text()), inputs / "store"
    query = f"SELECT {', '.join(expected[0])} FROM runs ORDER BY run_id"
    assert jouletrace("sql", query, "--store", store, "--format", "json").rows == expected
    assert jouletrace("store", "verify", "--store", store).exit_code == 0


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0].stem}.{case[1]}")
def test_record(session, case):
    steps, why, differences = CASES[case], os.environ.get("RERECORD"), []
    if any(".svg" in step.text for step in steps):
        need_chromium()
    for step in steps:
        tolerance = 1e-3 if FITTED.search(step.text) else 1e-6
        facts_for = session.take(step.text, tolerance)
        found = facts_for(step.facts or None)
        if is_same(found, step.facts, tolerance):
            continue
        lines = map(record_files.lines_of, (step.facts, found))
        differences += [f"$ {step.text}", *difflib.unified_diff(*lines, "record", "now", n=0)]
        if why:
            step.corrections += [" ".join(why.split())] if step.facts else []
            step.facts = facts_for(None)
    if differences and why:
        record_files.rewrite(*case, steps)
    elif differences:
        pytest.fail("\n".join(line.rstrip() for line in differences), pytrace=False)


def _exercised():
    """What the steps use, in the words of surface.txt. Asking for help is no use of a flag."""
    verbs = sorted((words[0].split(":") for kind, *words in SURFACE if kind == "verb"), key=len)
    for step in STEPS:
        variables, (kind, *words) = split(step.text)
        yield from (("settings", name) for name in variables)
        if kind == "jouletrace" and step.facts.get("exit") != USAGE_ERROR:
            at = 0
            while words[at:] and words[at].startswith("--"):
                at += 2
            verb = [each for each in verbs if words[at : at + len(each)] == each][-1:]
            name = ":".join(verb[0]) if verb else "jouletrace"
            if words[-1] == "--help":
                yield from (("help", name, flag) for flag in step.facts)
            else:
                yield from (("verb", "jouletrace", word) for word in words[:at])
                yield from (("verb", name, word) for word in words[at:])
        elif kind in ("GET", "VIEW"):
            link = urlsplit(words[0])
            if step.facts.get("status") == 200:
                yield ("routes", link.path)
            if step.facts.get("answers") and not step.facts["ignores"]:
                yield ("links", words[0])
                yield from (("page", link.path, name) for name in parse_qs(link.query))


def test_everything_in_the_release_has_a_record():
    wanted = {("links", link) for link in (HERE / "links.txt").read_text().split()}
    for kind, *words in SURFACE:
        if kind in ("settings", "routes"):
            wanted |= {(kind, word) for word in words}
        else:
            wanted |= {(kind, words[0], word) for word in words[1:]}
        if kind == "verb":
            wanted |= {("help", words[0], flag) for flag in ("--help", *words[1:])}
    assert sorted(wanted - set(_exercised())) == []
