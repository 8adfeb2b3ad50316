"""Options that several verbs share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from jouletrace.loaders.settings import SETTINGS, Settings, flag_of, read_settings
from jouletrace.models.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from jouletrace.loaders.store.catalog import Catalog
    from jouletrace.loaders.store.store import Store
    from jouletrace.models.filters import Filters

Value = TypeVar("Value")
Verb = Callable[..., None]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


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


def _filter_option(help_text: str) -> Any:
    return typer.Option(help=f"{help_text} May be repeated.", rich_help_panel="Filters")


StoreOption = Annotated[str | None, setting_option("store")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]
WorkloadFilter = Annotated[list[str] | None, _filter_option("Only this workload.")]
SystemFilter = Annotated[list[str] | None, _filter_option("Only this system.")]
_FILTERS = {
    "campaign": Annotated[list[str] | None, _filter_option("Only this campaign.")],
    "workload": WorkloadFilter,
    "system": SystemFilter,
    "load": Annotated[list[str] | None, _filter_option("Requests/s, or message bytes.")],
    "itr_us": Annotated[list[str] | None, _filter_option("A delay, adaptive, or poll.")],
    "dvfs_ghz": Annotated[list[str] | None, _filter_option("A frequency, or governor.")],
    "power_cap_w": Annotated[list[str] | None, _filter_option("A power cap.")],
}


def with_filters(verb: Verb) -> Verb:
    """Give a verb the filters' flags. It reads them from its context, with `filters_of`."""
    return _with_options(verb, _FILTERS)


def parsed(flag: str, text: str, parse: Callable[[str], Value]) -> Value:
    try:
        return parse(text)
    except ValueError as error:
        raise UserError(f"{flag} {text!r}: {error}.") from error


def filters_of(context: typer.Context) -> "Filters":
    """The filters among a verb's arguments."""
    from jouletrace.models.filters import FILTER_NAMES, Filters
    from jouletrace.models.parsing import filter_value

    def values(name: str) -> tuple[str | float, ...]:
        flag, texts = flag_of(name), context.params.get(name) or ()
        return tuple(parsed(flag, text, filter_value(name)) for text in texts)

    return Filters(**{name: values(name) for name in FILTER_NAMES})


def open_store(context: typer.Context) -> "Store":
    from jouletrace.loaders.locations import store_path
    from jouletrace.loaders.store.store import Store

    settings = settings_of(context)
    return Store(store_path(settings), settings)


def existing_store(context: typer.Context) -> "Store":
    store = open_store(context)
    if not store.exists():
        raise UserError(
            f"There is no store in {store.root}. Make one with `jouletrace import PATH` or "
            "`jouletrace fetch-study`, or name another with --store."
        )
    return store


def workload_runs(context: typer.Context) -> "pd.DataFrame":
    """Every run of the campaigns and workloads asked for: the other filters only choose points."""
    from jouletrace.models.filters import Filters
    from jouletrace.models.repeats import for_analysis

    filters = filters_of(context)
    return for_analysis(open_catalog(context).runs(Filters(filters.campaign, filters.workload)))


def open_catalog(context: typer.Context) -> "Catalog":
    """Once the verb is done, damage that it met is named and fails it."""
    from jouletrace.loaders.store.catalog import Catalog

    catalog = Catalog(existing_store(context))

    def report_damage() -> None:
        if catalog.damage:
            raise UserError("\n".join(catalog.damage))

    context.call_on_close(report_damage)
    return catalog
