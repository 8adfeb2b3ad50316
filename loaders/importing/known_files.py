"""After an import, find the stored rows that their files have lost, and tell folders apart."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.importing.rereading import row_source
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.runs import UNSPECIFIED, Run


class Place(NamedTuple):
    """Where a run was read."""

    campaign: str
    # In full. The first release kept only the last part, which stands here for its runs.
    folder: str
    # The name of its table. Empty for a run from logs.
    file: str


def place_of(run: Run) -> Place:
    source = row_source(run)
    folder = run.get("source_folder") or run["source"].rpartition("/")[0]
    return Place(run["campaign"], folder, source[1] if source else "")


@dataclass
class Settlement:
    # For each table read, the stored runs from a file of its name that it does not hold now.
    stale: dict[Place, list[str]]
    # For each run whose folder needs another name, its new `source` and `source_folder`.
    moved: dict[str, Run]


def _last_part(folder: str) -> str:
    return folder.rpartition("/")[2]


def settle(
    catalog: Catalog,
    read: Collection[Place],
    seen: Mapping[str, Place],
    has_added: bool,
    options: ImportOptions,
) -> Settlement:
    """Compare the store with the places that this import `read`, and the runs `seen` there."""
    stored = catalog.query(
        """SELECT run_id, campaign, workload, system, source, source_folder, has_trace,
                  log_identity IS NOT NULL AS log_identity
           FROM runs WHERE campaign IN (SELECT unnest(?::VARCHAR[]))
           AND contains(source, '/')
           AND (origin = 'imported' OR regexp_matches(source, ':[0-9]+$'))""",
        [list({place.campaign for place in read})],
    ).to_pylist()
    places = {run["run_id"]: place_of(run) for run in stored}
    # A file elsewhere that has this name and shares a row is an earlier copy of this file.
    now_at = {place: place for place in read}
    for run_id, place in places.items():
        if run_id in seen and seen[run_id].file == place.file:
            now_at.setdefault(place, seen[run_id])
    for place in sorted(read):
        now_at.setdefault(place._replace(folder=_last_part(place.folder)), place)
    stale = defaultdict(list)
    for run in stored:
        place = places[run["run_id"]]
        is_labelled_so = all(run[n] in (label, UNSPECIFIED) for n, label in options.labels.items())
        if place.file and place in now_at and run["run_id"] not in seen and is_labelled_so:
            stale[now_at[place]].append(run["run_id"])
    folders_read = {place[:2] for place in read}
    renamed = {
        old[:2]: new.folder
        for old, new in now_at.items()
        if has_added and old[:2] not in folders_read and "/" in old.folder
    }
    folders = {}
    for run in stored:
        run_id, place = run["run_id"], places[run["run_id"]]
        if run["source_folder"]:
            folders[run_id] = renamed.get(place[:2], place.folder)
        elif run_id in seen and _last_part(seen[run_id].folder) == place.folder:
            folders[run_id] = seen[run_id].folder
    by_campaign = defaultdict(set)
    for run_id, folder in folders.items():
        by_campaign[places[run_id].campaign].add(folder)
    names = {campaign: short_names(own) for campaign, own in by_campaign.items()}
    moved = {}
    for run in stored:
        if folder := folders.get(run["run_id"], ""):
            source = f"{names[run['campaign']][folder]}/{_last_part(run['source'])}"
            if source != run["source"] or run["source_folder"] not in (None, folder):
                moved[run["run_id"]] = {"source": source, "source_folder": folder}
    return Settlement(dict(stale), moved)


def short_names(folders: Collection[str]) -> dict[str, str]:
    """Name each folder by as few of its last parts as tell it from the others."""
    names: dict[str, str] = {}
    length = 1
    while len(names) < len(folders):
        sharing = defaultdict(list)
        for folder in folders:
            if folder not in names:
                sharing["/".join(folder.split("/")[-length:])].append(folder)
        names |= {group[0]: name for name, group in sharing.items() if len(group) == 1}
        length += 1
    return names
