"""Rebuild the catalog from whatever survives, and say what could not be saved."""

from collections import Counter
from dataclasses import replace

from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.store.commit import Draft, publish
from jouletrace.loaders.store.history import LOST, REPAIR, History, refuse_if_forbidden, survey
from jouletrace.loaders.store.log import entries
from jouletrace.loaders.store.merging import parts_of_table
from jouletrace.loaders.store.records import difference
from jouletrace.loaders.store.replay import Replay
from jouletrace.loaders.store.segments import runs_to_table
from jouletrace.loaders.store.store import FORMAT_FILE, Action, DamagedFileError, Store
from jouletrace.loaders.store.trace_repair import Repaired, TraceRepair
from jouletrace.loaders.store.upkeep import make_up_spares
from jouletrace.loaders.writing import make_folder, put_whole
from jouletrace.models.labels import count


def repair(store: Store, progress: Progress = unreported) -> Repaired:
    """Mend the store. It deletes nothing, and changes nothing in a store that is sound."""
    first = Repaired()
    _restore_format_file(store, first)
    make_folder(store.root / "catalog")
    _restore_manifests(survey(store), first)
    while True:
        history, result = survey(store), Repaired(findings=list(first.findings))
        if _rebuild(history, result, progress):
            make_up_spares(survey(store))
            return result


def _restore_format_file(store: Store, result: Repaired) -> None:
    try:
        if store.exists():
            return
    except DamagedFileError as error:
        refuse_if_forbidden(error)
    if not store.has_remains():
        store.require()
    (store.root / FORMAT_FILE).unlink(missing_ok=True)
    store.write_format_file()
    result.mended(f"{FORMAT_FILE} was written again.")


def _restore_manifests(history: History, result: Repaired) -> None:
    restored = 0
    for error in history.unreadable.values():
        refuse_if_forbidden(error)
    for generation, copy in history.copies.items():
        manifest = history.manifests.get(generation)
        # One that agrees with its copy in neither id nor time is another change's, not damaged.
        if manifest is None or (
            not history.is_recorded(generation)
            and (
                manifest.change_id == copy.change_id
                or manifest.created_unix_s == copy.created_unix_s
            )
        ):
            put_whole(history.store.manifest_path(generation), copy.to_json().encode())
            restored += 1
    if restored:
        result.mended(f"{count(restored, 'manifest')} restored from the copies in changes/.")


def _rebuild(history: History, result: Repaired, progress: Progress) -> bool:
    """Publish a new catalog if one is needed. False if another writer was first."""
    store, head = history.store, history.head
    replay = Replay(history)
    _tell_of_catalog(history, replay, result)
    doubtful = head.set_aside | dict.fromkeys([*history.damaged, *history.stray_segments], "")
    set_aside = {path: run_id for path, run_id in doubtful.items() if path not in replay.tables}
    traces = TraceRepair(store, replay.runs, set_aside, result)
    traces.reattach()
    # While nothing is missing, a trace that no run names is an unfinished import's.
    if history.faults or not history.newest:
        traces.adopt([trace for trace in history.traces if trace not in replay.dropped_traces])
    traces.mend(progress)
    result.runs = len(replay.runs)

    rows = runs_to_table(list(replay.runs.values()))
    listed = [replay.tables[segment] for segment in head.segments if segment in replay.tables]
    delta = difference(listed, rows)
    is_counted_right = sum(map(len, listed)) == sum(head.segments.values()) == len(rows)
    if is_counted_right and set_aside == head.set_aside and not (history.faults or delta):
        return True
    known = {*history.labelled, *history.dropped_at_unix_s, *head.set_aside, *replay.tables}
    known |= history.live_traces | replay.traces | replay.dropped_traces
    used = {run.get("trace_path") for run in replay.runs.values()} | set_aside.keys()
    manifest = replace(
        head,
        generation=history.newest + 1,
        segments={},
        dropped=[p for p in (*history.segments, *history.traces) if p in known and p not in used],
        set_aside=set_aside,
        action=Action(REPAIR),
    )
    if (published := publish(store, Draft(manifest, parts_of_table(rows), rows, delta))) is None:
        return False
    if not result.findings:
        result.mended("The catalog was written again, and accounts for every file.")
    for number in history.overwritten:
        store.record_path(number).unlink()
    # Readers take the first free number for the end of the history, so none may stay free.
    stand_in = replace(published, dropped=[], action=Action(LOST))
    for number in history.unreadable:
        text = replace(stand_in, generation=number).to_json()
        put_whole(store.manifest_path(number), text.encode())
    return True


def _tell_of_catalog(history: History, replay: Replay, result: Repaired) -> None:
    for segment in history.damaged:
        result.mended(
            f"{history.store.path(segment)} is damaged or missing, and is no longer used."
        )
    if regained := len(replay.runs.keys() - replay.listed):
        result.mended(f"{count(regained, 'run')} that the catalog had lost came back.")
    if history.unreadable or history.stray_segments or (history.damaged and replay.is_uncertain):
        result.mended(
            "Part of the history is gone, so every run that could be read was kept. Any that you "
            "had removed or corrected may need that again."
        )
    if replay.doubles:
        result.mended(f"The catalog listed {count(replay.doubles, 'run')} twice, and now once.")
    found, lost = entries(history), replay.lost() if history.damaged else Counter[int]()
    for entry in found:
        if runs := sum(lost[manifest.generation] for manifest, _ in entry.commits):
            result.lost(f"{count(runs, 'run')} of {entry} could not be saved.")
    expected = sum(history.head.segments.values()) - replay.doubles
    if history.damaged and (runs := expected - len(replay.runs) - lost.total()) > 0:
        result.lost(f"{count(runs, 'run')} of the damaged segments could not be saved.")
    if numbers := sorted(history.unreadable):
        span = f"from {numbers[0]} to {numbers[-1]}" if numbers[1:] else f"number {numbers[0]}"
        result.lost(f"The log has lost at least {count(len(numbers), 'change')}, {span}.")
    for number in history.overwritten:
        action = history.copies[number].action or Action("change")
        words = f"{action.verb} {action.detail}".strip()
        result.lost(f"Change {number} ({words}) was overwritten. Only its new runs are kept.")
