"""Where a file or folder is: on a file system, or in S3. Both read alike."""

import os
import re
import zlib
from dataclasses import replace
from pathlib import Path

from jouletrace.loaders.s3.paths import S3Path
from jouletrace.loaders.settings import DEFAULTS, Settings, user_folder
from jouletrace.models.errors import UserError

Location = Path | S3Path


def locate(text: Location | str, settings: Settings = DEFAULTS) -> Location:
    """What a user typed. A refused address is not repeated, as it may hold a password."""
    if isinstance(text, S3Path):
        return replace(text, max_retry_s=settings.max_retry_s)
    if not isinstance(text, str):
        return text
    address = re.fullmatch(r"([A-Za-z][\w+]+)://([^/]*)/?(.*)", text, re.DOTALL)
    if not address:
        return Path(text)
    scheme, bucket, key = address.groups()
    if scheme.lower() != "s3":
        raise UserError(
            f"{scheme}:// addresses are not supported. Give a path or s3://BUCKET/PREFIX, and "
            "put the address of your own S3 server in AWS_ENDPOINT_URL."
        )
    if not re.fullmatch(r"[\w.-]+", bucket) or re.search(r"\?.*=", key):
        raise UserError(
            "An S3 address is s3://BUCKET/PREFIX, and nothing more. Keys go in AWS_ACCESS_KEY_ID "
            "and AWS_SECRET_ACCESS_KEY, and the server's address in AWS_ENDPOINT_URL."
        )
    return S3Path(bucket, key.strip("/"), max_retry_s=settings.max_retry_s)


def store_path(settings: Settings) -> Location:
    path = locate(settings.store or user_folder("store"), settings)
    return path.expanduser() if isinstance(path, Path) else path


def normalised(path: Location) -> Location:
    """Absolute and without "..", but with links left as they are: folders' names have meaning."""
    return path if isinstance(path, S3Path) else Path(os.path.abspath(path))


def relative_name(path: Location, folder: Location) -> str:
    return str(path).removeprefix(str(folder)).removeprefix("/")


def names_in(folder: Location) -> list[str]:
    """The names in a folder, sorted. One that is absent has none."""
    try:
        return sorted(
            os.listdir(folder) if isinstance(folder, Path) else (p.name for p in folder.iterdir())
        )
    except (FileNotFoundError, NotADirectoryError):
        return []


def files_in(folder: Location) -> list[Location]:
    """At any depth."""
    if isinstance(folder, S3Path):
        return list(folder.files())
    return [path for path in folder.rglob("*") if path.is_file()]


def file_crc32(path: Location) -> str:
    crc = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            crc = zlib.crc32(piece, crc)
    return f"{crc:08x}"
