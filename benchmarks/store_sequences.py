"""2,000 seeded sequences of commands, kills and damage. None may destroy a readable run."""

import time
from collections import Counter

from benchmarks.measure import report
from rigs.store_sequences import play_sequences

_SEQUENCES = 2000


def main() -> None:
    """A sequence that breaks the rule ends the run, with its seed and its steps."""
    counts: Counter[str] = Counter()
    for done, own in enumerate(play_sequences(range(_SEQUENCES)), 1):
        counts += own
        if done % 50 == 0:
            report("Sequences that kept the rule", done)
    for name, amount in sorted(counts.items()):
        report(f"  {name.replace('_', ' ')}", amount)
    report("CPU time", time.process_time(), "s")
