"""The one exception whose message is written for users."""


class UserError(Exception):
    """Something that the user can put right. Commands and pages show it without a traceback."""
