"""Replaces several of a workflow's files atomically, both for concurrent readers and across a crash.

The new contents are staged in planning/.edit/. Writing `intent.json` there commits them: from then on whoever next
reads the workflow finishes the job.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError

_GUARDED = "planning"
_STAGE = "planning/.edit"
_INTENT = f"{_STAGE}/intent.json"


@contextmanager
def locked(folder: str | Path, kind: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a lock on the folder itself, which leaves no file behind and works between different homes."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def read_lock(folder: Path) -> Iterator[None]:
    """Keep edits out for this block, after finishing any that a crash cut off."""
    with locked(f"{folder}/{_GUARDED}", fcntl.LOCK_SH):
        if not os.access(f"{folder}/{_INTENT}", os.F_OK):
            yield
            return
    with locked(folder / _GUARDED):
        _finish(folder)
        yield


def replace(folder: Path, before: Mapping[str, bytes], after: Mapping[str, bytes | None]) -> None:
    """Write `after`, where None removes a file, provided that those files still are as in `before`."""
    committed = False
    try:
        (folder / _GUARDED).mkdir(parents=True, exist_ok=True)
        with locked(folder / _GUARDED):
            _finish(folder)
            try:
                _stage(folder, before, after)
            finally:
                committed = (folder / _INTENT).exists()
                _finish(folder)
    except OSError as error:
        message = f"{error.filename or folder} cannot be written ({error.strerror}). Check permissions and free space."
        if committed:
            message += " Do not repeat the edit: it is recorded, and is completed when the workflow is next read."
            raise StorageError(ErrorCode.STORAGE, message) from None
        raise Refusal(ErrorCode.CANNOT_WRITE, message) from None


def _stage(folder: Path, before: Mapping[str, bytes], after: Mapping[str, bytes | None]) -> None:
    stage = folder / _STAGE
    stage.mkdir()
    intent = [(name, _digest(before.get(name)), data is not None) for name, data in after.items()]
    for number, (name, data) in enumerate(after.items()):
        target = _target(folder, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not all(os.access(path, os.W_OK) for path in (target, target.parent) if path.exists()):
            raise Refusal(ErrorCode.CANNOT_WRITE, f"{name} is read-only. Check its permissions and its folder's.")
        _write(stage / str(number), data or b"")
        if target.exists():
            shutil.copymode(target, stage / str(number))
    _write(stage / "intent", json.dumps(intent).encode())
    for name, digest, _ in intent:
        if _digest_of(folder / name) != digest:
            raise Refusal(
                ErrorCode.STALE_REVISION, f"{name} was changed meanwhile. Read it again, and repeat the edit."
            )
    os.replace(stage / "intent", folder / _INTENT)
    _sync(stage)


def _finish(folder: Path) -> None:
    """Carry out a committed intent, and clear the stage. It can be cut off and repeated at any point."""
    stage, intent = folder / _STAGE, folder / _INTENT
    if intent.exists():
        for number, (name, digest, kept) in enumerate(json.loads(intent.read_bytes())):
            target, staged = _target(folder, name), stage / str(number)
            # A file that is not as it was has been replaced already, or edited by hand since the crash.
            if staged.exists() and _digest_of(target) == digest:
                if kept:
                    os.replace(staged, target)
                else:
                    target.unlink()
                _sync(target.parent)
        intent.unlink()
    if stage.exists():
        shutil.rmtree(stage)


def _target(folder: Path, name: str) -> Path:
    target = (folder / name).resolve()
    # An intent may have come with a cloned folder, so it must not reach its git hooks either.
    if not target.is_relative_to(folder) or ".git" in str(target.relative_to(folder)).lower().split("/"):
        raise Refusal(ErrorCode.CANNOT_WRITE, f"{name} leads out of the workflow's own files. Edit {target} by hand.")
    return target


def _digest(data: bytes | None) -> str | None:
    return None if data is None else sha256(data).hexdigest()


def _digest_of(path: Path) -> str | None:
    return _digest(path.read_bytes() if path.exists() else None)


def _write(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    _sync(path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
