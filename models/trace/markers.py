"""The kinds of marker: what the collector, the simulator and the live policies write.

A marker is a time, a cpu, a kind and a value. Its cpu is null if it is about the whole machine.
"""

from jouletrace.models.policies.carb import Action
from jouletrace.models.policies.schedule import Move

# The core's new frequency.
FREQUENCY_KHZ = "frequency_khz"
# No value.
KSOFTIRQD_WAKEUP = "ksoftirqd_wakeup"
# How many cores the workload may use from now on. No cpu. Write one at the start, too.
ACTIVE_CORES = "active_cores"

# A core enters NMAP's network-intensive mode. No value.
NMAP_INTENSIVE = "nmap_intensive"
# It returns to the utilisation governor. The value is the polling ratio, if that decided it.
NMAP_FALLBACK = "nmap_fallback"
# CARB's moves. No cpu. The value is the epoch's tail latency in µs.
CARB_KINDS = {Action.UP: "carb_up", Action.DOWN: "carb_down", Action.BURST: "carb_burst"}
# The moves of `govern plan`. No cpu. The value is the epoch's load in requests/s.
SCHEDULE_KINDS = {move: f"plan_{move.name.lower()}" for move in Move}
# Metronome has moved its short sleep noticeably. The value is the new T_S in µs.
METRONOME_SLEEP_US = "metronome_sleep_us"

# The kinds whose value holds until the next of the same kind and cpu.
LEVELS = (FREQUENCY_KHZ, ACTIVE_CORES)
# The kinds that are a policy's decision, with their labels.
DECISIONS = {
    NMAP_INTENSIVE: "NMAP: top speed",
    NMAP_FALLBACK: "NMAP: fall back",
    CARB_KINDS[Action.UP]: "CARB: more cores",
    CARB_KINDS[Action.DOWN]: "CARB: fewer cores",
    CARB_KINDS[Action.BURST]: "CARB: burst",
    METRONOME_SLEEP_US: "Metronome: new sleep",
    SCHEDULE_KINDS[Move.FASTER]: "Plan: faster",
    SCHEDULE_KINDS[Move.SLOWER]: "Plan: slower",
    SCHEDULE_KINDS[Move.OUTSIDE]: "Plan: stock, load outside it",
    SCHEDULE_KINDS[Move.SLA_BROKEN]: "Plan: stock, SLA broken",
}
