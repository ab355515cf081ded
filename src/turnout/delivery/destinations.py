"""Where backups and pages go: a folder, anything that fsspec can reach, or a branch of a git repository."""

import mimetypes
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnout.delivery import git
from turnout.delivery.apprise_services import resolve
from turnout.delivery.stages import Outcome, explain
from turnout.engine.environment.access import DEFINITION, writable_roots
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.sandbox.files import flush_to_disk, real_path, within
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import KNOWLEDGEBASE

_RESERVED = (*DEFINITION, KNOWLEDGEBASE, "db")
"""The parts of a workflow's folder that cannot hold a destination."""

_CONTENT_TYPE_OPTIONS = {"s3": "ContentType", "gs": "content_type"}
"""What s3fs and gcsfs call an object's Content-Type. Without one, a browser downloads a page instead of showing it."""
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}

_TEMPORARY = ".turnout-draft"
_CREDENTIALS = re.compile(r"(?<=://)\S*@|\?[^\s'\"]*=[^\s'\"]*")


@dataclass(frozen=True)
class Destination:
    """A folder on any file system that fsspec supports. The names that its methods take are relative to it."""

    fs: Any
    root: str

    @classmethod
    def at(cls, url: str | Path) -> "Destination":
        """The destination at an fsspec URL. A Path is a local folder, whatever characters it has."""
        import fsspec

        try:
            fs, root = (fsspec.filesystem("file"), str(url)) if isinstance(url, Path) else fsspec.url_to_fs(url)
        except ImportError:
            if not (extra := _EXTRAS.get(str(url).partition("://")[0])):
                raise
            message = f"This destination needs more packages. Install them with: pip install 'turnout[{extra}]'"
            raise Refusal(ErrorCode.MISSING_EXTRA, message) from None
        fs.invalidate_cache()
        return cls(fs, root.rstrip("/"))

    def __truediv__(self, name: str) -> "Destination":
        return Destination(self.fs, f"{self.root}/{name}")

    def folders(self) -> list[str]:
        listed = self.fs.ls(self.root, detail=True) if self.fs.exists(self.root) else []
        return [each["name"].rstrip("/").rpartition("/")[2] for each in listed if each["type"] == "directory"]

    def names(self) -> set[str]:
        """Every file under the folder, except a temporary one that a crash left, which the next write reuses."""
        return {path.removeprefix(f"{self.root}/") for path in self.fs.find(self.root) if not path.endswith(_TEMPORARY)}

    def read(self, name: str) -> bytes:
        return bytes(self.fs.cat_file(f"{self.root}/{name}"))

    def write(self, name: str, data: bytes) -> None:
        """Write a file, which appears whole or not at all."""
        path = f"{self.root}/{name}"
        if option := next((each for key, each in _CONTENT_TYPE_OPTIONS.items() if key in self.fs.protocol), None):
            self.fs.pipe_file(path, data, **{option: content_type(name)})  # a bucket has no folders to make
            return
        self.fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        if "file" not in self.fs.protocol:
            self.fs.pipe_file(path, data)
            return
        with open(temporary := Path(path).with_name(_TEMPORARY), "wb") as file:
            file.write(data)
            flush_to_disk(file)
        temporary.replace(path)

    def remove(self, name: str) -> None:
        self.fs.rm_file(f"{self.root}/{name}")
        with suppress(OSError):  # a folder that still has something in it stays
            for folder in Path(name).parents[:-1] if "file" in self.fs.protocol else ():
                Path(self.root, folder).rmdir()


@contextmanager
def open_destination(
    home: Home, url: str, base: Path, branch: str, *, workflow: Workflow | None = None
) -> Iterator[Destination]:
    """Open a destination for reading, or for writing if the `workflow` that writes is given.

    `base` is where a relative folder starts. A git branch is pushed when the block ends.
    """
    folder = _local_folder(url, base)
    if folder and workflow:
        _check_allowed(home, folder, workflow)
    if url.startswith("git+"):
        remote, _, named_branch = url.removeprefix("git+").partition("#")
        with git.checkout(home, str(folder or remote), named_branch or branch, push=workflow is not None) as tree:
            yield Destination.at(tree)
    else:
        yield Destination.at(folder or url)


def write_to_each(
    home: Home, workflow: Workflow, addresses: Sequence[str], branch: str, write: Callable[[Destination, str], Outcome]
) -> list[Outcome]:
    """Call `write` with each destination and a label for it. A failure at one does not stop the others."""
    outcomes = []
    for address in addresses:
        label, url = without_credentials(address), address
        try:
            url = resolve(home, address)
            with open_destination(home, url, workflow.folder, branch, workflow=workflow) as destination:
                outcome = write(destination, label)
        except Exception as error:  # each file system has errors of its own
            outcome = Outcome("failed", f"Not written to {label}: {describe_error(address, url, error).rstrip('.')}.")
        outcomes.append(outcome)
    return outcomes


def pages_folder(workflow: Workflow, key: str) -> str:
    """The name of the folder that a workflow's pages have at each destination."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', workflow.id).strip('-')[:60]}-{key[:6]}"


def folders_inside(home: Home, workflow: Workflow, key: str) -> dict[str, str]:
    """The paths in a workflow's folder where Turnout writes backups, pages or records, each with what it is."""
    found = {home.path: "Turnout's home"}
    for address in (*workflow.manifest.backup.destinations, *workflow.manifest.publish.destinations):
        with suppress(Refusal):  # a destination that is refused is not written to
            if folder := _local_folder(resolve(home, address), workflow.folder):
                _check_allowed(home, folder, workflow)
                real = Path(real_path(folder))
                written = [real / key, real / pages_folder(workflow, key)] if real == workflow.folder else [real]
                found |= dict.fromkeys(written, "a destination")
    return {
        str(path.relative_to(workflow.folder)): what for path, what in found.items() if workflow.folder in path.parents
    }


def describe_error(address: str, url: str, error: Exception) -> str:
    """An error's message without credentials, and without the URL if `address` keeps that in a secret."""
    text = without_credentials(explain(error))
    # Libraries and git quote the URL in their own spellings, so only its host and path are looked for.
    location = without_credentials(url).removeprefix("git+").partition("#")[0].rpartition("://")[2].rstrip("/")
    return text.replace(location, f"[{address}]") if location and url != address else text


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def content_type(name: str) -> str:
    """The Content-Type that a file of this name is served with."""
    media_type, compression = mimetypes.guess_type(name)
    if media_type is None or compression:
        return "application/octet-stream"
    return f"{media_type}; charset=utf-8" if media_type.startswith("text/") else media_type


def _local_folder(url: str, base: Path) -> Path | None:
    """The folder or git repository that a URL names, if it is on this machine."""
    if url.startswith("git+"):
        url = url.removeprefix("git+").partition("#")[0]
        if ":" in url and not url.startswith("file:"):
            return None
    path = re.sub(r"^(file|local):(//)?", "", url)
    return None if "://" in path else Path(os.path.normpath(base / os.path.expanduser(path)))


def _check_allowed(home: Home, folder: Path, workflow: Workflow) -> None:
    """Refuse a folder among the workflow's own files, or where a step could replace it with a link."""
    if folder.is_relative_to(home.path):
        return
    for root in (*writable_roots(workflow), *(str(workflow.folder / part) for part in _RESERVED)):
        if within(str(folder), root) or within(real_path(folder), real_path(Path(root))):
            raise Refusal(
                ErrorCode.BAD_DESTINATION,
                f"It is in {root}, which is itself backed up or which steps can write to. Choose another folder.",
            )
