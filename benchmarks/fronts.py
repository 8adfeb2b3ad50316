"""Fronts' whole view from a catalog of 100,000 runs, against pandas' means alone."""

import statistics
from functools import partial
from itertools import product

import pandas as pd
from flask.testing import FlaskClient

from benchmarks import catalogs
from benchmarks.measure import report, timed
from jouletrace.loaders.store.store import Store
from jouletrace.models.runs import KEY_FIELDS
from rigs.views import app_client

RUNS = 100_000
_ROUNDS = 3
# Workers keep the runs of their last two workloads. Going round more than that defeats it.
_WORKLOADS = list(product(map("simulated-{}".format, range(3)), ("memcached", "memcached-silo")))


def whole_view(client: FlaskClient, search: str) -> None:
    """Make both of a browser's requests: for the cards and plots, then for the tables."""
    request = {"path": "", "search": f"?{search}"}
    first = ["headline", "notices", "caption", "key", "drawer", "loads"]
    for stage, source, slots, graphs, sink, expected in (
        ("first", "request", first, ["fronts"], "shown", b"12,960 runs in 2,592 settings"),
        ("late", "details", ["best"], [], "slow_details", b"best setting at every load"),
    ):
        parts = [("slot", slots, "children"), ("graph", graphs, "figure")]
        parts.append(("frame", graphs, "style"))
        outputs = [
            [{"id": {kind: name, "stage": stage}, "property": of} for name in names]
            for kind, names, of in parts
        ]
        every = [f'{{"{kind}":["ALL"],"stage":"{stage}"}}.{of}' for kind, _, of in parts]
        body = {
            "output": f"..{'...'.join([*every, f'{sink}.data'])}..",
            "outputs": [*outputs, {"id": sink, "property": "data"}],
            "inputs": [{"id": source, "property": "data", "value": request}],
            "changedPropIds": [f"{source}.data"],
        }
        assert expected in client.post("/_dash-update-component", json=body).data


def _with_pandas(store: Store, campaign: str, workload: str) -> pd.DataFrame:
    """The peer stops at the means: it finds no front, spread or baseline."""
    runs = pd.concat(pd.read_parquet(store.path(name)) for name in store.latest().segments)
    runs = runs[(runs.campaign == campaign) & (runs.workload == workload)]
    return runs.groupby(list(KEY_FIELDS), dropna=False).mean(numeric_only=True)


def main() -> None:
    store = catalogs.sweep_store(RUNS)
    client, ours, peers = app_client(store=str(store.root)), [], []
    # Every link is new, so no view is cached. The two take turns, and so share any disturbance.
    for sla_us, (campaign, workload) in enumerate(_WORKLOADS * (1 + _ROUNDS), 500):
        search = f"campaign={campaign}&workload={workload}&sla_us={sla_us}"
        ours.append(timed(partial(whole_view, client, search)))
        peers.append(timed(partial(_with_pandas, store, campaign, workload)))
    for clock, name in (("wall_ms", "wall time"), ("cpu_ms", "CPU time")):
        view_ms, peer_ms = (
            statistics.median(getattr(each, clock) for each in times[len(_WORKLOADS) :])
            for times in (ours, peers)
        )
        report(f"Fronts' whole view, 12,960 of {RUNS:,} runs, {name}", view_ms, "ms")
        report("  Peer: pandas read_parquet, filter and means", peer_ms, "ms")
        report("  against the peer", view_ms / peer_ms, "×", at_most=1.5)
