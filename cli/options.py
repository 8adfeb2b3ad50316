"""Options that several verbs share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

from jouletrace.api.options import Option, Question, as_text
from jouletrace.api.questions import RunsQuestion
from jouletrace.loaders.settings import SETTINGS, Settings, read_settings
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.store.store import Store
    from jouletrace.models.filters import Filters

Value = TypeVar("Value")
Asked = TypeVar("Asked", bound=Question)
Verb = Callable[..., None]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    latex = "latex"
    markdown = "markdown"


def _note_flag(context: typer.Context, param: typer.CallbackParam, value: Any) -> Any:
    """Keep a setting's flag for `settings_of`, whether it came before the verb or after."""
    if value is not None:
        context.meta.setdefault("settings", {})[param.name] = value
    return value


def settings_of(context: typer.Context) -> Settings:
    """The environment's settings, with the command's flags over them."""
    return read_settings(**context.meta.get("settings", {}))


def setting_option(name: str) -> Any:
    entry = SETTINGS[name]
    default = f" Default: {entry.default}." if entry.default else ""
    help_text = f"{entry.help} Or set {entry.variable}.{default}"
    return typer.Option(entry.flag, help=help_text, callback=_note_flag)


def _with_options(verb: Verb, options: dict[str, Any]) -> Verb:
    """Add options, by name and annotation, that the verb reads from its context."""

    @wraps(verb)
    def run(**values: Any) -> None:
        verb(**{name: value for name, value in values.items() if name not in options})

    parameters = [*inspect.signature(verb).parameters.values()] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in options.items()
    ]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def with_settings(*names: str) -> Callable[[Verb], Verb]:
    """Give a verb the flags of these settings. It reads them with `settings_of`."""
    options = {
        name: Annotated[type(SETTINGS[name].default) | None, setting_option(name)] for name in names
    }
    return lambda verb: _with_options(verb, options)


StoreOption = Annotated[str | None, setting_option("store")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]


def _flag(entry: Option) -> Any:
    """Annotate a parameter as typer needs it. Values stay text, for the question to parse."""
    kind: Any = list[str] if entry.is_repeated else bool if entry.is_switch else str
    if entry.choices:
        choice = cast(Any, StrEnum)(entry.name, {text: text for text in entry.choices})
        kind = GenericAlias(list, choice) if entry.is_repeated else choice
    words = f"{entry.help} May be repeated." if entry.is_repeated else entry.help
    default = as_text(entry.default) if entry.default else False
    words += f"  [default: {default}]" if default else ""
    return Annotated[kind | None, typer.Option(entry.flag, help=words, metavar=entry.metavar)]


def asks(question: type[Question]) -> Callable[[Verb], Verb]:
    """Give a verb the flags of a question. It reads them with `question_of`."""
    flags = {name: _flag(entry) for name, entry in question.options().items()}
    return lambda verb: _with_options(verb, flags)


def question_of(context: typer.Context, question: type[Asked]) -> Asked:
    return question.parse({name: context.params.get(name) for name in question.options()}, True)


with_filters = asks(RunsQuestion)


def parsed(flag: str, text: str, parse: Callable[[str], Value]) -> Value:
    try:
        return parse(text)
    except ValueError as error:
        raise UserError(f"{flag} {text!r}: {error}.") from error


def filters_of(context: typer.Context, catalog: "Catalog | None" = None) -> "Filters":
    """Read the filters among a verb's flags. Given a catalog, a mistyped column is an error."""
    from jouletrace.api.workloads import checked

    question = question_of(context, RunsQuestion)
    return (question if catalog is None else checked(catalog, question)).filters


def open_store(context: typer.Context) -> "Store":
    from jouletrace.loaders.locations import store_path
    from jouletrace.loaders.store.store import Store

    settings = settings_of(context)
    return Store(store_path(settings), settings)


def existing_store(context: typer.Context) -> "Store":
    store = open_store(context)
    store.require()
    return store


def open_catalog(context: typer.Context) -> "Catalog":
    """Once the verb is done, damage that it met is named and fails it."""
    from jouletrace.loaders.store.catalog import Catalog

    catalog = Catalog(existing_store(context))

    def report_damage() -> None:
        if catalog.damage:
            raise UserError("\n".join(catalog.damage))

    context.call_on_close(report_damage)
    return catalog
