"""A seeded, event-level simulator of a network server's request timeline."""

from jouletrace.models.simulator.plan import RunPlan, plan_runs
from jouletrace.models.simulator.recipe import Recipe
from jouletrace.models.simulator.run import SimulatedRun, simulate

__all__ = ["Recipe", "RunPlan", "SimulatedRun", "plan_runs", "simulate"]
