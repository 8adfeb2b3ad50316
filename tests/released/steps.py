"""Take the steps of a record, through nothing but the command and `app:server`."""

import importlib
import os
import re
import shlex
import sys
from pathlib import Path
from string import Template
from unittest import mock
from urllib.parse import unquote

from gunicorn.app.base import BaseApplication

from tests.released.facts import Table, at_least, flags_in, points_in

HEADERS = (
    *("Location", "Content-Disposition", "WWW-Authenticate"),
    *("X-Content-Type-Options", "Referrer-Policy"),
)


def app_server():
    """What `gunicorn app:server` would serve, under the present variables."""
    sys.modules.pop("app", None)
    with mock.patch.object(sys, "path", list(sys.path)):
        return importlib.import_module("app").server


def view(client, link):
    """A page's headline and notices as JSON text, asked for as the browser asks."""
    path, mark, search = link.removeprefix("/").partition("?")
    asked = {"id": "request", "property": "data"}
    callbacks = client.get("/_dash-dependencies").json
    (callback,) = (each for each in callbacks if each["inputs"] == [asked])
    slots = [
        {"id": {"slot": name, "stage": "first"}, "property": "children"}
        for name in ("headline", "notices")
    ]
    body = {
        "output": callback["output"],
        "outputs": [slots, [], [], {"id": "shown", "property": "data"}],
        "inputs": [asked | {"value": {"path": path, "search": mark + search}}],
        "changedPropIds": ["request.data"],
    }
    answer = client.post("/_dash-update-component", json=body)
    assert answer.status_code == 200, answer.text
    parts = answer.json["response"]
    return [
        str(next(value["children"] for key, value in parts.items() if f'"{name}"' in key))
        for name in ("headline", "notices")
    ]


def split(step):
    """A step's variables, and its other words."""
    words, variables = shlex.split(step), {}
    while re.match(r"\w+=", words[0]):
        name, _, variables[name] = words.pop(0).partition("=")
    return variables, words


def flag_of(variable):
    return "--" + variable.removeprefix("JOULETRACE_").lower().replace("_", "-")


class Session:
    """The steps of one case. Requests go to the server that `serve` or `app:server` last made."""

    def __init__(self, jouletrace, places, settings, default_server):
        self.jouletrace, self.places, self.settings = jouletrace, places, settings
        self.default_server, self.server, self.environment = default_server, None, {}

    def take(self, step, tolerance):
        """Gives a function from a record, or None, to the facts that are to be compared with it."""
        variables, (kind, *words) = split(Template(step).safe_substitute(self.places))
        self.variables, self.tolerance = variables, tolerance
        kinds = {
            "jouletrace": self._command,
            "app:server": self._start,
            "GET": self._get,
            "VIEW": self._view,
            "POINTS": self._points,
            "READ": self._read,
        }
        inherited = self.environment if kind in ("GET", "VIEW", "POINTS") else {}
        with mock.patch.dict(os.environ, inherited | variables):
            return kinds[kind](*words)

    def _named(self, text, words, recorded):
        """Which of the settings that the step gave are named in a refusal or a warning."""
        given = {*words, *map(flag_of, self.variables)}
        text = re.sub(r"JOULETRACE_\w+", lambda found: flag_of(found[0]), text)
        named = sorted((given & self.settings & {*re.findall(r"--[\w-]+", text)}) - {"--store"})
        named = at_least(named, recorded.get("names", []) if recorded else None)
        return {"names": named} if named else {}

    def _keep(self, server):
        self.server, self.environment = server, dict(os.environ)

    def _command(self, *words):
        served = {}

        def serve(gunicorn):
            served.update(bind=gunicorn.cfg.bind, workers=gunicorn.cfg.workers)
            self._keep(gunicorn.load())

        with mock.patch.object(BaseApplication, "run", serve):
            outcome = self.jouletrace(*words)
        print(outcome.stderr, end="", file=sys.stderr)
        text, table = outcome.stdout, None
        for name, place in self.places.items():
            text = text.replace(place, f"${name}")
        if "--format" in words and text:
            form = words[words.index("--format") + 1]
            table = {"csv": Table.of_csv, "json": Table.of_json}.get(form, lambda _: None)(text)
        if table and "doctor" in words:
            # What can be measured depends on the real kernel, whatever the tree.
            table = table.where("topic", lambda topic: topic != "measure")
        if "--print-recipe" in words:
            Path("recipe.toml").write_text(text, "utf-8")

        def facts(recorded):
            found = {"exit": outcome.exit_code} | served
            found |= self._named(outcome.stderr, words, recorded)
            if words[-1] == "--help":
                return found | flags_in(text, recorded)
            if words[-1] == "--version":
                return found | {"prints": re.sub(r"\d\S*", "VERSION", text)}
            return found | (table.facts(recorded) if table else {"prints": bool(text)})

        return facts

    def _start(self):
        try:
            self._keep(app_server())
        except Exception as error:
            refusal = str(error)
            return lambda recorded: {"starts": False} | self._named(refusal, (), recorded)
        return lambda _: {"starts": True}

    def _client(self):
        if not self.server:
            os.environ["JOULETRACE_STORE"] = self.places["OLD"]
            self._keep(self.default_server())
        return self.server.test_client()

    def _get(self, link, *headers):
        answer = self._client().get(link, headers=[each.split(": ") for each in headers])
        found = {"status": answer.status_code, "type": answer.mimetype}
        if answer.status_code != 200 or not link.startswith(("/export/", "/figure/")):
            found |= {name: answer.headers[name] for name in HEADERS if name in answer.headers}
        table, notice = None, unquote(answer.headers.get("X-Jouletrace-Notice", ""))
        if answer.mimetype == "text/csv":
            table = Table.of_csv(answer.text)
            found["file"] = answer.headers["Content-Disposition"]
            found["ignores"] = "Ignored" in notice
        elif answer.mimetype == "application/json" and "figure" in answer.json:
            figure = answer.json["figure"]
            found["width_in"] = figure["layout"]["width"] / answer.json["px_per_inch"]
            found |= {"dpi": answer.json["dpi"], "draws": bool(figure["data"])}
            if zoom := re.search(r"zoom=\w+:([xy]):", link):
                found["range"] = figure["layout"][f"{zoom[1]}axis"].get("range")
        elif answer.mimetype == "application/json" and answer.status_code == 200:
            found["body"] = answer.json
        return lambda recorded: found | (table.facts(recorded) if table else {})

    def _view(self, link):
        headline, notices = view(self._client(), link)
        found = {
            "answers": headline != "None" and "'empty'" not in headline,
            "ignores": "Ignored" in notices,
            "simulated": "simulated" in notices.lower(),
        }
        return lambda _: found

    def _points(self, link):
        points = points_in(self._client().get(link).json["figure"])
        assert points
        return lambda recorded: {
            "points": at_least(points, recorded and recorded["points"], self.tolerance)
        }

    def _read(self, name):
        path = Path(name)
        if not path.exists():
            return lambda _: {"exists": False}
        text = path.read_text("utf-8")
        if path.suffix == ".csv":
            return Table.of_csv(text).facts
        if path.suffix == ".svg":
            return lambda _: {"width": re.search(r'<svg[^>]* width="(.*?)"', text)[1]}
        return lambda _: {"text": text.strip()}
