"""Logs of timestamped watts from meters outside the processor, for `attach`."""
