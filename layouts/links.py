"""Links between views. They are relative, so they hold under any path prefix."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from jouletrace.models.filters import FILTER_NAMES

Parameters = Mapping[str, Sequence[str]]

# These follow the user from page to page.
CARRIED = (*FILTER_NAMES, "where", "knob", "cost", "sla", "sla_us")


def href(path: str, parameters: Parameters | None = None, **changes: str | Sequence[str]) -> str:
    """`path` is "" for the front page. A change to () removes a parameter."""
    search = urlencode({**(parameters or {}), **changes}, doseq=True, safe=",:")
    return (path or "./") + (f"?{search}" if search else "")


def why_href(
    run_id: str,
    carried: Parameters | None = None,
    against: str | None = None,
    hide_suspect: bool = False,
) -> str:
    """Link to why a run's setting differs from another's, by default from the baseline's."""
    hidden = {"hide_suspect": "true"} if hide_suspect else {}
    return href("compare", carried, run=run_id, against=against or (), **hidden)
