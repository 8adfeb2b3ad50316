"""A server of several cores under a power policy, driven by bursty or drifting load."""

from jouletrace.models.simulator.policy.plan import PolicyPlan, plan_policy_runs
from jouletrace.models.simulator.policy.recipe import PolicyRecipe
from jouletrace.models.simulator.policy.run import simulate_policy

__all__ = ["PolicyPlan", "PolicyRecipe", "plan_policy_runs", "simulate_policy"]
