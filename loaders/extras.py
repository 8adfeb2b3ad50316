"""Packages that only some uses need."""

from importlib import import_module
from typing import Any

from jouletrace.models.errors import UserError


def from_cluster_extra(module: str, use: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f"{use} needs the cluster extra, and {error.name or module} is not installed. "
            'Install jouletrace again with it, as in: uv tool install ".[cluster]"'
        ) from error
