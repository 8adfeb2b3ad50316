"""A view's URL parameters. Reading one also records what its control should show."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar
from urllib.parse import parse_qs

from jouletrace.layouts.controls import ON
from jouletrace.layouts.links import CARRIED
from jouletrace.loaders.settings import DEFAULTS, Settings
from jouletrace.models.errors import UserError
from jouletrace.models.labels import plain
from jouletrace.models.parsing import nearest_hint

Value = TypeVar("Value")
Choice = TypeVar("Choice", bound=str | float)
Default = TypeVar("Default")


def _shortened(text: str) -> str:
    return text if len(text) <= 60 else text[:60] + "…"


class Query:
    """A bad value costs only itself: it is named in a notice, and its default stands in."""

    def __init__(self, search: str, settings: Settings = DEFAULTS) -> None:
        search, length = search.removeprefix("?"), settings.limit("max_url_chars")
        self.settings = settings
        # Half a view would pass for the whole, so nothing of a link that is too long is used.
        self.refusal = None
        if len(search) > length.most:
            self.refusal = length.refusal(f"This link has {len(search):,} characters") + "."
        self.given = {} if self.refusal else parse_qs(search)
        self.notices: list[str] = []
        # By parameter. A control whose parameter was never read is hidden.
        self.shown: dict[str, list[str]] = {}
        self.options: dict[str, dict[str, str]] = {}
        # Defaults that depend on the store. The next change writes them into the URL.
        self.pinned: dict[str, list[str]] = {}
        # The width that a figure is being saved at, for pages that lay out their own panels.
        self.print_size: str | None = None

    @property
    def parameters(self) -> dict[str, list[str]]:
        """For links to variations of this view."""
        return self.given | self.pinned

    @property
    def carried(self) -> dict[str, list[str]]:
        """For links to other pages."""
        return {name: texts for name, texts in self.parameters.items() if name in CARRIED}

    def reject(self, name: str, text: str, reason: object) -> None:
        notice = f"Ignored {_shortened(name)}={_shortened(text)}: {reason}."
        if notice not in self.notices:
            self.notices.append(notice)

    def reject_unknown(self, known: Sequence[str]) -> None:
        if self.refusal:
            raise UserError(self.refusal)
        for name in sorted(self.given.keys() - {*known, *CARRIED}):
            hint = nearest_hint(name, known)
            self.reject(name, self.given[name][0], f"this page has no such parameter{hint}")

    def many(self, name: str, parse: Callable[[str], Value]) -> list[Value]:
        values, self.shown[name] = [], []
        for text in dict.fromkeys(self.given.get(name, ())):
            try:
                values.append(parse(text))
                self.shown[name].append(text)
            except ValueError as error:
                self.reject(name, text, error)
        return values

    def one(self, name: str, parse: Callable[[str], Value], default: Default) -> Value | Default:
        """For a field or a slider."""
        values = self.many(name, parse)
        if not values and isinstance(default, str | int | float):
            self.shown[name] = [plain(default)]
        return values[0] if values else default

    def switch(self, name: str, default: bool = False) -> bool:
        is_on = self.choose(name, [ON, "false"], ON if default else "false") == ON
        self.shown[name] = [ON] * is_on
        return is_on

    def choose_many(
        self, name: str, options: Mapping[Choice, str] | Iterable[Choice], quiet: bool = False
    ) -> list[Choice]:
        """For a menu. Options are values, or values with their labels."""
        labels = options if isinstance(options, Mapping) else {o: plain(o) for o in options}
        by_text = {plain(value): value for value in labels}
        self.options[name] = {text: labels[value] for text, value in by_text.items()}
        chosen = []
        for text in self.given.get(name, ()):
            if (key := text if text in by_text else _as_plain_number(text)) in by_text:
                chosen.append(key)
            elif not quiet:
                listed = ", ".join(map(_shortened, list(by_text)[:8])) + ", …" * (len(by_text) > 8)
                self.reject(name, text, f"the choices here are {listed or 'none'}")
        self.shown[name] = list(dict.fromkeys(chosen))
        return [by_text[text] for text in self.shown[name]]

    def choose(
        self,
        name: str,
        options: Mapping[Choice, str] | Iterable[Choice],
        default: Default,
        pin: bool = False,
    ) -> Choice | Default:
        chosen = self.choose_many(name, options)
        value = chosen[0] if chosen else default
        self.shown[name] = [plain(value)] if isinstance(value, str | int | float) else []
        if pin and not chosen:
            self.pinned[name] = self.shown[name]
        return value


def _as_plain_number(text: str) -> str:
    try:
        return plain(float(text))
    except ValueError:
        return text
