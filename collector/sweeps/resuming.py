"""Which trials a store already has, and whether new ones may be averaged with them."""

import shlex

from jouletrace.collector.host import Host
from jouletrace.collector.sweeps.plan import Trial
from jouletrace.collector.sweeps.sweep_file import SweepFile
from jouletrace.loaders.store.catalog import Catalog
from jouletrace.loaders.store.store import Store
from jouletrace.models.errors import UserError
from jouletrace.models.runs import digest


def method_key(file: SweepFile, host: Host) -> str:
    """A hash of what must not change between runs that will be averaged as repeats."""
    spec = file.spec
    arguments = {f"argument{index}": word for index, word in enumerate(spec.workload.command)}
    about = {"interface": spec.interface, "delay_method": spec.delay_method}
    return digest(arguments | about | {"s": spec.workload.duration_s, "fake": host.is_stand_in})


def sweep_key(file: SweepFile, host: Host, trial: Trial) -> str:
    return f"{method_key(file, host)}/{_policy_key(file, trial.system)}{trial.key}"


def _policy_key(file: SweepFile, name: str) -> str:
    """Like the method, but of one system, so that others can be added to a campaign."""
    system = file.systems[name]
    # A server that was restarted is still the same one.
    policies = system.model_dump_json(
        include={"nmap", "carb"}, exclude={"carb": {"pid"}}, exclude_defaults=True
    )
    if policies == "{}" and not file.server_of(name):
        return ""
    return digest({"policies": policies, "server": shlex.join(file.server_of(name))}) + "/"


def stored_trials(store: Store, file: SweepFile, host: Host) -> dict[str, bool]:
    """By key, whether the trial has ever worked."""
    runs = Catalog(store).frame(
        "WHERE campaign = ? AND workload = ?", [file.campaign, file.spec.workload.name]
    )
    if "sweep_key" not in runs:
        return {}
    runs = runs[runs.sweep_key.notna()]
    is_ours = runs.sweep_key.str.startswith(f"{method_key(file, host)}/")
    if (runs.status[~is_ours] != "failed").any():
        raise UserError(
            f"Campaign {file.campaign!r} has {file.spec.workload.name} runs made with another "
            "command, duration, interface or machine tree, and they would be averaged with these. "
            "Name a new one with --campaign."
        )
    worked: dict[str, bool] = {}
    policies = {name: _policy_key(file, name) for name in file.systems}
    for key, system, status in runs.loc[is_ours, ["sweep_key", "system", "status"]].to_numpy():
        policy, slash, trial = key.partition("/")[2].rpartition("/")
        if policies.get(system) == policy + slash:
            worked[trial] = worked.get(trial, False) or status != "failed"
        elif system in policies and status != "failed":
            raise UserError(
                f"Campaign {file.campaign!r} has runs of {system} under another policy or server, "
                "and they would be averaged with these. Rename the system, or name a new campaign "
                "with --campaign."
            )
    return worked
