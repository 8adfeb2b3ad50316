"""How long work tells its caller how far it has come."""

from collections.abc import Callable

# Called with the amount done so far, and the amount in all.
Progress = Callable[[int, int], None]
# Called with a line for the user.
Say = Callable[[str], None]


def unreported(done: int, total: int) -> None:
    """For callers that show no progress."""
