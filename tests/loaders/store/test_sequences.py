"""No mix of commands, kills and damage destroys a readable run. The benchmark plays 2,000."""

from collections import Counter

from rigs.store_sequences import play_sequences


def test_a_few_sequences_keep_the_rule(tmp_path):
    # In the last two, the segment of a redo is lost: with its record, and without.
    counts = sum(play_sequences([*range(6), 81, 520], tmp_path), Counter())
    assert all(counts[what] for what in ("killed", "damage", "refused", "repaired", "undo"))
