"""Every setting, in one table. Each has a flag and an environment variable of the same name."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from jouletrace.models.errors import Limit, UserError

# People type a row of nines for "no limit", which would overflow timers and DuckDB.
_AS_GOOD_AS_NO_LIMIT = 10**9


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _entry(default: str | int | bool, help_text: str, is_secret: bool = False) -> Any:
    return field(default=default, repr=not is_secret, metadata={"help": help_text})


@dataclass(frozen=True)
class Settings:
    """The value of every setting. `Settings()` holds the defaults; see also `read_settings`."""

    store: str = _entry("", "A folder or s3://BUCKET/PREFIX. By default, in your data folder.")
    host: str = _entry("127.0.0.1", "The address to serve on.")
    port: int = _entry(8050, "The port to serve on.")
    workers: int = _entry(2, "How many server processes to run.")
    password: str = _entry(
        "", "Ask every visitor for this password, with any user name.", is_secret=True
    )
    password_file: str = _entry("", "A file whose first line is the password.")
    public: bool = _entry(False, "The data is public: serve other machines with no password.")
    allowed_hosts: str = _entry("", "Host names that visitors may use, with commas between.")
    prefix: str = _entry("", "The path that a reverse proxy serves it under, such as /energy.")
    published_on: str = _entry("", "In a container, the address that its port is published on.")
    demo_if_absent: bool = _entry(False, "Serve the simulated demo if there is no store.")
    no_query: bool = _entry(False, "Turn the Query page off.")
    memory_limit_mb: int = _entry(512, "The most memory that DuckDB may use in each process.")
    max_table_mb: int = _entry(256, "The largest summary or result file to read, unpacked.")
    max_unpack_ratio: int = _entry(200, "The most times that a packed file may grow when unpacked.")
    max_line_kb: int = _entry(1024, "The longest line of a file.")
    max_columns: int = _entry(1000, "The most columns of a table.")
    max_url_chars: int = _entry(8000, "The longest query of a URL.")
    max_buckets: int = _entry(100_000, "The most buckets that a timeline is cut into.")
    max_panels: int = _entry(40, "The most panels of a plot on the Explore page.")
    max_compared_runs: int = _entry(4, "The most runs on one timeline.")
    max_grid_cells: int = _entry(250_000, "The most cells of a heat map, or trials of a sweep.")
    max_query_s: int = _entry(300, "The longest that one DuckDB query may take.")
    max_page_query_s: int = _entry(30, "The longest that a query on the Query page may take.")
    max_query_rows: int = _entry(100_000, "The most rows of an answer on the Query page.")
    max_query_answer_mb: int = _entry(32, "The largest answer on the Query page.")
    max_queries_at_once: int = _entry(2, "The most queries that the Query page runs at one time.")
    max_checked_mb: int = _entry(4096, "The most trace data that sql checks before it answers.")
    max_simulated_requests: int = _entry(
        5_000_000, "The most requests of a policy's simulated run."
    )
    max_tuner_trials: int = _entry(100, "The most trials of one search by the tuner.")
    max_retry_s: int = _entry(20, "The longest to wait for S3 or a Dask cluster to answer.")
    ring_mb: int = _entry(64, "The kernel's buffer for a recording's events.")
    host_root: str = _entry("", "A tree that stands in for /sys and /proc. Runs are simulated.")
    state_folder: str = _entry("", "For a sweep's lock and journal. By default /run/jouletrace.")

    def limit(self, name: str) -> Limit:
        return Limit(getattr(self, name), SETTINGS[name].flag, SETTINGS[name].variable)

    def only_limits(self) -> "Settings":
        """What a worker needs. It may be on another machine, where no password should go."""
        return Settings(**{name: getattr(self, name) for name in LIMITS})


@dataclass(frozen=True)
class Setting:
    """A row of the table, from which flags, variables and the manual's list are made."""

    name: str
    default: Any
    help: str

    @property
    def variable(self) -> str:
        return f"JOULETRACE_{self.name.upper()}"

    @property
    def flag(self) -> str:
        return flag_of(self.name)


SETTINGS = {f.name: Setting(f.name, f.default, f.metadata["help"]) for f in fields(Settings)}
LIMITS = ("memory_limit_mb", *(name for name in SETTINGS if name.startswith("max_")))
DEFAULTS = Settings()


def read_settings(**overrides: object) -> Settings:
    """Read the environment's settings, and apply over them the overrides that are not None."""
    import click

    if unknown := sorted(overrides.keys() - SETTINGS.keys()):
        asked = Setting(unknown[0], None, "")
        raise UserError(
            f"There is no setting {asked.name} ({asked.flag}, {asked.variable}). "
            f"The settings are {', '.join(SETTINGS)}."
        )
    types = {str: click.STRING, bool: click.BOOL, int: click.IntRange(min=1)}
    options: list[click.Parameter] = [
        click.Option([s.flag], type=types[type(s.default)], default=s.default, envvar=s.variable)
        for s in SETTINGS.values()
    ]
    flags = [f"{flag_of(name)}={value}" for name, value in overrides.items() if value is not None]
    try:
        values = click.Command(None, params=options).make_context(None, flags).params
    except click.BadParameter as error:
        assert error.param and error.param.name and error.ctx
        entry = SETTINGS[error.param.name]
        given = overrides.get(entry.name)
        text = error.param.resolve_envvar_value(error.ctx) if given is None else str(given)
        wanted = "true or false" if isinstance(entry.default, bool) else "1 or more"
        raise UserError(
            f"{entry.flag} ({entry.variable}) must be {wanted}, not {text!r}."
        ) from None
    for name, entry in SETTINGS.items():
        if type(entry.default) is int:
            values[name] = min(values[name], _AS_GOOD_AS_NO_LIMIT)
    return Settings(**values)


def user_folder(name: str) -> Path:
    import platformdirs

    return platformdirs.user_data_path("jouletrace") / name
