"""A UDP echo server in C that blocks, polls, or follows Metronome; and its load generator."""
