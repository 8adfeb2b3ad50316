"""Ask `app:server` for the Model page, stage by stage, and print each stage's CPU time as JSON.

This file runs under either release's Python, so it imports nothing else of jouletrace.
"""

import json
import sys
import time
from typing import Any

# Each stage's input, and the slot that shows that it has answered, with a word that it then holds.
_STAGES = {
    "first": ("request", "headline", "GHz"),
    "late": ("details", "parameters", "β"),
    "last": ("slow_details", "comparison", "intervals"),
    "checks": ("checks", "scores", "corrected"),
}


def _ask(client: Any, callback: dict[str, Any], stage: str, search: str) -> float:
    trigger, slot, word = _STAGES[stage]
    slots = [{"id": {"slot": slot, "stage": stage}, "property": "children"}]
    stores = [name.partition(".")[0] for name in callback["output"].strip(".").split("...")[3:]]
    body = {
        "output": callback["output"],
        "outputs": [slots, [], [], *({"id": name, "property": "data"} for name in stores)],
        "inputs": [callback["inputs"][0] | {"value": {"path": "model", "search": f"?{search}"}}],
        "changedPropIds": [f"{trigger}.data"],
    }
    start_s = time.process_time()
    answer = client.post("/_dash-update-component", json=body, buffered=True)
    cpu_s = time.process_time() - start_s
    assert word in str(answer.json["response"]), answer.text[:1000]
    return cpu_s


def _measure(warm_up: str, *searches: str) -> dict[str, Any]:
    from app import server

    client, found = server.test_client(), {}
    by_input = {
        str(each["inputs"][0]["id"]): each for each in client.get("/_dash-dependencies").json
    }
    stages = {stage: by_input[name] for stage, (name, *_) in _STAGES.items() if name in by_input}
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
