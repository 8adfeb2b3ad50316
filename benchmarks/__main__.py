"""python -m benchmarks [NAME…]: run `main()` of the named modules; by default all but two."""

import importlib
import pkgutil
import subprocess
import sys

import benchmarks
from benchmarks.measure import describe_machine, missed_targets

_ONLY_WHEN_NAMED = ("large", "store_sequences")


def _available() -> list[str]:
    names = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__"]
    return [n for n in names if hasattr(importlib.import_module(f"benchmarks.{n}"), "main")]


def _run_here(name: str) -> int:
    print(f"\n== {name} · {describe_machine()}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
    return 1 if missed_targets else 0


def run(names: list[str]) -> int:
    """The exit status: 1 if a benchmark failed or missed a target."""
    is_known = {module.name for module in pkgutil.iter_modules(benchmarks.__path__)}.issuperset
    if not is_known(names):
        print(f"{__doc__}\nThe benchmarks are {', '.join(_available())}.", file=sys.stderr)
        return 2
    if len(names) == 1:
        return _run_here(names[0])
    names = names or [name for name in _available() if name not in _ONLY_WHEN_NAMED]
    # A process each, so that none inherits another's caches or memory.
    failed = [n for n in names if subprocess.call([sys.executable, "-m", "benchmarks", n])]
    print(f"\nFailed or missed a target: {', '.join(failed)}" if failed else "\nAll targets met.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
