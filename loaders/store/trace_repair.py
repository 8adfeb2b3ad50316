"""The part of a repair that deals with traces, and the account that a repair gives of itself."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from jouletrace.loaders.progress import Progress
from jouletrace.loaders.store.corrections import as_imported
from jouletrace.loaders.store.history import refuse_if_forbidden
from jouletrace.loaders.store.replay import stand_in_id
from jouletrace.loaders.store.segments import SCHEMA, without_trace
from jouletrace.loaders.store.store import DamagedFileError, Store
from jouletrace.loaders.store.verifying import trace_totals
from jouletrace.loaders.traces.checksums import CHECKSUMS_FILE
from jouletrace.loaders.traces.rebuilding import damage_in, rebuild_trace
from jouletrace.models.labels import count
from jouletrace.models.quality import add_note, drop_notes
from jouletrace.models.runs import UNSPECIFIED, Run

RECOVERED_CAMPAIGN = "recovered"
_NO_LABELS = "only its trace survived, so its setting, results and origin are not known"
_TRACE_DAMAGED = "its trace was damaged"


@dataclass(frozen=True)
class Finding:
    # "mended" or "lost".
    outcome: str
    detail: str
    run_id: str | None = None


@dataclass
class Repaired:
    runs: int = 0
    findings: list[Finding] = field(default_factory=list)

    @property
    def summary(self) -> str:
        held = f"The store holds {count(self.runs, 'run')}."
        if any(each.outcome == "lost" for each in self.findings):
            advice = "A backup or the original files may bring back more."
            return f"Repaired, but for the losses listed. {held} {advice}"
        return (
            f"Repaired, with nothing lost. {held}"
            if self.findings
            else f"Nothing to repair. {held}"
        )

    def mended(self, detail: str, run_id: str | None = None) -> None:
        self.findings.append(Finding("mended", detail, run_id))

    def lost(self, detail: str, run_id: str | None = None) -> None:
        self.findings.append(Finding("lost", detail, run_id))


@dataclass
class TraceRepair:
    """Its steps change `runs` and `set_aside` in place."""

    store: Store
    runs: dict[str, Run]
    set_aside: dict[str, str]
    result: Repaired

    def reattach(self) -> None:
        """Give runs back the traces that were set aside and have been restored since."""
        for trace, run_id in list(self.set_aside.items()):
            run = self.runs.get(run_id, {})
            if run_id and not damage_in(self.store.path(trace)):
                del self.set_aside[trace]
                if _TRACE_DAMAGED in (run.get("notes") or ""):
                    drop_notes(run, _TRACE_DAMAGED)
                    run |= {"has_trace": True, "trace_path": trace}
                    self.result.mended("Its trace is sound again.", run_id)

    def adopt(self, traces: Sequence[str]) -> None:
        """Make a run of each of these traces that has none."""
        owned = {run["trace_path"] for run in self.runs.values() if run.get("trace_path")}
        bare = [trace for trace in traces if trace not in owned and trace not in self.set_aside]
        known, adopted = set(map(self._checksums, owned if bare else ())) - {None}, 0
        for trace in bare:
            # An import that was cut off and run again leaves a second copy of a trace.
            if (checksums := self._checksums(trace)) in known:
                continue
            if run := self._run_of(trace, is_finished=checksums is not None):
                run |= dict.fromkeys(("workload", "system"), UNSPECIFIED)
                run |= {"run_id": stand_in_id(run["trace_path"]), "campaign": RECOVERED_CAMPAIGN}
                add_note(run, _NO_LABELS, "suspect")
                self.runs[run["run_id"]] = run
                known |= {checksums} - {None}
                adopted += 1
        if adopted:
            self.result.lost(
                f"The labels and results of {count(adopted, 'trace')} could not be saved. Each is "
                f"now a run of the campaign '{RECOVERED_CAMPAIGN}', for `store set` to label."
            )

    def _checksums(self, trace: str) -> bytes | None:
        with suppress(OSError, DamagedFileError):
            return (self.store.path(trace) / CHECKSUMS_FILE).read_bytes()
        return None

    def _run_of(self, trace: str, is_finished: bool) -> Run | None:
        folder = self.store.path(trace)
        if not (damage := damage_in(folder)):
            sums = {
                name: value for name, value in trace_totals(folder).items() if name in SCHEMA.names
            }
            return sums | {"has_trace": True, "trace_path": trace}
        refuse_if_forbidden(damage)
        rebuilt = rebuild_trace(self.store, folder, None)
        if rebuilt or is_finished:
            self.set_aside[trace] = ""
        if is_finished and not rebuilt:
            self.result.lost(f"A trace with no run could not be saved. {damage}")
        return rebuilt.fields if rebuilt else None

    def mend(self, progress: Progress) -> None:
        """Build each damaged trace again from its rows, or else keep the run without it."""
        traced = [run for run in self.runs.values() if run.get("trace_path")]
        for done, run in enumerate(traced, 1):
            try:
                damage = damage_in(self.store.path(run["trace_path"]))
            except DamagedFileError as error:
                self._detach(run, error)
            else:
                if damage:
                    self._rebuild(run, damage)
            progress(done, len(traced))

    def _rebuild(self, run: Run, damage: DamagedFileError) -> None:
        refuse_if_forbidden(damage)
        trace, run_id = run["trace_path"], run["run_id"]
        rebuilt = rebuild_trace(self.store, self.store.path(trace), as_imported(run).get("time_s"))
        if not rebuilt or rebuilt.lost_files:
            self.set_aside[trace] = run_id
            add_note(run, _TRACE_DAMAGED)
        if not rebuilt:
            self._detach(run, damage)
            return
        run["trace_path"] = rebuilt.fields["trace_path"]
        if lost := " and ".join(rebuilt.lost_files):
            self.result.lost(f"Its trace is kept, but for {lost}. {damage}", run_id)
        else:
            self.result.mended(f"Its trace was built again from its rows. {damage}", run_id)

    def _detach(self, run: Run, damage: DamagedFileError) -> None:
        run |= without_trace(run)
        self.result.lost(f"Its summary is kept, but not its trace. {damage}", run["run_id"])
