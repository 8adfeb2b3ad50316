"""A TOML file, checked against a model, with errors that name their line."""

import difflib
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from jouletrace.loaders.formats.problems import FormatError, Problem, printable
from jouletrace.loaders.formats.text import read_text
from jouletrace.loaders.settings import DEFAULTS
from jouletrace.models.errors import UserError

Model = TypeVar("Model", bound=BaseModel)
Keys = Sequence[str | int]


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._text = read_text(path, DEFAULTS)
            self._values = tomllib.loads(self._text)
        except OSError as error:
            raise UserError(f"Cannot read {printable(path)}: {error.strerror}.") from error
        except FormatError as error:
            raise UserError(self._at(error.line, str(error))) from error
        except tomllib.TOMLDecodeError as error:
            cause, _, place = str(error).rpartition(" (at ")
            line = re.search(r"line ([0-9]+)", place)
            number = int(line[1]) if line else self._text.rstrip().count("\n") + 1
            raise UserError(self._at(number, f"not valid TOML: {cause}.")) from error
        except (ValueError, RecursionError) as error:
            # Python's own bounds, which tomllib lets through.
            raise UserError(self._at(None, "a number is too long, or a value too deep.")) from error

    def has(self, key: str) -> bool:
        return key in self._values

    def parse(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self._values)
        except ValidationError as error:
            faults = (self.fault(each["loc"], cause_of(model, each)) for each in error.errors())
            raise UserError("\n".join(dict.fromkeys(faults))) from error

    def fault(self, keys: Keys, cause: str) -> str:
        """In words, with the line of the deepest of these keys that the file has."""
        keys = _without_tags(self._values, keys)
        name = ".".join(key for key in keys if isinstance(key, str))
        line = self._line_of(keys[: _depth(self._values, keys)])
        return self._at(line, f"{name}: {cause}" if name else cause)

    def _at(self, line: int | None, cause: str) -> str:
        return str(Problem(printable(self.path), line, cause))

    def _line_of(self, keys: Keys) -> int | None:
        """tomllib keeps no positions, so find the shortest start of the file that has the keys."""
        lines, start = self._text.split("\n"), 1
        for end in range(1, len(lines) + 1 if keys else 0):
            try:
                values = tomllib.loads("\n".join(lines[:end]) + "\n")
            except tomllib.TOMLDecodeError:
                continue
            if _depth(values, keys) == len(keys):
                return start
            start = end + 1
        return None


def _depth(values: Any, keys: Keys) -> int:
    for depth, key in enumerate(keys):
        if isinstance(values, list):
            values = dict(enumerate(values))
        if not isinstance(values, dict) or key not in values:
            return depth
        values = values[key]
    return len(keys)


def _without_tags(values: Any, keys: Keys) -> Keys:
    """Where a table's own value picks its model, pydantic puts that value among the keys."""
    depth = _depth(values, keys)
    table = reduce(getitem, keys[:depth], values)
    if depth < len(keys) and isinstance(table, dict) and keys[depth] in table.values():
        return [*keys[:depth], *keys[depth + 1 :]]
    return keys


def did_you_mean(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    return f"Did you mean {close[0]}?" if close else f"Known: {', '.join(known)}."


def cause_of(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    if error["type"] == "extra_forbidden":
        *tables, name = error["loc"]
        return f"unknown key. {did_you_mean(name, _known_keys(model, tables))}"
    if error["type"] == "missing":
        return "this key is needed."
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] in ("model_type", "dict_type"):
        return f"expected a table, not {error['input']!r}."
    return f"{error['msg'].replace('Input should be', 'expected')}, not {error['input']!r}."


def _known_keys(kind: Any, tables: Keys) -> list[str]:
    for name in tables:
        if get_origin(kind) is Annotated:
            models = get_args(get_args(kind)[0])
            kind = next(model for model in models if _has_tag(model, name))
        else:
            # What is not a model is a dict or a list of them.
            fields = getattr(kind, "model_fields", None)
            kind = fields[name].annotation if fields else get_args(kind)[-1]
            if NoneType in get_args(kind):
                kind = get_args(kind)[0]
    return list(kind.model_fields)


def _has_tag(model: type[BaseModel], tag: str | int) -> bool:
    return any(get_args(field.annotation) == (tag,) for field in model.model_fields.values())
