"""A store's folder, its format version, and its numbered manifests."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from jouletrace.loaders.locations import Location, locate
from jouletrace.loaders.s3.exclusive import writer_of
from jouletrace.loaders.s3.paths import S3Path
from jouletrace.loaders.settings import Settings, read_settings
from jouletrace.loaders.writing import create_exclusively, make_folder
from jouletrace.models.errors import UserError

FORMAT_VERSION = 1
FORMAT_FILE = "format.json"


class DamagedFileError(UserError):
    def __init__(self, path: Location, cause: object) -> None:
        # Both go to the base class, so that the error survives the trip from a worker process.
        super().__init__(path, str(cause))
        self.path, self.cause = path, str(cause)

    def __str__(self) -> str:
        return f"{self.path} is damaged or missing: {self.cause}"


@dataclass(frozen=True)
class Manifest:
    """One generation of the store. Paths are relative to the store's folder."""

    generation: int = 0
    # Unique to this change, so that caches can tell a rebuilt store from the one it replaced.
    change_id: str = ""
    created_unix_s: float = 0.0
    # Catalog segments, with their row counts. Together they hold each live run exactly once.
    segments: dict[str, int] = field(default_factory=dict)
    # What this change stopped using. Readers of the previous generation may still have it open.
    dropped: list[str] = field(default_factory=list)
    # Users' own metrics: for each name, a sum of columns such as energy_j+dram_energy_j.
    definitions: dict[str, str] = field(default_factory=dict)


class Store:
    """Opening reads nothing and writes nothing; a store that does not exist yet is empty."""

    def __init__(self, root: Location | str, settings: Settings | None = None) -> None:
        self.settings = settings or read_settings()
        self.root = locate(root, self.settings).absolute()
        self._newest_seen = 0

    def __reduce__(self) -> tuple[object, ...]:
        """A worker process gets the store with its limits, and no other setting."""
        return Store, (self.root, self.settings.only_limits())

    def path(self, relative: str) -> Location:
        """A path that the store's own files name. They may not point outside it."""
        if os.path.isabs(relative) or ".." in relative.split("/") or "/" not in relative.strip("/"):
            raise DamagedFileError(self.root, f"it refers to {relative!r}")
        return self.root / relative

    def exists(self) -> bool:
        """Whether there is a store here. One that this release cannot read is an error."""
        marker = self.root / FORMAT_FILE
        try:
            version = json.loads(marker.read_bytes())["version"]
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedFileError(marker, error) from error
        if version != FORMAT_VERSION:
            raise UserError(
                f"{self.root} has store format {version}, and this jouletrace reads format "
                f"{FORMAT_VERSION}. Upgrade jouletrace; the store was left untouched."
            )
        return True

    def require(self) -> None:
        if not self.exists():
            raise UserError(
                f"There is no store in {self.root}. Make one with `jouletrace import PATH` or "
                "`jouletrace fetch-study`, or name another with --store."
            )

    def create(self) -> None:
        if not self.exists():
            make_folder(self.root)
            # Upkeep deletes what it finds unused in these folders, so they must be ours.
            theirs = [name for name in ("runs", "catalog") if (self.root / name).exists()]
            if theirs and not self.exists():
                raise UserError(
                    f"{self.root} is not a store (it has no format.json), but it holds "
                    f"'{theirs[0]}'. Give --store a new folder."
                )
            marker = {"format": "jouletrace", "version": FORMAT_VERSION}
            create_exclusively(self.root / FORMAT_FILE, json.dumps(marker) + "\n")
        make_folder(self.root / "catalog")

    def prepare_to_write(self) -> None:
        """Find out before any long work whether S3 will take this process's changes."""
        if isinstance(self.root, S3Path):
            self.create()
            writer_of(self.root / FORMAT_FILE).claim()

    def latest(self, damage: list[str] | None = None) -> Manifest:
        """Given `damage`, an unreadable manifest is named there and the one before it is used."""
        if not self.exists():
            return Manifest()
        generation = self._newest_seen
        if not self._manifest_path(generation).is_file():
            listed = (self.root / "catalog").glob("manifest-" + "[0-9]" * 10 + ".json")
            generation = max((int(re.sub(r"\D", "", path.name)) for path in listed), default=0)
        while self._manifest_path(generation + 1).is_file():
            generation += 1
        self._newest_seen = generation
        for number in range(generation, 0, -1):
            try:
                return self._read_manifest(number)
            except DamagedFileError as error:
                if damage is None:
                    raise
                damage.append(f"{error} The store is shown as it was before that change.")
        return Manifest()

    def history(self) -> Iterator[Manifest]:
        """The manifests that can still be read, oldest first."""
        for generation in range(1, self.latest().generation + 1):
            with suppress(DamagedFileError):
                yield self._read_manifest(generation)

    def publish(self, manifest: Manifest) -> bool:
        """False if another writer took this generation first.

        Manifests are never deleted: a slow writer could then take a number that was used before.
        """
        text = json.dumps(asdict(manifest), indent=1) + "\n"
        path = self._manifest_path(manifest.generation)
        if isinstance(path, S3Path):
            return writer_of(path.parent.parent / FORMAT_FILE).publish(path, text.encode())
        return create_exclusively(path, text)

    def _manifest_path(self, generation: int) -> Location:
        return self.root / "catalog" / f"manifest-{generation:010d}.json"

    def _read_manifest(self, generation: int) -> Manifest:
        path = self._manifest_path(generation)
        try:
            stored = json.loads(path.read_bytes())
            manifest = Manifest(
                stored["generation"],
                str(stored["change_id"]),
                float(stored["created_unix_s"]),
                {name: int(rows) for name, rows in dict(stored["segments"]).items()},
                [str(name) for name in stored["dropped"]],
                {name: str(terms) for name, terms in dict(stored.get("definitions", {})).items()},
            )
            if manifest.generation != generation:
                raise ValueError(f"it claims to be generation {manifest.generation}")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedFileError(path, f"{error}. Deleting it undoes its change.") from error
        return manifest
