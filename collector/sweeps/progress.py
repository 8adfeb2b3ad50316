"""Trials in words. A line each, not a live bar: redrawing would wake the cores being measured."""

from jouletrace.models.labels import quantity
from jouletrace.models.runs import Run


def time_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def result_words(run: Run) -> str:
    if run.get("status") == "failed":
        return f"failed: {run['notes']}"
    parts = [f"p99 {quantity(run['p99_us'], 'µs')}"] if run.get("p99_us") else []
    if run.get("energy_j"):
        parts.append(quantity(run["energy_j"], "J"))
    elif run.get("cpu_busy_s"):
        parts.append(f"CPU busy {quantity(run['cpu_busy_s'], 's')}")
    if run.get("time_s"):
        parts.append(f"over {quantity(run['time_s'], 's')}")
    return ", ".join(parts) + (
        f" (suspect: {run['notes']})" if run.get("status") == "suspect" else ""
    )
