"""Ask a real server for pages with the requests that a browser sends, but draw nothing."""

import json
import time
import urllib.request
from dataclasses import dataclass

from jouletrace.callbacks.pages import page_at
from rigs.servers import fetch


@dataclass
class Visit:
    # Each slot's children and each graph's figure, without the notices above the page.
    content: dict
    # What the page's script is given, such as the rows of a grid.
    facts: dict
    # Until the view, and until its last details.
    view_ms: float
    whole_ms: float

    @property
    def has_failed(self):
        return "failed" in self.facts


def _ids_in(node):
    if isinstance(node, dict) and "stage" in node:
        return [node]
    inside = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return [found for each in inside for found in _ids_in(each)]


class Visitor:
    def __init__(self, address):
        self.address, self._ids = address, {}
        self._callbacks = json.load(fetch(f"{address}/_dash-dependencies"))

    def _call(self, wanted, value, ids=()):
        """Call back for the outputs whose names hold `wanted`."""
        (callback,) = (each for each in self._callbacks if wanted in each["output"])
        outputs = []
        for output in callback["output"].strip(".").split("..."):
            name, field = output.rsplit(".", 1)
            if name.startswith("{"):
                pattern = json.loads(name)
                own = [i for i in ids if (set(i), i["stage"]) == (set(pattern), pattern["stage"])]
                outputs.append([{"id": each, "property": field} for each in own])
            else:
                outputs.append({"id": name, "property": field})
        (source,) = callback["inputs"]
        body = {
            "output": callback["output"],
            "outputs": outputs if outputs[1:] else outputs[0],
            "inputs": [source | {"value": value}],
            "changedPropIds": [f"{source['id']}.data"],
        }
        request = urllib.request.Request(
            f"{self.address}/_dash-update-component",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        return json.load(fetch(request, timeout=300))["response"]

    def open(self, link):
        """Ask for a view, and then for each stage of its details."""
        path, mark, search = link.removeprefix("/").partition("?")
        asked, content, times_ms = {"path": path, "search": mark + search}, {}, []
        if path not in self._ids:
            self._ids[path] = _ids_in(self._call("page.children", asked))
        started_s = time.perf_counter()
        for stage, build in page_at(path).stages.items():
            if build:
                content |= self._call(f'"stage":"{stage}"', asked, self._ids[path])
                times_ms.append((time.perf_counter() - started_s) * 1e3)
        kept = {i: part for i, part in content.items() if "stage" in i and "notices" not in i}
        return Visit(kept, content["shown"]["data"]["facts"], times_ms[0], times_ms[-1])
