"""A store's folder, its format version, and its numbered manifests."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from jouletrace.loaders.locations import Location, locate, names_in
from jouletrace.loaders.s3.exclusive import writer_of
from jouletrace.loaders.s3.paths import S3Path
from jouletrace.loaders.settings import Settings, read_settings
from jouletrace.loaders.writing import create_exclusively, make_folder, unique_name
from jouletrace.models.errors import UserError

Parsed = TypeVar("Parsed")

FORMAT_VERSION = 1
FORMAT_FILE = "format.json"
REPAIR_ADVICE = "Restore what you can from a backup, then run `jouletrace store repair`."

_MANIFEST = re.compile(r"manifest-(\d{10})\.json")
_RECORD = re.compile(r"(\d{10})\.json\.gz")
# In a record. It cannot occur inside a JSON string, where its quotes would be escaped.
_AFTER_MANIFEST = b'}, "added": {'
# Release 0.1.0 put no generation in a segment's name.
_SEGMENT = re.compile(r"segment-((?:(\d+)_)?\w+)-\w{8}\.parquet")


class DamagedFileError(UserError):
    def __init__(self, path: Location, cause: object) -> None:
        # Both go to the base class, so that the error survives the trip from a worker process.
        super().__init__(path, str(cause))
        self.path, self.cause = path, str(cause)

    def __str__(self) -> str:
        return f"{self.path} is damaged or missing: {self.cause}"


@dataclass(frozen=True)
class Action:
    """What a user did, for `store log`. The commits of one import share one, and one undo."""

    verb: str
    detail: str = ""
    id: str = field(default_factory=unique_name)
    # For an undo or a redo, the id of the action that it reverses.
    reverses: str = ""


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
    # Damaged segments and traces that a repair did without, each trace with its run's id.
    set_aside: dict[str, str] = field(default_factory=dict)
    # None in the manifests of release 0.1.0.
    action: Action | None = None

    @classmethod
    def parse(cls, stored: dict[str, Any], generation: int) -> "Manifest":
        def texts(key: str) -> dict[str, str]:
            return {name: str(text) for name, text in dict(stored.get(key) or {}).items()}

        if stored["generation"] != generation:
            raise ValueError(f"it claims to be generation {stored['generation']}")
        action = texts("action")
        return cls(
            generation,
            str(stored["change_id"]),
            float(stored["created_unix_s"]),
            {name: int(rows) for name, rows in dict(stored["segments"]).items()},
            [str(name) for name in stored["dropped"]],
            texts("definitions"),
            texts("set_aside"),
            Action(*(action[key] for key in Action.__dataclass_fields__)) if action else None,
        )

    @property
    def verb(self) -> str:
        return self.action.verb if self.action else ""

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    def following(self, earlier: "Manifest") -> "Manifest":
        """Put back the keys that release 0.1.0 leaves out when it writes to a later one's store."""
        if self.action or self.definitions:
            return self
        return replace(self, definitions=earlier.definitions, set_aside=earlier.set_aside)


def generation_of(segment: str) -> int | None:
    """The generation that a segment was written for, if its name says."""
    found = _SEGMENT.search(segment)
    return int(found[2]) if found and found[2] else None


def draft_mark(segment: str) -> str:
    """The file that stands beside a segment until its manifest is published."""
    found = _SEGMENT.search(segment)
    return f"catalog/.{found[1] if found else ''}.draft"


@contextmanager
def _parsing(path: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DamagedFileError(path, f"{error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, zlib.error) as error:
        raise DamagedFileError(path, f"{error}.") from error


def read_json(path: Location, parse: Callable[[Any], Parsed]) -> Parsed:
    """Read one of the store's JSON files. Those that are packed have gzip's checksum."""
    with _parsing(path):
        content = path.read_bytes()
        return parse(json.loads(gzip.decompress(content) if path.name.endswith(".gz") else content))


def _manifest_in_record(packed: bytes) -> Any:
    """Leave the record's runs unparsed, as there may be millions. Its checksum covers them."""
    text = b""
    with gzip.open(io.BytesIO(packed)) as file:
        while piece := file.read(1 << 20):
            text += b"" if _AFTER_MANIFEST in text else piece
    head, found, _ = text.partition(_AFTER_MANIFEST)
    return json.loads(head + b"}}" if found else text)["manifest"]


class Store:
    """Opening reads nothing and writes nothing; a store that does not exist yet is empty."""

    def __init__(self, root: Location | str, settings: Settings | None = None) -> None:
        self.settings = settings or read_settings()
        self.root = locate(root, self.settings).absolute()
        self._newest_seen = 0
        self._completed = Manifest()

    def __reduce__(self) -> tuple[object, ...]:
        """A worker process gets the store with its limits, and no other setting."""
        return Store, (self.root, self.settings.only_limits())

    def path(self, relative: str) -> Location:
        """A path that the store's own files name. They may not point outside it."""
        if os.path.isabs(relative) or ".." in relative.split("/") or "/" not in relative.strip("/"):
            raise DamagedFileError(self.root, f"it refers to {relative!r}")
        return self.root / relative

    def manifest_path(self, generation: int) -> Location:
        return self.root / f"catalog/manifest-{generation:010d}.json"

    def record_path(self, generation: int) -> Location:
        """A change's record holds a copy of its manifest, and says which runs it touched."""
        return self.root / f"changes/{generation:010d}.json.gz"

    def exists(self) -> bool:
        """Whether there is a store here. One that this release cannot read is an error."""
        marker = self.root / FORMAT_FILE
        try:
            version = json.loads(marker.read_bytes())["version"]
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DamagedFileError(marker, f"{error}. {REPAIR_ADVICE}") from error
        if version != FORMAT_VERSION:
            raise UserError(
                f"{self.root} has store format {version}, and this jouletrace reads format "
                f"{FORMAT_VERSION}. Upgrade jouletrace; the store was left untouched."
            )
        return True

    def has_remains(self) -> bool:
        """Whether the folder holds files that only a store has, with or without its format file."""
        names = names_in(self.root / "catalog") + names_in(self.root / "changes")
        is_ours = (
            form.fullmatch(name) for form in (_MANIFEST, _SEGMENT, _RECORD) for name in names
        )
        return any(is_ours) or any(self.root.glob("runs/??/" + "?" * 32 + "/index.parquet"))

    def require(self) -> None:
        if self.exists():
            return
        self._refuse_remains()
        raise UserError(
            f"There is no store in {self.root}. Make one with `jouletrace import PATH` or "
            "`jouletrace fetch-study`, or name another with --store."
        )

    def _refuse_remains(self) -> None:
        # Looked for again, as another writer may have made the store meanwhile.
        if self.has_remains() and not self.exists():
            raise DamagedFileError(self.root / FORMAT_FILE, f"it is absent. {REPAIR_ADVICE}")

    def create(self) -> None:
        if not self.exists():
            make_folder(self.root)
            self._refuse_remains()
            # Upkeep deletes what it finds unused in these folders, so they must be ours.
            theirs = [name for name in ("runs", "catalog") if (self.root / name).exists()]
            if theirs and not self.exists():
                raise UserError(
                    f"{self.root} is not a store (it has no format.json), but it holds "
                    f"'{theirs[0]}'. Give --store a new folder."
                )
            self.write_format_file()
        make_folder(self.root / "catalog")

    def write_format_file(self) -> None:
        marker = {"format": "jouletrace", "version": FORMAT_VERSION}
        create_exclusively(self.root / FORMAT_FILE, json.dumps(marker) + "\n")

    def prepare_to_write(self) -> None:
        """Find out before any long work whether S3 will take this process's changes."""
        if isinstance(self.root, S3Path):
            self.create()
            writer_of(self.root / FORMAT_FILE).claim()

    def latest(self, damage: list[str] | None = None) -> Manifest:
        """The newest manifest. A writer may build on no other, so by default damage is an error.

        Given `damage`, a lost manifest is named there, and its copy or the one before it is used.
        """
        if not self.exists():
            return Manifest()
        generation = self._newest_seen
        # Readers spare the listing. For a writer, a gap would look like the end.
        if damage is None or not self.manifest_path(generation).is_file():
            generation = self.newest_generation()
        while any(at(generation + 1).is_file() for at in (self.manifest_path, self.record_path)):
            generation += 1
        self._newest_seen = generation
        for number in range(generation, 0, -1):
            try:
                return self._complete(self.read_manifest(number))
            except DamagedFileError as error:
                if damage is None:
                    raise DamagedFileError(error.path, f"{error.cause} {REPAIR_ADVICE}") from error
                copy = self.copy_of_manifest(number)
                shown = "Its copy is used." if copy else "The store is shown as it was before."
                damage += [f"{error} {shown} {REPAIR_ADVICE}"] if number == generation else []
                if copy:
                    return copy
        return Manifest()

    def newest_generation(self) -> int:
        """The highest number that a manifest, a record or a published segment bears witness to."""
        names = names_in(self.root / "catalog")
        newest = max([0, *_numbers(_MANIFEST, names), *self.recorded_generations()])
        for segment in (f"catalog/{name}" for name in names if _SEGMENT.fullmatch(name)):
            if (generation := generation_of(segment) or 1) > newest and self.is_published(segment):
                newest = generation
        return newest

    def recorded_generations(self) -> list[int]:
        return _numbers(_RECORD, names_in(self.root / "changes"))

    def is_published(self, segment: str) -> bool:
        """Writers make the mark first and delete it last, so it must be looked for first."""
        return not self.path(draft_mark(segment)).is_file() and self.path(segment).is_file()

    def read_manifest(self, generation: int) -> Manifest:
        path = self.manifest_path(generation)
        return read_json(path, lambda stored: Manifest.parse(stored, generation))

    def copy_of_manifest(self, generation: int) -> Manifest | None:
        path = self.record_path(generation)
        with suppress(DamagedFileError), _parsing(path):
            return Manifest.parse(_manifest_in_record(path.read_bytes()), generation)
        return None

    def publish(self, manifest: Manifest) -> bool:
        """False if another writer took this generation first.

        Manifests are never deleted: a slow writer could then take a number that was used before.
        """
        path = self.manifest_path(manifest.generation)
        if isinstance(path, S3Path):
            writer = writer_of(path.parent.parent / FORMAT_FILE)
            return writer.publish(path, manifest.to_json().encode())
        return create_exclusively(path, manifest.to_json())

    def _complete(self, manifest: Manifest) -> Manifest:
        if manifest.action:
            return manifest
        if (known := self._completed).change_id != manifest.change_id:
            earlier = [n for n in self.recorded_generations() if n < manifest.generation]
            known = self.copy_of_manifest(max(earlier, default=0)) or Manifest()
        self._completed = completed = manifest.following(known)
        return completed


def _numbers(form: re.Pattern[str], names: list[str]) -> list[int]:
    return sorted(int(found[1]) for name in names if (found := form.fullmatch(name)))
