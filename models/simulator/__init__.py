"""A seeded, event-level simulator of a network server's request timeline."""

from models.simulator.plan import RunPlan, plan_runs
from models.simulator.recipe import Recipe
from models.simulator.run import SimulatedRun, simulate

__all__ = ["Recipe", "RunPlan", "SimulatedRun", "plan_runs", "simulate"]
