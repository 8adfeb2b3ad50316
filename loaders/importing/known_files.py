"""After an import, find the stored rows that their files have lost, and tell folders apart."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


# A place, and the ids of runs that an import has read there.
Sighting = tuple[Place, pa.Array]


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
    # Their ids, by where this import has read them, or under None if it has not.
    run_ids: dict[Place | None, pa.Array]


def _last_part(folder: str) -> str:
    return folder.rpartition("/")[2]


def _stored_groups(
    catalog: Catalog, campaigns: Collection[str], seen: Sequence[Sighting]
) -> list[_Group]:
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
    # `index_in` finds a run's first sighting, and its last is wanted.
    seen = seen[::-1]
    places = [*dict.fromkeys(place for place, _ in seen), None]
    number_of = {place: number for number, place in enumerate(places)}
    numbers = np.repeat([number_of[place] for place, _ in seen], [len(ids) for _, ids in seen])
    seen_ids = pa.chunked_array([ids for _, ids in seen], pa.string())
    found = pc.index_in(pc.list_flatten(rows["run_ids"]), seen_ids).fill_null(-1).to_numpy()
    numbers, groups = np.append(numbers, number_of[None]).astype(np.int32)[found], []
    for row, ids in zip(rows.drop_columns("run_ids").to_pylist(), rows["run_ids"], strict=True):
        own, numbers = np.split(numbers, [len(ids)])
        place = Place(row["campaign"], row["source_folder"] or row["name"], row["file"])
        labels = {name: row[name] for name in ("campaign", "workload", "system")}
        run_ids = {places[number]: ids.values.filter(own == number) for number in np.unique(own)}
        groups.append(_Group(place, row["name"], labels, run_ids))
    return groups


def settle(
    catalog: Catalog,
    read: Collection[Place],
    seen: Sequence[Sighting],
    has_added: bool,
    options: ImportOptions,
) -> Settlement:
    """Compare the store with the places that this import `read`, and the runs `seen` there."""
    groups = _stored_groups(catalog, {place.campaign for place in read}, seen)
    # A file elsewhere that has this name and shares a row is an earlier copy of this file.
    now_at = {place: place for place in read}
    for group in groups:
        for place in sorted(filter(None, group.run_ids), key=str):
            if place.file == group.place.file:
                now_at.setdefault(group.place, place)
    for place in sorted(read):
        now_at.setdefault(place._replace(folder=_last_part(place.folder)), place)
    settlement = Settlement()
    for place, _, labels, run_ids in groups:
        # One file may be written over for each system, and imported with another --system.
        is_meant = all(labels[n] in (label, UNSPECIFIED) for n, label in options.labels.items())
        if place in now_at and is_meant and None in run_ids:
            settlement.stale.setdefault(now_at[place], []).extend(run_ids[None].to_pylist())
    folders_read = {place[:2] for place in read}
    # New runs in a folder that has moved are no strangers to its old ones.
    renamed = {
        old[:2]: new.folder
        for old, new in now_at.items()
        if has_added and old[:2] not in folders_read
    }
    settlement.moved = _misnamed(groups, renamed)
    return settlement


def _misnamed(
    groups: list[_Group], renamed: Mapping[tuple[str, str], str]
) -> dict[str, tuple[str, str]]:
    located: list[tuple[_Group, str, pa.Array]] = []
    for group in groups:
        if group.place.folder != group.name:
            folder = renamed.get(group.place[:2], group.place.folder)
            located += [(group, folder, run_ids) for run_ids in group.run_ids.values()]
            continue
        # The first release's runs are in the folder in which this import has found them.
        located += [
            (group, place.folder, run_ids)
            for place, run_ids in group.run_ids.items()
            if place and _last_part(place.folder) == group.name
        ]
    folders = defaultdict(set)
    for group, folder, _ in located:
        folders[group.place.campaign].add(folder)
    names = {campaign: short_names(own) for campaign, own in folders.items()}
    return {
        run_id: (folder, name)
        for group, folder, run_ids in located
        if (name := names[group.place.campaign][folder]) != group.name
        or group.place.folder not in (folder, group.name)
        for run_id in run_ids.to_pylist()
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
