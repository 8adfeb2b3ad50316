"""After an import, find the stored rows that their files have lost, and tell folders apart."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from jouletrace.loaders.formats.options import ImportOptions
from jouletrace.loaders.importing.rereading import TABLE_NAME_SQL, table_name
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.models.runs import UNSPECIFIED, Run


class Place(NamedTuple):
    """Where a run was read."""

    campaign: str
    # In full. The first release kept only the last part, which stands here for its runs.
    folder: str
    # The name of its table, or of the first of its logs and reports.
    file: str


def place_of(run: Run) -> Place:
    """Give the place of a run that this import has read."""
    return Place(
        run["campaign"], run["source_folder"], table_name(run) or _last_part(run["source"])
    )


@dataclass
class Settlement:
    # For each file read, the stored runs from a file of its name that it does not hold now.
    stale: dict[Place, list[str]] = field(default_factory=dict)
    # For each run whose folder needs another name: the folder in full, and that name.
    moved: dict[str, tuple[str, str]] = field(default_factory=dict)

    def restated(self, run: Run) -> Run:
        folder, name = self.moved[run["run_id"]]
        return run | {"source_folder": folder, "source": f"{name}/{_last_part(run['source'])}"}


class _Group(NamedTuple):
    """Stored runs that came from one place."""

    place: Place
    # The folder as their `source` names it.
    name: str
    labels: dict[str, str]
    run_ids: list[str]


def _last_part(folder: str) -> str:
    return folder.rpartition("/")[2]


def _stored_groups(catalog: Catalog, campaigns: Collection[str]) -> list[_Group]:
    rows = catalog.query(
        f"""SELECT campaign, workload, system, source_folder,
                   regexp_replace(source, '/[^/]*$', '') AS name,
                   if(log_identity IS NULL AND NOT has_trace, {TABLE_NAME_SQL},
                      regexp_extract(source, '[^/]*$')) AS file,
                   flatten(list(run_ids)) AS run_ids
            FROM (SELECT campaign, workload, system, source_folder, log_identity, has_trace,
                         any_value(source) AS source, list(run_id) AS run_ids,
                         -- A table's rows go together first, to spare the patterns above.
                         if(log_identity IS NULL AND NOT has_trace,
                            rtrim(runs.source, '0123456789'), runs.source)
                  FROM runs
                  WHERE campaign IN (SELECT unnest(?::VARCHAR[])) AND contains(runs.source, '/')
                  AND (origin = 'imported' OR source_folder IS NOT NULL) GROUP BY ALL)
            GROUP BY ALL ORDER BY campaign, workload, system, source_folder, name, file""",
        [list(campaigns)],
    )
    return [
        _Group(
            Place(row["campaign"], row["source_folder"] or row["name"], row["file"]),
            row["name"],
            {name: row[name] for name in ("campaign", "workload", "system")},
            run_ids.values.to_numpy(False).tolist(),
        )
        for row, run_ids in zip(
            rows.drop_columns("run_ids").to_pylist(), rows["run_ids"], strict=True
        )
    ]


def settle(
    catalog: Catalog,
    read: Collection[Place],
    seen: Mapping[str, Place],
    has_added: bool,
    options: ImportOptions,
) -> Settlement:
    """Compare the store with the places that this import `read`, and the runs `seen` there."""
    groups = _stored_groups(catalog, {place.campaign for place in read})
    # A file elsewhere that has this name and shares a row is an earlier copy of this file.
    now_at = {place: place for place in read}
    for group in groups:
        for place in sorted(set(map(seen.get, group.run_ids)) - {None}, key=str):
            if place and place.file == group.place.file:
                now_at.setdefault(group.place, place)
    for place in sorted(read):
        now_at.setdefault(place._replace(folder=_last_part(place.folder)), place)
    settlement = Settlement()
    for place, _, labels, run_ids in groups:
        # One file may be written over for each system, and imported with another --system.
        is_meant = all(labels[n] in (label, UNSPECIFIED) for n, label in options.labels.items())
        lost = [run_id for run_id in run_ids if run_id not in seen]
        if place in now_at and is_meant and lost:
            settlement.stale.setdefault(now_at[place], []).extend(lost)
    folders_read = {place[:2] for place in read}
    # New runs in a folder that has moved are no strangers to its old ones.
    renamed = {
        old[:2]: new.folder
        for old, new in now_at.items()
        if has_added and old[:2] not in folders_read
    }
    settlement.moved = _misnamed(groups, seen, renamed)
    return settlement


def _misnamed(
    groups: list[_Group], seen: Mapping[str, Place], renamed: Mapping[tuple[str, str], str]
) -> dict[str, tuple[str, str]]:
    located: list[tuple[_Group, str, list[str]]] = []
    for group in groups:
        if group.place.folder != group.name:
            folder = renamed.get(group.place[:2], group.place.folder)
            located.append((group, folder, group.run_ids))
            continue
        # The first release's runs are in the folder in which this import has found them.
        by_folder = defaultdict(list)
        for run_id in group.run_ids:
            if run_id in seen and _last_part(seen[run_id].folder) == group.name:
                by_folder[seen[run_id].folder].append(run_id)
        located += [(group, folder, run_ids) for folder, run_ids in by_folder.items()]
    folders = defaultdict(set)
    for group, folder, _ in located:
        folders[group.place.campaign].add(folder)
    names = {campaign: short_names(own) for campaign, own in folders.items()}
    return {
        run_id: (folder, name)
        for group, folder, run_ids in located
        if (name := names[group.place.campaign][folder]) != group.name
        or group.place.folder not in (folder, group.name)
        for run_id in run_ids
    }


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
