"""2,000 seeded sequences of commands, kills and damage. None may destroy a readable run."""

import multiprocessing
from collections import Counter

from benchmarks.measure import report
from rigs.store_sequences import play_sequences

_SEQUENCES = 2000
_BATCH = 100


def _play_batch(first_seed: int) -> Counter[str]:
    return sum(play_sequences(range(first_seed, first_seed + _BATCH)), Counter())


def main() -> None:
    """A sequence that breaks the rule ends the run, with its seed and its steps."""
    counts: Counter[str] = Counter()
    with multiprocessing.get_context("spawn").Pool() as pool:
        for done, own in enumerate(pool.imap(_play_batch, range(0, _SEQUENCES, _BATCH)), 1):
            counts += own
            report("Sequences that kept the rule", done * _BATCH)
    for name, amount in sorted(counts.items()):
        report(f"  {name.replace('_', ' ')}", amount)
