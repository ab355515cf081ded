"""Reads files that steps wrote, for backups, pages and test cases. It follows no link, and masks secrets."""

import os
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.files import open_regular, real_path, walk_beneath
from turnout.store.masking import Mask
from turnout.store.secret_search import contains_secret, is_container

MAX_WHOLE_BYTES = 64 * 2**20


class LeftOut(Failure):
    """A file cannot be included. The message is a clause that gives the reason, such as "it is a link"."""

    def __init__(self, reason: str) -> None:
        super().__init__(ErrorCode.LEFT_OUT, reason)


def refuse_link(path: Path) -> None:
    """Raise LeftOut if any part of the path is a link."""
    if real_path(path) != str(path):
        raise LeftOut("it is a link")


def files_in(folder: Path, part: str) -> Iterator[str]:
    """The regular files at or under `part`, by their path in `folder`."""
    refuse_link(path := folder / part)
    if path.is_file():
        yield part
    yield from (f"{part}/{name}" for name in walk_beneath(path) if not {".git", "__pycache__"} & set(name.parts))


def read_whole(path: Path) -> bytes:
    """The bytes of a regular file whose path has no link in it."""
    with open_regular(str(path), "rb") as file:
        return read_limited(file)


def read_limited(file: BinaryIO) -> bytes:
    """The rest of a file, or LeftOut if that is too much to hold in memory."""
    if len(data := file.read(MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
        raise LeftOut(f"it is larger than {MAX_WHOLE_BYTES >> 20} MB")
    return data


def masked_bytes(mask: Mask, data: bytes) -> bytes:
    """The bytes with each secret replaced, whatever kind of data they are."""
    return os.fsencode(mask(os.fsdecode(data))) if mask else data


def masked_file(mask: Mask, data: bytes) -> bytes:
    """Text with its secrets masked. Masking would corrupt any other file, so one that holds a secret raises LeftOut."""
    if not contains_secret(mask, BytesIO(data)):
        return data
    if b"\0" in data or is_container(data):
        raise LeftOut("it is not text, and holds a secret")
    return masked_bytes(mask, data)


def why(error: Failure | OSError) -> str:
    """The reason that an error gives, without a path or an error number."""
    return error.message if isinstance(error, Failure) else error.strerror or str(error)


def left_out_note(left_out: dict[str, str]) -> str:
    """One sentence that lists the first ten files that were left out, each with its reason."""
    listed = "; ".join(f"{name} ({reason})" for name, reason in list(left_out.items())[:10])
    return f"Left out: {listed}{f'; and {len(left_out) - 10} more' * (len(left_out) > 10)}."
