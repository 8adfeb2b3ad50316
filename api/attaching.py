"""Join an outside meter's log to the stored runs that it covers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from jouletrace.api.options import option
from jouletrace.api.questions import RunsQuestion
from jouletrace.models.errors import UserError
from jouletrace.models.labels import count, listed
from jouletrace.models.parsing import finite, positive
from jouletrace.models.quality import NOTE_SEPARATOR
from jouletrace.models.runs import Run

if TYPE_CHECKING:
    import pandas as pd

    from jouletrace.loaders.store.store import Store
    from jouletrace.models.outside_meters import Meter, Metered

Say = Callable[[str], None]

_MOST_WARNINGS = 20
# Outside this range, a log's usual reading is more likely in another unit.
_PLAUSIBLE_W = (1, 50_000)


def _zone(text: str) -> str:
    from jouletrace.loaders.formats.power_logs.times import zone_named

    zone_named(text)
    return text


@dataclass(frozen=True, kw_only=True)
class AttachQuestion(RunsQuestion):
    """Which watts of a log belong to which of these runs?"""

    column: tuple[str, ...] = option(
        "The column or sensor with the watts. Several are summed.", default=(), metavar="COLUMN"
    )
    timezone: str | None = option(
        "The zone of times that state none, such as Europe/Berlin or +02:00.", _zone, metavar="ZONE"
    )
    time_format: str | None = option("How times are written, such as '%d/%m/%Y %H:%M:%S'.")
    offset_s: float | None = option("Seconds to add to the meter's clock.", finite)
    max_gap_s: float | None = option(
        "Bridge gaps up to this long. Default: 2.5 of the log's usual steps.", positive
    )
    dry_run: bool = option("Show what the runs would get, and store nothing.", default=False)


def attach(
    store: "Store", path: str, name: str, question: AttachQuestion, warn: Say
) -> "pd.DataFrame":
    """Store NAME_energy_j and NAME_power_w, and give a row for each run within the log."""
    import pandas as pd

    from jouletrace.api.workloads import checked
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.store.corrections import edit_runs
    from jouletrace.loaders.store.store import Action

    energy, power = _columns(name)
    store.require()
    catalog = Catalog(store)
    runs = catalog.runs(checked(catalog, question).filters)
    timed = runs[runs.started_unix_s.notna() & (runs.time_s > 0)].sort_values("started_unix_s")
    if timed.empty:
        raise UserError(
            f"None of the {count(len(runs), 'run')} chosen has a start and a length. Recorded runs "
            "have them, and a table gives them in the columns started_unix_s and time_s."
        )
    meter, columns = _meter(store, path, question, warn)
    found: dict[str, Metered] = {}
    for run in timed.to_dict("records"):
        metered = meter.over(run["started_unix_s"], run["time_s"])
        # Another part of the meter's log may have covered all of a run that this part does not.
        if metered and (metered.energy_j is not None or pd.isna(run.get(energy))):
            found[run["run_id"]] = metered
    if not found:
        ends_s = timed.started_unix_s + timed.time_s
        raise UserError(
            f"{path} goes from {_span(meter.first_unix_s, meter.last_unix_s)}, and covers none of "
            f"the runs, which go from {_span(timed.started_unix_s.min(), ends_s.max())}. "
            "Check --timezone and the meter's clock."
        )

    def values(run: Run) -> Run:
        metered, notes = found[run["run_id"]], (run.get("notes") or "").split(NOTE_SEPARATOR)
        notes = [note for note in notes if note and not note.startswith(f"{name} meter: ")]
        notes += [f"{name} meter: {metered.note}"] if metered.note else []
        power_w = metered.energy_j and metered.energy_j / run["time_s"]
        return {
            energy: metered.energy_j,
            power: power_w,
            "notes": NOTE_SEPARATOR.join(notes) or None,
        }

    within = timed[timed.run_id.isin(found)]
    _warn_of_the_rest(runs, timed, within, energy, warn)
    if not question.dry_run:
        action = Action("attach", f"{listed(columns)} of {path} as {name}")
        edit_runs(store, lambda _: found.keys(), values, action)
    rows = within[["run_id", "campaign", "workload", "system", "load", "started_unix_s", "time_s"]]
    energies_j = pd.Series([found[run_id].energy_j for run_id in rows.run_id], rows.index, float)
    return rows.assign(
        **{energy: energies_j, power: energies_j / rows.time_s},
        readings=[found[run_id].readings for run_id in rows.run_id],
        note=[found[run_id].note or None for run_id in rows.run_id],
    ).reset_index(drop=True)


def _columns(name: str) -> tuple[str, str]:
    from jouletrace.models.outside_meters import columns_of

    try:
        return columns_of(name)
    except ValueError as error:
        raise UserError(f"--as {name!r}: {error}") from error


def _meter(
    store: "Store", path: str, question: AttachQuestion, warn: Say
) -> "tuple[Meter, list[str]]":
    from dataclasses import replace
    from statistics import median

    from jouletrace.loaders.formats.power_logs.reading import read_power_log
    from jouletrace.loaders.formats.power_logs.times import Clock, zone_named
    from jouletrace.loaders.formats.problems import FormatError, Problem, printable
    from jouletrace.loaders.locations import locate
    from jouletrace.models.outside_meters import Meter

    file, problems = printable(path), list[Problem]()
    clock = Clock(
        zone_named(question.timezone) if question.timezone else None, question.time_format
    )
    try:
        log, columns = read_power_log(
            locate(path, store.settings),
            question.column,
            clock,
            store.settings,
            lambda line, cause: problems.append(Problem(file, line, cause)),
        )
    except FormatError as error:
        raise UserError(str(Problem(file, error.line, f"{error}."))) from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror or error}.") from None
    for problem in problems[:_MOST_WARNINGS]:
        warn(str(problem))
    if len(problems) > _MOST_WARNINGS:
        warn(f"{file}: {len(problems) - _MOST_WARNINGS:,} more lines left out")
    if len(columns) > 1 and not question.column:
        warn(f"{file}: the power is the sum of {listed(columns)}; --column chooses otherwise")
    if not _PLAUSIBLE_W[0] <= (usual_w := median(log.watts)) <= _PLAUSIBLE_W[1]:
        raise UserError(
            f"{file}: {listed(columns)} is about {usual_w:.3g} W, which no server draws. Check "
            "--column, and put the unit in its heading, as in 'power (kW)'."
        )
    log = replace(log, t_unix_s=log.t_unix_s + (question.offset_s or 0))
    return Meter(log, question.max_gap_s), columns


def _span(first_unix_s: float, last_unix_s: float) -> str:
    def words(unix_s: float) -> str:
        try:
            return f"{datetime.fromtimestamp(unix_s, UTC):%Y-%m-%d %H:%M:%S}"
        except (ValueError, OverflowError, OSError):
            return f"{unix_s:g} s after 1970"

    return f"{words(first_unix_s)} to {words(last_unix_s)} UTC"


def _warn_of_the_rest(
    runs: "pd.DataFrame", timed: "pd.DataFrame", within: "pd.DataFrame", energy: str, warn: Say
) -> None:
    if untimed := len(runs) - len(timed):
        warn(f"left as they are, for lack of started_unix_s or time_s: {count(untimed, 'run')}")
    if len(outside := timed.drop(within.index)):
        earlier = int(outside[energy].count()) if energy in outside else 0
        kept = f", of which {earlier:,} keep an earlier {energy}" if earlier else ""
        warn(f"left as they are, for being outside the log: {count(len(outside), 'run')}{kept}")
    ends_s = (within.started_unix_s + within.time_s).cummax().shift()
    if shared := int((within.started_unix_s + 0.05 * within.time_s < ends_s).sum()):
        warn(
            f"{count(shared, 'run')} began before another had ended, and got the same watts; "
            "choose this meter's runs with filters"
        )
