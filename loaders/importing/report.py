"""What an import did, and the copy of that which the store keeps."""

import json
import time
from dataclasses import asdict, dataclass, field

from jouletrace.loaders.formats.problems import Problem
from jouletrace.loaders.store.store import Store
from jouletrace.loaders.writing import create_exclusively, make_folder, unique_name


@dataclass
class Report:
    paths: list[str]
    started_unix_s: float = field(default_factory=time.time)
    added: int = 0
    replaced: int = 0
    already_present: int = 0
    # Of the runs added or replaced.
    with_trace: int = 0
    suspect: int = 0
    failed: int = 0
    problems: list[Problem] = field(default_factory=list)
    # Named paths that were unreadable, or in which nothing was understood.
    fruitless_paths: list[str] = field(default_factory=list)


def save_report(store: Store, report: Report) -> None:
    name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(report.started_unix_s))}-{unique_name()}"
    path = store.path(f"imports/{name}.json")
    make_folder(path.parent)
    create_exclusively(path, json.dumps(asdict(report), indent=1) + "\n")
