"""Every setting, in one table. Each has a flag and an environment variable of the same name."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from jouletrace.models.errors import UserError
from jouletrace.models.limits import Limit

# People type a row of nines for "no limit", which would overflow timers and DuckDB.
_AS_GOOD_AS_NO_LIMIT = 10**9


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Setting:
    name: str
    default: str | int | bool
    help: str

    @property
    def variable(self) -> str:
        return f"JOULETRACE_{self.name.upper()}"

    @property
    def flag(self) -> str:
        return flag_of(self.name)


SETTINGS = {
    entry.name: entry
    for entry in (
        Setting("store", "", "A folder or s3://BUCKET/PREFIX. By default, in your data folder."),
        Setting("host", "127.0.0.1", "The address to serve on."),
        Setting("port", 8050, "The port to serve on."),
        Setting("workers", 2, "How many server processes to run."),
        Setting("password", "", "Ask every visitor for this password, with any user name."),
        Setting("password_file", "", "A file whose first line is the password."),
        Setting("public", False, "The data is public: serve other machines with no password."),
        Setting("allowed_hosts", "", "Host names that visitors may use, with commas between."),
        Setting("prefix", "", "The path that a reverse proxy serves it under, such as /energy."),
        Setting("published_on", "", "In a container, the address that its port is published on."),
        Setting("demo_if_absent", False, "Serve the simulated demo if there is no store."),
        Setting("memory_limit_mb", 512, "The most memory that DuckDB may use in each process."),
        Setting("max_table_mb", 256, "The largest summary or result file to read, unpacked."),
        Setting("max_unpack_ratio", 200, "The most times that a gzip file may grow when unpacked."),
        Setting("max_line_kb", 1024, "The longest line of a file."),
        Setting("max_columns", 1000, "The most columns of a table."),
        Setting("max_url_chars", 8000, "The longest query of a URL."),
        Setting("max_buckets", 100_000, "The most buckets that a timeline is cut into."),
        Setting("max_compared_runs", 4, "The most runs on one timeline."),
        Setting("max_grid_cells", 250_000, "The most cells of a heat map, or trials of a sweep."),
        Setting("max_query_s", 300, "The longest that one DuckDB query may take."),
        Setting("max_checked_mb", 4096, "The most trace data that sql checks before it answers."),
        Setting("max_retry_s", 20, "The longest to wait for S3 or a Dask cluster to answer."),
        Setting("ring_mb", 64, "The kernel's buffer for a recording's events."),
        Setting("host_root", "", "A tree that stands in for /sys and /proc. Runs are simulated."),
        Setting("state_folder", "", "For a sweep's lock and journal. By default /run/jouletrace."),
    )
}
LIMITS = ("memory_limit_mb", *(name for name in SETTINGS if name.startswith("max_")))


def setting(name: str) -> Any:
    """The environment's value, else the default. Commands put their flags in the environment."""
    entry = SETTINGS[name]
    text = os.environ.get(entry.variable, "")
    if not text or isinstance(entry.default, str):
        return text or entry.default
    if isinstance(entry.default, bool):
        if text.lower() not in ("1", "true", "yes", "0", "false", "no"):
            raise UserError(f"{entry.variable} must be true or false, not {text!r}.")
        return text.lower() in ("1", "true", "yes")
    if not text.isdecimal() or float(text) < 1:
        raise UserError(f"{entry.flag} ({entry.variable}) must be 1 or more, not {text!r}.")
    return int(min(float(text), _AS_GOOD_AS_NO_LIMIT))


def limit(name: str) -> Limit:
    return Limit(setting(name), SETTINGS[name].flag, SETTINGS[name].variable)


def override(**values: object) -> None:
    """Apply flags, for this process and the workers that it starts. None leaves a setting alone."""
    for name, value in values.items():
        if value is not None:
            os.environ[SETTINGS[name].variable] = str(value)


def password() -> str:
    """Empty if none is set."""
    name = setting("password_file")
    if not name:
        return str(setting("password"))
    if setting("password"):
        raise UserError("Give --password or --password-file, not both.")
    try:
        first_line = Path(name).expanduser().read_text("utf-8-sig").partition("\n")[0]
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read --password-file {name}: {error}.") from error
    if not first_line.strip():
        raise UserError(f"The first line of --password-file {name} is empty.")
    return first_line


def user_folder(name: str) -> Path:
    return platformdirs.user_data_path("jouletrace") / name
