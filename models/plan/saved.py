"""A plan as PLAN.toml holds it, for `apply` and `govern plan`."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from jouletrace.models.bounds import Bound
from jouletrace.models.knobs import KNOB_FIELDS, KNOB_NAMES, KNOB_PREFIX
from jouletrace.models.parsing import nearest_hint
from jouletrace.models.runs import CHOICES, Run


def _checked(setting: dict[str, str | float]) -> dict[str, str | float]:
    """A mistyped knob would otherwise be left as it is, without a word."""
    for name, value in setting.items():
        if name not in KNOB_FIELDS and not name.startswith(KNOB_PREFIX):
            raise ValueError(f"{name} is no knob{nearest_hint(name, KNOB_FIELDS)}.")
        if name in KNOB_NAMES and (isinstance(value, str) or value < 0):
            raise ValueError(f"{name} must be a number, 0 or more, not {value!r}.")
        if name in CHOICES and value not in CHOICES[name]:
            raise ValueError(f"{name} must be one of {', '.join(CHOICES[name])}, not {value!r}.")
    return setting


# A run's knob fields, with the null ones left out.
Setting = Annotated[dict[str, str | float], AfterValidator(_checked)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Step(_Table):
    """A setting for the loads over `from_load` and up to `up_to_load`, in requests/s."""

    from_load: float = Field(0, ge=0)
    up_to_load: float = Field(gt=0)
    setting: Setting
    # Where these figures, which are those at `up_to_load`, come from.
    basis: Literal["measured", "borrowed", "predicted", "guess"] | None = None
    p99_us: float | None = None
    power_w: float | None = None
    # A stored run of this setting.
    run_id: str | None = None

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.from_load >= self.up_to_load:
            raise ValueError("up_to_load must be above from_load.")
        return self


class PlanFile(_Table):
    format: Literal[1] = 1
    campaign: str = ""
    workload: str = ""
    system: str = ""
    is_simulated: bool = False
    sla: list[str] = []
    headroom_pct: float = Field(0, ge=0)
    # Received by the interface. None unless the runs counted packets.
    packets_per_request: float | None = Field(None, gt=0)
    # What the runs say of their machines: host, processor, kernel, driver and cores.
    hardware: dict[str, list[str]] = {}
    stock: Setting | None = None
    # None if no single setting holds the whole day.
    static: Step | None = None
    schedule: list[Step] = Field(min_length=1)

    @field_validator("sla")
    @classmethod
    def _are_bounds(cls, texts: list[str]) -> list[str]:
        return [str(Bound.parse(text)) for text in texts]

    @field_validator("schedule")
    @classmethod
    def _rises(cls, steps: list[Step]) -> list[Step]:
        if any(later.from_load < earlier.up_to_load for earlier, later in pairwise(steps)):
            raise ValueError("each step's from_load must be at least the last one's up_to_load.")
        return steps

    @property
    def bounds(self) -> list[Bound]:
        return [Bound.parse(text) for text in self.sla]

    def run_fields(self, setting: Setting) -> Run:
        """Give one of its settings as a run would hold it, with the kind of delay measured."""
        methods = self.hardware.get("itr_method", [])
        # The stock runs of a software sweep say "nic", where the NIC has coalescing.
        method = "software" if "software" in methods else next(iter(methods), None)
        return {**setting, "itr_method": method}

    def step_at(self, load: float) -> Step | None:
        """Find the schedule's step for a load in requests/s. None if it is outside the plan."""
        step = next((step for step in self.schedule if load <= step.up_to_load), None)
        return step if step and load >= step.from_load else None
