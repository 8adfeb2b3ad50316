"""Read a view's URL parameters. Reading changes nothing: it gives a value, and what to show for it.

A bad value costs only itself: it is named in a notice, and its default stands in.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qs

from jouletrace.api.options import Option, as_text
from jouletrace.layouts.controls import ON
from jouletrace.layouts.links import CARRIED, href
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.errors import UserError
from jouletrace.models.labels import plain
from jouletrace.models.parsing import amount, nearest_hint

Value = TypeVar("Value")
Choice = TypeVar("Choice", bound=str | float)
Default = TypeVar("Default")

_CHOICES_NAMED = 8


def _shortened(text: str) -> str:
    return text if len(text) <= 60 else text[:60] + "…"


class Ignored(str):
    """A notice that one value of a parameter was not used."""

    name: str
    text: str


def ignored(name: str, text: str, reason: object) -> Ignored:
    notice = Ignored(f"Ignored {_shortened(name)}={_shortened(text)}: {reason}.")
    notice.name, notice.text = name, text
    return notice


@dataclass(frozen=True)
class Reading(Generic[Value]):
    """One parameter's value, and the state of its control."""

    name: str
    value: Value
    # What the control holds. None hides it.
    shown: Sequence[str] | None
    # A menu's labels, by the text that chooses each.
    options: Mapping[str, str] | None = None
    # A default that says what the page is about, and so outlasts other changes and new runs.
    is_pinned: bool = False
    notices: Sequence[str] = ()
    # Values that the page should offer to add with one click.
    suggested: Sequence[str] = ()
    # Whether the address names the default. Unless this says otherwise, that of a menu is named.
    names_default: bool | None = None

    @property
    def is_written_out(self) -> bool:
        return bool(self.options) if self.names_default is None else self.names_default

    def unpinned(self) -> "Reading[Value]":
        """Keep the default out of the address, where it would mean something else."""
        return replace(self, names_default=False)

    def showing(self, *values: object) -> "Reading[Value]":
        """Show a default that was settled later."""
        return replace(self, shown=[as_text(value) for value in values if value is not None])

    def hidden(self) -> "Reading[Value]":
        return replace(self, shown=None)


@dataclass(frozen=True)
class Link:
    """A URL's parameters."""

    given: Mapping[str, Sequence[str]]

    @classmethod
    def parse(cls, search: str, settings: Settings = DEFAULTS) -> "Link":
        search, length = search.removeprefix("?"), settings.limit("max_url_chars")
        # Half a view would pass for the whole, so nothing of a link that is too long is used.
        if len(search) > length.most:
            raise UserError(length.refusal(f"This link has {len(search):,} characters") + ".")
        return cls(parse_qs(search))

    @property
    def search(self) -> str:
        """The parameters as they end a URL, with their question mark."""
        return href("", self.given).removeprefix("./")

    def __getitem__(self, name: str) -> Sequence[str]:
        return self.given.get(name, ())

    def replace(self, **changes: Sequence[str]) -> "Link":
        return Link({name: texts for name, texts in {**self.given, **changes}.items() if texts})

    def unknown(self, known: Sequence[str]) -> list[str]:
        """Write a notice for each parameter that the page does not have."""
        return [
            ignored(name, text, f"this page has no such parameter{nearest_hint(name, known)}")
            for name in sorted(self.given.keys() - {*known, *CARRIED})
            for text in self[name]
        ]

    def many(self, name: str, parse: Callable[[str], Value]) -> Reading[tuple[Value, ...]]:
        values, notices = {}, []
        for text in dict.fromkeys(self[name]):
            try:
                values[text] = parse(text)
            except ValueError as error:
                notices.append(ignored(name, text, error))
        return Reading(name, tuple(values.values()), list(values), notices=notices)

    def one(
        self, name: str, parse: Callable[[str], Value], default: Default
    ) -> Reading[Value | Default]:
        """Read a field or a slider."""
        return _first(self.many(name, parse), default)

    def read(self, option: Option) -> Reading[Any]:
        """Read one of a question's options, as its flag would be read."""
        if option.is_switch:
            return self.switch(option.name, option.default)
        found = Link({option.name: option.texts(self[option.name])}).many(option.name, option.value)
        return found if option.is_repeated else _first(found, option.default)

    def switch(self, name: str, default: bool = False) -> Reading[bool]:
        found = self.choose(name, [ON, "false"], as_text(default))
        is_on = found.value == ON
        return Reading(name, is_on, [ON] if is_on else [], notices=found.notices)

    def choose_many(
        self, name: str, options: Mapping[Choice, str] | Iterable[Choice]
    ) -> Reading[tuple[Choice, ...]]:
        """Read a menu. Options are values, or values with their labels."""
        labels = options if isinstance(options, Mapping) else {o: plain(o) for o in options}
        by_text = {plain(value): value for value in labels}

        def parse(text: str) -> str:
            if (key := text if text in by_text else _as_plain_number(text)) in by_text:
                return key
            named = [*map(_shortened, list(by_text)[:_CHOICES_NAMED])]
            named += ["…"] if len(by_text) > _CHOICES_NAMED else []
            raise ValueError(f"the choices here are {', '.join(named) or 'none'}")

        found = self.many(name, parse)
        texts = list(dict.fromkeys(found.value))
        menu = {text: labels[value] for text, value in by_text.items()}
        return Reading(
            name, tuple(by_text[text] for text in texts), texts, menu, False, found.notices
        )

    def choose(
        self,
        name: str,
        options: Mapping[Choice, str] | Iterable[Choice],
        default: Default,
        pin: bool = False,
    ) -> Reading[Choice | Default]:
        found = self.choose_many(name, options)
        return replace(_first(found, default), is_pinned=pin and not found.value)


def _first(found: Reading[tuple[Value, ...]], default: Default) -> Reading[Value | Default]:
    value = found.value[0] if found.value else default
    shown = [plain(default)] if isinstance(default, str | int | float) else []
    texts = list(found.shown or ())
    extras = [
        ignored(found.name, text, f"this page takes one value, and shows {_shortened(texts[0])}")
        for text, other in zip(texts, found.value, strict=True)
        if other != value
    ]
    notices = [*found.notices, *extras]
    return Reading(found.name, value, texts[:1] or shown, found.options, notices=notices)


def _as_plain_number(text: str) -> str:
    try:
        return plain(amount(text))
    except ValueError:
        return text


@dataclass(frozen=True)
class Form:
    """All that a page read from a link. A control whose parameter was not read is hidden."""

    link: Link
    readings: Mapping[str, Reading[Any]] = field(default_factory=dict)
    # Why the page could not read on. The controls that it had reached are still filled.
    problem: UserError | None = None
    unknown: Sequence[str] = ()
    # The width that a figure is being saved at, for pages that lay out their own panels.
    print_size: str | None = None

    def __getitem__(self, name: str) -> Any:
        return self.readings[name].value

    @property
    def values(self) -> dict[str, Any]:
        return {name: reading.value for name, reading in self.readings.items()}

    @property
    def notices(self) -> list[str]:
        read = (notice for reading in self.readings.values() for notice in reading.notices)
        return list(dict.fromkeys([*self.unknown, *read]))

    @property
    def pinned(self) -> dict[str, Sequence[str]]:
        return {name: own.shown or () for name, own in self.readings.items() if own.is_pinned}

    @property
    def parameters(self) -> dict[str, Sequence[str]]:
        """For links to variations of this view."""
        return {**self.link.given, **self.pinned}

    @property
    def carried(self) -> dict[str, Sequence[str]]:
        """For links to other pages."""
        return {name: texts for name, texts in self.parameters.items() if name in CARRIED}
