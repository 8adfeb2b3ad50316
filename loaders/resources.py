"""What is installed with jouletrace: the files that ship with it, and its optional packages."""

from importlib import import_module
from pathlib import Path
from typing import Any

from jouletrace.models.errors import UserError

# In a checkout and in the wheel alike.
ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "data"
ASSETS = ROOT / "assets"


def from_cluster_extra(module: str, use: str) -> Any:
    """Import a module that needs the cluster extra, or say how to install that."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f"{use} needs the cluster extra, and {error.name or module} is not installed. "
            'Install jouletrace again with it, as in: uv tool install ".[cluster]"'
        ) from error
