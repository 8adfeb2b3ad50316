"""Other addresses are only ever described to the app: nothing here listens on one."""

import re
import subprocess
import sys
from functools import partial
from urllib.error import HTTPError
from urllib.request import Request

import pytest

from jouletrace.callbacks import server as server_module
from jouletrace.callbacks.pages import PAGES
from jouletrace.loaders.resources import ROOT
from jouletrace.models.errors import UserError
from rigs.servers import fetch, free_port, gunicorn_command, running
from rigs.views import app_client

ELSEWHERE = "192.0.2.7"
PASSWORD = "sésame: ouvre-toi"


@pytest.fixture
def client(demo_store):
    return partial(app_client, store=demo_store)


@pytest.fixture
def binds(monkeypatch):
    """The addresses that gunicorn would have been told to serve on."""
    found = []
    monkeypatch.setattr(server_module._Gunicorn, "run", lambda self: found.extend(self.cfg.bind))
    return found


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *[(name, 200) for name in ("localhost:8050", "LOCALHOST.", "127.0.0.1:9", "[::1]:8050")],
        *[(name, 400) for name in ("lab.example", "localhost.example", "127.0.0.1.example", "")],
        ("localhost@lab.example", 400),
        (ELSEWHERE, 403),
    ],
)
def test_by_default_only_loopback_names_are_answered(client, host, status):
    response = client().get("/export/runs.csv", environ_overrides={"HTTP_HOST": host})
    assert response.status_code == status
    assert (b"run_id" in response.data) == (status == 200)


def test_allowed_hosts_take_names_and_subdomains(client):
    visitor = client(public=True, allowed_hosts="Lab.example, *.uni.example")
    hosts = ("lab.example:443", "a.uni.example", ELSEWHERE, "xlab.example", "notuni.example")
    statuses = [visitor.get("/", headers={"Host": host}).status_code for host in hosts]
    assert statuses == [200, 200, 200, 400, 400]


@pytest.mark.parametrize(
    "environ",
    [
        {"SERVER_NAME": "0.0.0.0"},
        {"SERVER_NAME": "::"},
        {"REMOTE_ADDR": ELSEWHERE},
        {"HTTP_X_FORWARDED_FOR": f"127.0.0.1, {ELSEWHERE}"},
        {"HTTP_X_REAL_IP": ELSEWHERE},
        {"HTTP_FORWARDED": 'proto=https;For="[2001:db8::1]:4711"'},
    ],
    ids=str,
)
def test_app_server_on_another_address_needs_a_password_or_the_public_flag(client, environ):
    refused = client().get("/", environ_overrides=environ)
    assert (refused.status_code, "JOULETRACE_PUBLIC" in refused.text) == (403, True)
    assert client(public=True).get("/", environ_overrides=environ).status_code == 200
    # The flag does not switch a password off.
    guarded = client(password=PASSWORD)
    assert guarded.get("/", environ_overrides=environ).status_code == 401
    assert guarded.get("/", environ_overrides=environ, auth=("", PASSWORD)).status_code == 200


def test_a_container_published_on_loopback_answers_its_gateway_under_loopback_names(client):
    visitor = client(published_on="127.0.0.1")
    environ = {"SERVER_NAME": "0.0.0.0", "REMOTE_ADDR": "172.17.0.1"}
    assert visitor.get("/", environ_overrides=environ).status_code == 200
    environ["HTTP_HOST"] = "172.17.0.2:8050"
    assert visitor.get("/", environ_overrides=environ).status_code == 403


def test_the_password_covers_every_route_but_the_health_check(client):
    visitor, answered = client(password=PASSWORD, prefix="lab"), set()
    for rule in visitor.application.url_map.iter_rules():
        path = re.sub(r"<[^>]*>", "runs", rule.rule)
        for method in rule.methods:
            for auth in (None, ("me", "sésame"), (PASSWORD, "")):
                for start in ("", "/lab", "/healthz/.."):
                    if visitor.open(start + path, method=method, auth=auth).status_code != 401:
                        answered.add(start + path)
    assert answered == {"/healthz", "/lab/healthz"}
    assert visitor.get("/healthz").json == {"status": "ok"}
    assert "run_id" in visitor.get("/lab/export/runs.csv", auth=("anyone", PASSWORD)).text


def test_a_password_file_gives_its_first_line(client, tmp_path):
    (tmp_path / "secret").write_bytes(f"{PASSWORD}\r\nmore\r\n".encode())
    visitor = client(password_file=tmp_path / "secret")
    assert [visitor.get("/", auth=("", word)).status_code for word in (PASSWORD, "")] == [200, 401]


@pytest.mark.parametrize("verb", ["serve", "demo"])
@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--host", "0.0.0.0"], "--public"),
        (["--host", "::"], "--public"),
        (["--host", "localhost.example"], "--public"),
        (["--published-on", "0.0.0.0"], "--public"),
        (["--allowed-hosts", "lab.example"], "--public"),
        (["--public", "--allowed-hosts", "http://lab.example"], "no scheme or port"),
        (["--password-file", "/dev/null"], "is empty"),
        (["--password-file", "/dev/null/absent"], "Cannot read"),
        (["--port", 70_000], "at most 65535"),
    ],
    ids=str,
)
def test_the_commands_refuse_before_they_listen(jouletrace, binds, tmp_path, verb, flags, reason):
    outcome = jouletrace(verb, "--store", tmp_path / "store", *flags)
    assert (outcome.exit_code, reason in outcome.stderr, binds) == (1, True, [])
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("flags", "address"),
    [
        ([], "127.0.0.1:8050"),
        (["--host", "::1"], "[::1]:8050"),
        (["--host", "0.0.0.0", "--public"], "0.0.0.0:8050"),
        (["--host", "0.0.0.0", "--password", "x"], "0.0.0.0:8050"),
    ],
)
def test_the_address_that_serve_takes(jouletrace, binds, flags, address):
    assert (jouletrace("serve", *flags).exit_code, binds) == (0, [address])


def test_the_demo_stands_in_only_for_an_absent_store(jouletrace, binds, demo_store, monkeypatch):
    opened = []
    monkeypatch.setattr(
        "jouletrace.cli.serving._serve_demo", lambda _, folder: opened.append(folder)
    )
    jouletrace("serve", "--store", demo_store, "--demo-if-absent")
    assert opened == []
    outcome = jouletrace("serve", "--store", demo_store / "absent", "--demo-if-absent")
    assert (opened, "simulated demo" in outcome.stderr) == ([None], True)


def test_python_app_py_names_a_bad_setting_without_a_traceback(monkeypatch):
    monkeypatch.setenv("JOULETRACE_ALLOWED_HOSTS", "lab.example")
    monkeypatch.setenv("JOULETRACE_PORT", str(free_port()))
    done = subprocess.run([sys.executable, ROOT / "app.py"], capture_output=True, timeout=120)
    assert done.returncode == 1
    assert done.stderr.startswith(b"error: Serving on lab.example")


def test_gunicorn_app_server_checks_the_host_and_the_password(demo_store, monkeypatch):
    def status(**headers):
        try:
            return fetch(Request(address + "/export/runs.csv", headers=headers)).status
        except HTTPError as error:
            return error.code

    monkeypatch.setenv("JOULETRACE_STORE", str(demo_store))
    monkeypatch.setenv("JOULETRACE_PASSWORD", "b")
    port, a_colon_b = free_port(), "Basic YTpi"
    with running(gunicorn_command(sys.executable, port), port, cwd=ROOT) as address:
        assert status() == 401
        assert status(Authorization=a_colon_b) == 200
        assert status(Authorization=a_colon_b, Host="lab.example") == 400


def test_no_variable_turns_debug_mode_on(client, monkeypatch):
    for name in ("FLASK_DEBUG", "DASH_DEBUG", "DASH_UI", "DASH_HOT_RELOAD"):
        monkeypatch.setenv(name, "true")
    visitor = client()
    monkeypatch.setattr("jouletrace.callbacks.routes.current_catalog", lambda: 1 / 0)
    failed = visitor.get("/export/runs.csv")
    assert (failed.status_code, "Traceback" in failed.text) == (500, False)
    assert '"ui":false' in visitor.get("/").text.replace(" ", "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("queries_in_process")
def test_no_parameter_names_a_file_runs_sql_or_writes(client, demo_store, tmp_path, page):
    def files():
        return {path: path.stat().st_mtime_ns for path in demo_store.rglob("*")}

    visitor, before, secret = client(), files(), tmp_path / "secret.csv"
    secret.write_text("run_id\nhush\n")
    copy = f"x'); COPY (SELECT 1) TO '{tmp_path}/written'; --"
    for text in (str(secret), copy, f"notes:{copy}"):
        asked = dict.fromkeys(page.parameters, text)
        for path in (f"/export/{page.name}.csv", f"/figure/{page.name}/first/page"):
            response = visitor.get(path, query_string=asked)
            assert response.status_code in (200, 400)
            assert "hush" not in response.text
    assert visitor.get("/assets/../pyproject.toml").status_code == 404
    assert (files(), list(tmp_path.iterdir())) == (before, [secret])


def test_a_prefix_holds_whether_or_not_the_proxy_strips_it(client):
    visitor = client(prefix="/lab/energy/")
    for start in ("/lab/energy", ""):
        addresses = re.findall(r'(?:src|href)="([^"]+)"', visitor.get(f"{start}/explore").text)
        assert len(addresses) > 5
        assert all(address.startswith("/lab/energy/") for address in addresses)
        assert visitor.get(f"{start}/export/runs.csv").mimetype == "text/csv"
    assert visitor.get("/lab/energy?a=%20b&c=d").location == "/lab/energy/?a=%20b&c=d"


@pytest.mark.parametrize("prefix", ["a b", "a/../b", '"><x', "/runs", "/export/x"])
def test_a_prefix_that_cannot_work_is_refused(client, prefix):
    with pytest.raises(UserError, match="--prefix"):
        client(prefix=prefix)


def test_a_path_below_the_pages_does_not_get_an_app_with_broken_links(client):
    visitor = client()
    assert visitor.get("/explore/?plot=knob").location == "../explore?plot=knob"
    lost = visitor.get("/energy/explore")
    assert (lost.status_code, "--prefix" in lost.text) == (404, True)
