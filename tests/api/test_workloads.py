"""A workload in memory says of its runs what the catalog says of them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from jouletrace.api.workloads import load_workload
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.filters import Filters

# Between them, they meet every rule that tells an open loop from a closed one.
WORKLOADS = {
    "netpipe": ("closed", {"load": 64, "p99_us": 9, "time_s": 10}),
    "offered": ("open", {"load": 1000, "p99_us": 9, "time_s": [10, 10, 5, None]}),
    "kept-up": ("open", {"load": 1000, "achieved_rps": [1000, 1000, 500], "time_s": [10, 5]}),
    "paced": ("closed", {"p50_us": 9, "time_s": 10, "requests": [100, 200]}),
    "uneven": ("closed", {"p50_us": 9, "time_s": [10, 20]}),
    "latency": ("open", {"p99.9_us": 9, "time_s": 10}),
    "timeless": ("open", {}),
    "loaded": ("open", {"load": 64, "time_s": 10}),
    "counted": ("closed", {"load": 64, "time_s": 10, "requests": 100}),
}
COMMON = {
    "itr_us": [10, 20, "adaptive"],
    "host": ["a", "b"],
    "instructions": [1000, 950, 949, 500, 0, None],
    "energy_j": [500] * 7 + [-1],
    "notes": [None, "noisy"],
}


@pytest.mark.filterwarnings("ignore:.*differ in host")
def test_the_same_runs_are_cut_short_in_memory_as_in_sql(store_of, tmp_path):
    random = np.random.default_rng(0)
    store_of(
        pd.concat(
            pd.DataFrame(
                {"workload": name, "repeat": range(40)}
                | {n: random.choice(np.array(v, object, ndmin=1), 40) for n, v in drawn.items()}
            )
            for name, (_, own) in WORKLOADS.items()
            for drawn in [own | COMMON]
        )
    )
    catalog, marks = Catalog(Store(tmp_path / "store")), ["run_id", "status", "notes"]
    for (name, (loop, _)), knobs in product(WORKLOADS.items(), [(), ("host",)]):
        workload = load_workload(catalog, "lab", name, knobs)
        assert (workload.loop, workload.runs.cut_short.any()) == (loop, loop == "open"), name
        in_sql = catalog.runs(Filters(workload=[name]), knobs=knobs)
        in_memory = pd.concat([workload.runs, workload.failed]).sort_index()
        pd.testing.assert_frame_equal(in_memory[marks], in_sql[marks])
