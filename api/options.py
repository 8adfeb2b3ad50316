"""Declare a question's options once, and parse them from flags, keywords or a URL's parameters."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, Self

from jouletrace.models.errors import UserError
from jouletrace.models.labels import plain
from jouletrace.models.parsing import nearest_hint, one_of


def as_text(value: object) -> str:
    """Write a value as a flag or a URL would give it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Real):
        return "off" if value == math.inf else plain(float(value))
    return str(value)


@dataclass(frozen=True)
class Option:
    """A keyword and URL parameter, and with hyphens a flag."""

    help: str
    # Raises ValueError with a reason.
    parse: Callable[[str], Any] = str
    # An empty tuple makes an option that may be repeated, and False a switch.
    default: Any = None
    metavar: str | None = None
    choices: Sequence[str] = ()
    # A pattern that divides one text into several values, for a page's single field.
    separator: str | None = None
    write: Callable[[Any], str] = as_text
    name: str = ""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_repeated(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    def texts(self, given: object) -> list[str]:
        """List the texts in a value, a list of values, or a mapping from columns to either."""
        if isinstance(given, Mapping):
            return [f"{name}={text}" for name, own in given.items() for text in self.texts(own)]
        if isinstance(given, Iterable) and not isinstance(given, str):
            return [text for each in given for text in self.texts(each)]
        if given is None:
            return []
        return re.split(self.separator, as_text(given)) if self.separator else [as_text(given)]

    def value(self, text: str) -> Any:
        if self.is_switch:
            return one_of(("true", "false"))(text.lower()) == "true"
        return self.parse(one_of(self.choices)(text) if self.choices else text)


def option(help: str, parse: Callable[[str], Any] = str, default: Any = None, **more: Any) -> Any:
    """Declare a field of a question."""
    return field(default=default, metadata={"option": Option(help, parse, default, **more)})


@dataclass(frozen=True, kw_only=True)
class Question:
    """What a user asks, validated. It says nothing of where it came from or how it is shown."""

    @classmethod
    def options(cls) -> dict[str, Option]:
        declared = {f.name: f.metadata["option"] for f in fields(cls) if "option" in f.metadata}
        return {name: replace(entry, name=name) for name, entry in declared.items()}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Make a question of parsed values. Those that it has no use for are passed over."""
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})

    @classmethod
    def parse(cls, given: Mapping[str, object], as_flags: bool = False) -> Self:
        """Make a question of keywords or flags. The first bad one is an error."""
        options, values = cls.options(), {}
        for name in given:
            if name not in options:
                raise UserError(
                    f"There is no option {name}{nearest_hint(name, options)}. "
                    f"The options are {', '.join(options)}."
                )
            entry, parsed = options[name], []
            spelling = entry.flag if as_flags else name
            for text in entry.texts(given[name]):
                try:
                    parsed.append(entry.value(text))
                except ValueError as error:
                    raise UserError(f"{spelling} {text!r}: {error}.") from None
            if len(parsed) > 1 and not entry.is_repeated:
                raise UserError(f"{spelling} takes one value, and was given {len(parsed)}.")
            if parsed:
                values[name] = tuple(parsed) if entry.is_repeated else parsed[0]
        return cls.of(values)

    def values(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if "option" in f.metadata}

    def parameters(self) -> dict[str, list[str]]:
        """Write the question as a URL's parameters."""
        options, written = self.options(), {}
        for name, value in self.values().items():
            values = value if options[name].is_repeated else [value]
            written[name] = [
                options[name].write(v) for v in values if v is not None and v is not False
            ]
        return {name: texts for name, texts in written.items() if texts}
