"""Views that redo the figures of "Slowing Down for Performance and Energy" from a store."""

from dataclasses import dataclass, field

import pandas as pd

from jouletrace.models.labels import plain

Parameters = dict[str, list[str]]


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    workload: str
    # "" for the Pareto page.
    path: str
    # Parameters, with spaces between the values of one.
    view: dict[str, str] = field(default_factory=dict)
    loads: tuple[float, ...] = ()
    # How the view differs from the paper's figure.
    caveat: str = ""
    # Whether a campaign with none of these loads still gives this kind of figure.
    takes_other_loads: bool = True


# What the figures draw, and some campaigns did not record.
COUNTERS = ("instructions", "interrupts")
_LOW_RATES = (200e3, 400e3, 600e3)
_RUNS = {"per": "run"}
# The paper's detailed figures compare the two tuned systems, over all power caps.
_DETAIL = {"plot": "knob", "system": "linux_tuned ebbrt_tuned", "power_cap_w": "55 75 95 135"}
_DETAIL |= {"focus": "all"}
_CLOSED = _DETAIL | {
    "x": "itr_us",
    "metric": "instructions energy_j time_s interrupts",
    "sla_us": "off",
}
_OPEN = _DETAIL | {"lines": "passing"}
_CUBE = {"x": "itr_us", "y": "energy_j", "z": "dvfs_ghz", "colour": "p99_us", "size": "none"}
_NO_SILO = "The published data has no polling runs and no 300K load."

PRESETS = (
    Preset("Figure 2", "memcached on three axes", "memcached", "explore", _CUBE, (200e3,)),
    Preset("Figure 3", "NetPIPE: time against energy", "netpipe", "", _RUNS),
    Preset("Figure 3", "Node.js: time against energy", "nodejs", "", _RUNS | {"sla_us": "off"}),
    Preset("Figure 4", "NetPIPE: counters against ITR", "netpipe", "explore", _CLOSED),
    Preset("Figure 4", "Node.js: counters against ITR", "nodejs", "explore", _CLOSED),
    Preset("Figure 5", "memcached: p99 against energy", "memcached", "", _RUNS, _LOW_RATES),
    Preset(
        "Figure 6a",
        "memcached: energy against DVFS",
        "memcached",
        "explore",
        _OPEN | {"x": "dvfs_ghz", "metric": "energy_j"},
        _LOW_RATES,
    ),
    Preset(
        "Figure 6b–d",
        "memcached: counters and p99 against ITR",
        "memcached",
        "explore",
        _OPEN | {"x": "itr_us", "metric": "interrupts instructions p99_us"},
        _LOW_RATES,
    ),
    Preset(
        "Figure 7",
        "memcached at 1000K and 1500K requests/s",
        "memcached",
        "",
        _RUNS,
        (1e6, 1.5e6),
        takes_other_loads=False,
    ),
    Preset("Figure 8", "Silo: p99 against energy", "memcached-silo", "", _RUNS, caveat=_NO_SILO),
    Preset(
        "Figure 9",
        "Silo: energy, instructions and IPC against DVFS",
        "memcached-silo",
        "explore",
        _OPEN | {"x": "dvfs_ghz", "metric": "energy_j instructions ipc"},
        caveat="The published data has no 300K load.",
    ),
)


def parameters(preset: Preset, contents: pd.DataFrame) -> Parameters | None:
    """The preset's link, cut to what a store has; None if it has nothing for it.

    `contents` counts `runs`, and those with each counter, by campaign, workload, system, load and
    power cap. The campaign is the one with most runs that have every counter.
    """
    if preset.workload not in set(contents.workload):
        return None
    own = contents[contents.workload == preset.workload]
    has_loads = own.load.isin(preset.loads)
    if has_loads.any() or not preset.takes_other_loads:
        own = own[has_loads]
    if not len(own):
        return None
    sizes = own.assign(complete=own[list(COUNTERS)].min(axis=1)).groupby("campaign")
    campaign = sizes[["complete", "runs"]].sum().nlargest(1, ["complete", "runs"]).index[0]
    own = own[own.campaign == campaign]
    found = {"campaign": [campaign], "workload": [preset.workload]}
    found["load"] = [plain(load) for load in preset.loads]
    found |= {name: texts.split() for name, texts in preset.view.items()}
    for name in ("load", "system", "power_cap_w"):
        present = set(map(plain, own[name].dropna()))
        found[name] = [text for text in found.get(name, ()) if text in present]
    return {name: texts for name, texts in found.items() if texts}
