"""Errors whose messages are written for users, and the limits that raise them."""

from dataclasses import dataclass


class UserError(Exception):
    """Something that the user can put right. Commands and pages show it without a traceback."""


@dataclass(frozen=True)
class Limit:
    """A bound on the size of a job, which knows how users can lift it."""

    most: int
    flag: str
    variable: str

    def refusal(self, what: str) -> str:
        return f"{what}; {self.flag} ({self.variable}) lifts the limit of {self.most:,}"

    def check(self, amount: float, what: str) -> None:
        if amount > self.most:
            raise UserError(self.refusal(what) + ".")
