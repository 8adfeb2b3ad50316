"""The manual's nginx configuration, with a real browser in front and gunicorn behind."""

import re
import shutil
from contextlib import contextmanager
from urllib.error import HTTPError

import pytest

from jouletrace.loaders.resources import ROOT
from rigs.servers import fetch, free_port, running, serving
from tests.needs import need
from tests.system.tour import visit_every_page

pytestmark = pytest.mark.system

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


@contextmanager
def proxy(folder, target):
    need(NGINX, "nginx: apt install nginx-light")
    (location,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.S)
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{port};
                location / {{ return 404; }}
                {location.replace("http://127.0.0.1:8050", target)}
            }}
        }}"""
    )
    command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, port, "/energy/healthz") as address:
        yield address


@pytest.mark.parametrize("ending", ["", "/"], ids=["prefix kept", "prefix stripped"])
def test_every_page_and_export_works_under_a_prefix(
    new_tab, demo_store, tmp_path, monkeypatch, ending
):
    monkeypatch.setenv("JOULETRACE_PREFIX", "/energy")
    monkeypatch.setenv("JOULETRACE_PASSWORD", "watts")
    with serving(demo_store) as behind, proxy(tmp_path, behind + ending) as address:
        with pytest.raises(HTTPError, match="401"):
            fetch(address + "/energy/export/runs.csv")
        # Anything asked for outside the prefix gets a 404, which the tab counts as a fault.
        tab = new_tab(address, http_credentials={"username": "me", "password": "watts"})
        visit_every_page(tab, "/energy")
        assert b"Simulated data" in tab.download("[data-format=svg]")
        tab.click("2 runs")
        answer = tab.click("Open the timeline").text()
        assert tab.page.url.startswith(f"{address}/energy/timeline?")
        tab.page.reload()
        assert tab.settle().text() == answer
        tab.page.goto("about:blank")
