"""Placeholders such as {load} in a sweep's commands."""

import re
from collections.abc import Mapping, Sequence

from jouletrace.models.labels import plain

# Other braces, as in JSON, awk or ${HOME}, are left alone.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")


def placeholders(command: Sequence[str]) -> list[str]:
    return [match[2] for word in command for match in _PLACEHOLDER.finditer(word) if match[2]]


def filled(command: Sequence[str], values: Mapping[str, float | str]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda m: m[1] or plain(values[m[2]]), word) for word in command]
