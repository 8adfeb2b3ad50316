"""The `importing` benchmark at ten times its size, where memory must stay bounded."""

from benchmarks.importing import report_import


def main() -> None:
    report_import("50m", repeats=1)
