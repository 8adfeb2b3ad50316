"""Read and write the files in records/.

A case starts with `## NAME`. Each `$ STEP` in it is followed by its facts, one `name: JSON` a line.
`corrected: WHY` marks a step whose facts are no longer the release's.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from tests.released.facts import rounded

FOLDER = Path(__file__).parent / "records"


@dataclass
class Step:
    text: str
    facts: dict = field(default_factory=dict)
    corrections: list = field(default_factory=list)


def read(path):
    cases = {}
    for line in filter(None, path.read_text("utf-8").splitlines()):
        if line.startswith("## "):
            assert line[3:] not in cases, f"{path.name} has two cases named {line[3:]}"
            steps = cases[line[3:]] = []
        elif line.startswith("$ "):
            steps.append(Step(line[2:]))
        elif line.startswith("corrected: "):
            steps[-1].corrections.append(line.removeprefix("corrected: "))
        else:
            name, _, value = line.partition(": ")
            steps[-1].facts[name] = json.loads(value)
    return cases


def lines_of(facts):
    return [
        f"{name}: {json.dumps(rounded(value), separators=(',', ':'), ensure_ascii=False)}"
        for name, value in facts.items()
    ]


def rewrite(path, name, steps):
    lines = []
    for case, its_steps in (read(path) | {name: steps}).items():
        lines += ["", f"## {case}"]
        for step in its_steps:
            lines += [f"$ {step.text}", *(f"corrected: {why}" for why in step.corrections)]
            lines += lines_of(step.facts)
    path.write_text("\n".join(lines[1:]) + "\n", "utf-8")
