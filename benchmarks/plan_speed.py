"""How fast `plan` answers on the study, and on ten times the study."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.compare_speed import COPIES, larger_store, medians_ms, study_store
from benchmarks.measure import report
from benchmarks.study import study_folder
from jouletrace.models.plan.curves import shaped

# Each plan's peak load and keywords.
_PLANS: dict[str, tuple[int, dict[str, Any]]] = {
    "EbbRT memcached": (1_500_000, {"workload": "memcached", "system": "ebbrt_tuned"}),
    "Linux memcached": (600_000, {"workload": "memcached"}),
    "Linux memcached, measured only": (600_000, {"workload": "memcached", "measured_only": True}),
}


def main() -> None:
    if not (study_folder() / "paper").is_dir():
        report("Speed on the study: set JOULETRACE_STUDY_DATA", None)
        return
    study = study_store()
    larger = larger_store(study)
    with tempfile.TemporaryDirectory() as folder:
        for what, (peak, keywords) in _PLANS.items():
            curve, path = shaped("daily", peak), Path(folder, "day.csv")
            pd.DataFrame({"load": curve.loads, "hours": curve.hours}).to_csv(path, index=False)
            wall_ms, cpu_ms = medians_ms(partial(study.plan, load_curve=path, **keywords))
            report(f"plan of {what}", wall_ms, "ms", at_most=1000)
            report("  in CPU time", cpu_ms, "ms", at_most=1000)
            growth = medians_ms(partial(larger.plan, load_curve=path, **keywords))[1] / cpu_ms
            report(f"  at {COPIES} times the size, in CPU time", growth, "×", at_most=COPIES)
    peer_ms = medians_ms(partial(study.pareto, workload="memcached"))[1]
    report("Peer: pareto on memcached, CPU time", peer_ms, "ms")
