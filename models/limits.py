"""A bound on the size of a job, which knows how users can lift it."""

from dataclasses import dataclass

from jouletrace.models.errors import UserError


@dataclass(frozen=True)
class Limit:
    most: int
    flag: str
    variable: str

    def refusal(self, what: str) -> str:
        return f"{what}; {self.flag} ({self.variable}) lifts the limit of {self.most:,}"

    def check(self, amount: float, what: str) -> None:
        if amount > self.most:
            raise UserError(self.refusal(what) + ".")
