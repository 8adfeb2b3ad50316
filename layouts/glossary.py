"""The field's terms, which every page explains where they appear.

layouts/static.py marks the first use of each in a slot, and assets/help.js shows its meaning.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Term:
    name: str
    # How it is written in running text, in the syntax that Python and JavaScript share. An everyday
    # word is anchored, as in ^Load$, so that it is explained only as a label or a heading.
    pattern: str
    meaning: str


# Where two patterns match at one place, the first wins.
TERMS = (
    Term(
        "ITR",
        "ITR|[Ii]nterrupt delays?",
        "The interrupt delay: how long the network card holds packets before it interrupts the "
        "CPU. A longer delay lets the CPU sleep more, but requests wait longer.",
    ),
    Term(
        "Adaptive ITR",
        "[Aa]daptive ITR",
        "The network driver changes the interrupt delay by itself, as traffic changes.",
    ),
    Term(
        "DVFS",
        "DVFS",
        "Dynamic voltage and frequency scaling: the CPU's clock speed. A slower CPU draws less "
        "power, but takes longer over each request.",
    ),
    Term(
        "Governor",
        "[Gg]overnors?",
        "The part of the operating system that changes the CPU's frequency as its load changes.",
    ),
    Term(
        "Polling",
        "[Pp]olling",
        "The CPU keeps asking the network card for packets, and does not wait for an interrupt.",
    ),
    Term(
        "Power cap",
        "[Pp]ower caps?|W cap",
        "The most power that a CPU package may draw. It slows down to stay under the cap.",
    ),
    Term(
        "SLA",
        "SLA",
        "The service-level agreement: the bounds that a setting must meet to win, such as a p99 "
        "latency of at most 500 µs.",
    ),
    Term(
        "p99",
        r"p(?:50|90|95|99)(?:\.9+)?",
        "A percentile of latency: 99% of requests were answered within the p99, and half within "
        "the p50.",
    ),
    Term(
        "Front",
        "(?:Pareto )?fronts?|Front",
        "A system's best trade-offs: the settings that none of its others beats on both cost and "
        "performance.",
    ),
    Term(
        "Baseline",
        "[Bb]aseline|^Compare with$",
        "The system that savings are measured against. By default it is the one that leaves the "
        "knobs to the operating system.",
    ),
    Term(
        "Noise",
        "[Nn]oise",
        "How much a result varies between repeats of one setting. Settings that differ by less "
        "cannot be told apart.",
    ),
    Term(
        "95% interval",
        "95% interval",
        "The range that holds the true change 19 times in 20, given how much the runs scatter. "
        "If it includes zero, the change may be chance.",
    ),
    Term(
        "Suspect",
        "[Ss]uspect",
        "A run that may be wrong, such as one that was cut short. It still counts unless you hide "
        "it, and the Runs page gives the reason.",
    ),
    Term(
        "Headroom",
        "[Hh]eadroom",
        "Spare capacity. With 10% headroom, a setting must also hold the SLA at a load 10% higher.",
    ),
    Term(
        "Stock",
        "[Ss]tock",
        "The server as it comes, with the OS choosing the interrupt delay and the frequency.",
    ),
    Term(
        "Schedule",
        "^Schedule$",
        "A setting for each range of load. The server changes setting as its load moves.",
    ),
    Term(
        "Campaign",
        "[Cc]ampaigns?",
        "A set of runs that belong together, such as one import or one sweep. Two campaigns are "
        "never averaged.",
    ),
    Term("Workload", "^Workload$", "The program that was measured, such as memcached."),
    Term(
        "Load",
        "^Load$",
        "How hard the server was driven: requests a second, or for NetPIPE the size of a message.",
    ),
    Term(
        "System",
        "^System$",
        "What ran the workload: an operating system, a machine, or a policy that turns the knobs.",
    ),
    Term(
        "Knob",
        "[Kk]nobs?",
        "Something that you set, such as the interrupt delay, the CPU's frequency or a number of "
        "threads.",
    ),
    Term(
        "Setting",
        "^(?:Best s|S)etting$",
        "One value of every knob, for one system at one load. Its results are the means of its "
        "runs, which are called its repeats.",
    ),
    Term("Sweep", "[Ss]weeps?", "Runs that try many settings of one system."),
    Term(
        "Open loop",
        "[Oo]pen[ -]loops?",
        "Requests arrive at a set rate, whether or not the server keeps up. Performance is their "
        "latency.",
    ),
    Term(
        "Closed loop",
        "[Cc]losed[ -]loops?",
        "Each request waits for the last reply. Performance is the time that all the work took.",
    ),
    Term(
        "Energy × time",
        "[Ee]nergy × time|EDP",
        "The energy-delay product: a cost that is low only if a run is both frugal and fast.",
    ),
    Term(
        "α",
        "α",
        "How much a slower CPU lengthens the work. At 0, half the frequency takes twice as long. "
        "At −1, the frequency does not matter.",
    ),
    Term(
        "β",
        "β",
        "How steeply power rises with the CPU's frequency. At 0, twice the frequency draws four "
        "times the power. At −1, it draws twice the power.",
    ),
    Term(
        "Quiescent",
        "[Qq]uiescent",
        "The time between requests, when a core has no work and may sleep.",
    ),
    Term(
        "Seed", "[Ss]eeds?", "A number that fixes the random choices, so a search can be repeated."
    ),
    Term(
        "Prior",
        "^Prior",
        "What the tuner expects before any trial: a server that follows the Model page's "
        "equations, or only a smooth curve.",
    ),
    Term(
        "Rank correlation",
        "[Rr]ank correlation",
        "How steadily two things move together: +1 if one always rises with the other, −1 if it "
        "always falls, and 0 if there is no trend.",
    ),
    Term("Trial", "[Tt]rials?", "One setting that the tuner chooses and measures."),
    Term(
        "Package",
        "[Pp]ackages?",
        "One CPU chip, with all of its cores. Its energy counter cannot tell them apart.",
    ),
    Term("RAPL", "RAPL", "Running average power limit: the CPU's own energy counters and caps."),
    Term(
        "C-state",
        "C-states?|[Ss]leep states?",
        "How deeply an idle core sleeps. A deeper state draws less power, but wakes more slowly.",
    ),
    Term(
        "NAPI",
        "NAPI",
        "How Linux receives packets: after an interrupt, it polls the network card until no "
        "packet is left.",
    ),
)


def whole_word(pattern: str) -> str:
    """Keep a pattern from matching inside a name, such as front-end or p99_us."""
    return rf"(?<![\w/-])(?:{pattern})(?![\w=-])"


_ANY_TERM = re.compile(whole_word("|".join(f"({term.pattern})" for term in TERMS)))


def meaning_id(term: Term) -> str:
    """Give the id of the term's entry in the help dialog."""
    return f"meaning-{TERMS.index(term)}"


def term_attributes(term: Term) -> dict[str, Any]:
    """Give the attributes of an element that explains this term when pointed at or focused."""
    return {"data-term": term.name, "tabIndex": 0, "aria-describedby": meaning_id(term)}


def terms_in(text: str) -> Iterator[tuple[Term, re.Match[str]]]:
    for match in _ANY_TERM.finditer(text):
        yield TERMS[(match.lastindex or 1) - 1], match
