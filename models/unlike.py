"""Find "repeats" that are not alike: runs of one setting that differ in something that was set."""

import re
import shlex
from dataclasses import dataclass

import pandas as pd

from jouletrace.models.knobs import is_knob
from jouletrace.models.labels import listed, plain
from jouletrace.models.metrics import CATALOGUE, latency_percentiles
from jouletrace.models.runs import KEY_FIELDS, RUN_FIELDS
from jouletrace.models.units import split_unit, words_of

# A column that no file holds: the folder in each imported run's `source`.
FOLDER = "folder"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMMENTS = _words(
    "comment comments note notes remark remarks description desc reason message memo todo "
    "annotation observation observations"
)
# A name with one of these words tells one run from another, or says how it went.
_ABOUT_THE_RUN = _COMMENTS | _words(
    "date datetime timestamp ts stamp day start started end ended finished when unix epoch tsc "
    "rdtsc uuid pid seed run repeat rep iteration iter trial attempt round index idx row seq "
    "order sample file filename path log output url operator author user owner who by excluded "
    "status result outcome verdict ok valid passed warning warnings exit"
)
_MEASURED = _words(
    "avg average mean median std stdev stddev sd var variance total sum peak count cnt pct percent "
    "util utilization utilisation usage temp temperature rpm fan humidity error errors err errs "
    "drops dropped lost timeouts retries retransmits failures failed misses miss hits faults "
    "throttled measured achieved actual observed busy bzy residency latency lat jitter throughput "
    "energy power watts joules time elapsed duration events"
)
# These make a name a setting whatever else is in it, as in power_limit or run_mode.
_SURELY_SET = _words(
    "limit cap mode policy governor version kernel firmware bios microcode profile config "
    "configuration variant enable enabled disable disabled host hostname machine sheet folder"
)
_SET = _words(
    "thread threads worker workers core cores cpus vcpus socket sockets queue queues connection "
    "connections conns client clients mapper mappers replicas shards instances processes "
    "parallelism concurrency batch size depth level window length ring buffer mtu smt ht turbo "
    "boost cstate cstates pstate epp epb uncore hugepages numa affinity pinned pinning gro lro "
    "tso rss scheduler qdisc driver nic os compiler algorithm backend protocol server node budget "
    "interval threshold target qps commit branch build"
)
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d:\d\d|\d{8}[T_-]\d{4}"
    r"|(?i:\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d\d)"
)
_ABOUT_REPEATS = ("repeat", "source", "origin", "has_trace")
_VALUES_NAMED = 4
# Of the settings that have repeats, this share holds every value of a column that was swept.
_CROSSED_SHARE = 0.8


@dataclass(frozen=True)
class Unlike:
    """A column in which the repeats of some settings differ."""

    column: str
    values: tuple[str, ...]

    @property
    def words(self) -> str:
        shown = list(self.values[:_VALUES_NAMED])
        if more := len(self.values) - len(shown):
            shown.append(f"{more} more")
        how = "come from different folders" if self.column == FOLDER else f"differ in {self.column}"
        return f"runs averaged as repeats {how} ({listed(shown)})"

    @property
    def caution(self) -> str:
        return f"{self.words}; --knob {shlex.quote(self.column)} splits them"


def is_comment(column: str) -> bool:
    return not _COMMENTS.isdisjoint(words_of(column)[-1:])


def is_own(column: str) -> bool:
    """A table's `cores` counts too: how many were used is as much a setting as any."""
    is_ours = column in CATALOGUE or column in RUN_FIELDS or column == "setting"
    return column == "cores" or not (is_ours or is_knob(column))


def is_telling(column: str) -> bool:
    """Tell whether `find_unlike` needs a column."""
    return column in (*KEY_FIELDS, *_ABOUT_REPEATS) or is_knob(column) or is_own(column)


def folders_of(runs: pd.DataFrame) -> pd.Series:
    """Give the folder that each run was imported from, or null."""
    sources = runs.source.where(runs.origin == "imported").astype("str")
    folders = sources.str.replace(r"(?s)/?[^/]*$", "", regex=True)
    return folders.where(folders != "")


def find_unlike(runs: pd.DataFrame) -> list[Unlike]:
    """List the columns that look like settings, yet vary among runs with one `setting` number."""
    own = list(filter(is_own, runs.columns.tolist()))
    needed = list(dict.fromkeys([*own, "setting", *_ABOUT_REPEATS]))
    repeated = runs[needed][runs.setting.duplicated(keep=False)]
    if not len(repeated):
        return []
    # A column that `--knob` has made part of the setting no longer varies within one.
    columns = {name: repeated[name] for name in own}
    if "cores" in columns:
        columns["cores"] = columns["cores"].mask(repeated.has_trace.astype(bool))
    if FOLDER not in columns:
        columns[FOLDER] = folders_of(repeated)
    found = []
    for name, values in columns.items():
        if values.nunique() < 2:
            continue
        counts = values.groupby(repeated.setting).nunique()
        if (counts > 1).any() and _looks_set(name, values, counts, repeated):
            mixed = values[repeated.setting.isin(counts.index[counts > 1])].dropna().unique()
            found.append(Unlike(name, tuple(map(plain, sorted(mixed)))))
    return found


def _looks_set(name: str, values: pd.Series, counts: pd.Series, runs: pd.DataFrame) -> bool:
    """Judge a column by its name, and where that says nothing, by how its values are spread.

    `counts` holds the number of its distinct values in each setting.
    """
    words = set(words_of(name))
    # As in nthreads, numqueues and sleepdisable.
    words |= {re.sub(r"^(num|n)|^.+(?=disable|enable|size|length)", "", word) for word in words}
    distinct = values.dropna().unique()
    is_text = values.dtype.kind not in "fiub"
    is_whole = is_text or bool((distinct == distinct.round()).all())
    if is_comment(name) or latency_percentiles([name]):
        return False
    if words & _SURELY_SET and words.isdisjoint(_MEASURED - {"power", "latency", "energy"}):
        return True
    if words & _ABOUT_THE_RUN or words & _MEASURED or (name == "id" and not is_text):
        return False
    recurs = 2 * len(distinct) <= values.count()
    if is_text:
        if any(_DATE.search(text) or text.count(" ") > 4 for text in distinct[:20]):
            return False
        # Text that is new in every run is a name for the run.
        return bool(words & _SET) or ("id" not in words and (recurs or len(distinct) <= 3))
    if words & _SET and is_whole and (recurs or len(distinct) <= 8):
        return True
    unit = split_unit(name)[1]
    if (unit and unit.base in ("J", "W", "requests/s")) or not recurs:
        return False
    counts = counts[counts > 0]
    is_crossed = (counts == len(distinct)).mean() >= _CROSSED_SHARE
    sizes = values.groupby([runs.setting, values]).size()
    is_balanced = (sizes == sizes.mode().iloc[0]).mean() >= _CROSSED_SHARE
    # A column that counts 0, 1, 2 in each setting, or follows `repeat`, only numbers the repeats.
    is_count = (sizes == 1).all() and sorted(distinct) in (
        list(range(len(distinct))),
        list(range(1, len(distinct) + 1)),
    )
    per_repeat = values.groupby(runs.repeat).nunique()
    numbers_repeats = (per_repeat <= 1).all() if len(per_repeat) else is_count
    return bool(is_crossed and is_balanced and len(counts) > 1 and not numbers_repeats)
