"""Ask `app:server` for the Model page, stage by stage, and print each stage's CPU time as JSON.

This file runs under either release's Python, so it imports nothing else of jouletrace.
"""

import json
import sys
import time
from typing import Any

# For each stage, a slot that it fills, and a word that is there only if it has answered.
_STAGES = {
    "first": ("headline", "GHz"),
    "late": ("parameters", "β"),
    "last": ("comparison", "intervals"),
    "checks": ("scores", "corrected"),
}


def _ask(client: Any, callback: dict[str, Any], stage: str, search: str) -> float:
    (slot, word), [trigger] = _STAGES[stage], callback["inputs"]
    slots = [{"id": {"slot": slot, "stage": stage}, "property": "children"}]
    stores = [name.partition(".")[0] for name in callback["output"].strip(".").split("...")[3:]]
    body = {
        "output": callback["output"],
        "outputs": [slots, [], [], *({"id": name, "property": "data"} for name in stores)],
        "inputs": [trigger | {"value": {"path": "model", "search": f"?{search}"}}],
        "changedPropIds": [f"{trigger['id']}.data"],
    }
    start_s = time.process_time()
    answer = client.post("/_dash-update-component", json=body, buffered=True)
    cpu_s = time.process_time() - start_s
    assert word in str(answer.json["response"]), answer.text[:1000]
    return cpu_s


def _measure(warm_up: str, *searches: str) -> dict[str, Any]:
    from app import server

    client, found = server.test_client(), {}
    callbacks = client.get("/_dash-dependencies").json
    stages = {name: c for name in _STAGES for c in callbacks if f'"stage":"{name}"' in c["output"]}
    _ask(client, stages["first"], "first", warm_up)
    for search in searches:
        found[search] = {
            "cpu_s": {stage: _ask(client, each, stage, search) for stage, each in stages.items()},
            "exponents": client.get(
                f"/export/model.csv?{search}&rows=exponents", buffered=True
            ).text,
        }
    return found


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
