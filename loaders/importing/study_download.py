"""Download the study's public files, by pinned commit and checksum."""

import hashlib
import http.client
import tomllib
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from jouletrace.loaders.formats.problems import Problem
from jouletrace.loaders.progress import Progress, unreported
from jouletrace.loaders.resources import DATA
from jouletrace.loaders.writing import write_whole
from jouletrace.models.errors import UserError

_TIMEOUT_S = 30
_ATTEMPTS = 3


@dataclass(frozen=True)
class StudyFile:
    campaign: str
    name: str
    url: str
    size_bytes: int
    sha256: str

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


def study_files(base_url: str | None = None) -> list[StudyFile]:
    manifest = tomllib.loads((DATA / "study.toml").read_text("utf-8"))
    base = (base_url or manifest["base_url"]).rstrip("/")
    if urlsplit(base).scheme not in ("http", "https"):
        raise UserError(f"--base-url must begin with http:// or https://, not {base!r}.")
    return [
        StudyFile(
            source["campaign"],
            name,
            f"{base}/{source['repository']}/{source['commit']}/{source['folder']}/{name}",
            about["bytes"],
            about["sha256"],
        )
        for source in manifest["source"]
        for name, about in source["files"].items()
    ]


def download(
    files: list[StudyFile],
    folder: Path,
    progress: Progress = unreported,
) -> list[Problem]:
    """Fetch what `folder` lacks, a subfolder per campaign. One bad file costs only itself."""
    problems, done_bytes = [], 0
    for file in files:
        path = folder / file.campaign / file.name
        if not (path.is_file() and file.matches(path.read_bytes())):
            path.parent.mkdir(parents=True, exist_ok=True)
            if cause := _fetch(file, path):
                # What is there fails its checksum, and would be imported with its folder.
                path.unlink(missing_ok=True)
                problems.append(Problem(file.url, None, cause))
        done_bytes += file.size_bytes
        progress(done_bytes, sum(file.size_bytes for file in files))
    return problems


def _fetch(file: StudyFile, path: Path) -> str | None:
    """Why the file could not be had, if it could not."""
    cause = None
    for _ in range(_ATTEMPTS):
        try:
            with urllib.request.urlopen(file.url, timeout=_TIMEOUT_S) as response:
                content = response.read(file.size_bytes + 1)
        except urllib.error.HTTPError as error:
            cause = f"the server answered {error.code} {error.reason}"
            if error.code < 500:
                break
        except urllib.error.URLError as error:
            raise UserError(
                f"Cannot reach {urlsplit(file.url).netloc}: {error.reason}. Check the network, or "
                "set https_proxy. Without one, copy the files here and use `jouletrace import`."
            ) from error
        except (OSError, http.client.HTTPException) as error:
            cause = f"the download broke off: {error}"
        else:
            if file.matches(content):
                write_whole(path, [content])
                return None
            cause = "its checksum is not the pinned one, so it was not kept"
    return cause
