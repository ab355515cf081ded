"""Reading what steps have written, for use outside: never through a link, and never with a secret in it."""

import os
from collections.abc import Iterator
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.files import open_regular, real_path, walk_beneath
from turnout.store.masking import Mask

MAX_WHOLE_BYTES = 64 * 2**20


class LeftOut(Failure):
    def __init__(self, why: str) -> None:
        super().__init__(ErrorCode.LEFT_OUT, why)


def refuse_link(path: Path) -> None:
    if real_path(path) != str(path):
        raise LeftOut("it is a link")


def files_in(folder: Path, part: str) -> Iterator[str]:
    """The regular files at or under `part`, by their path in `folder`."""
    refuse_link(path := folder / part)
    if path.is_file():
        yield part
    yield from (f"{part}/{name}" for name in walk_beneath(path) if not {".git", "__pycache__"} & set(name.parts))


def read_whole(path: Path) -> bytes:
    with open_regular(str(path), "rb") as file:
        if len(data := file.read(MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
            raise LeftOut(f"it is larger than {MAX_WHOLE_BYTES >> 20} MB")
        return data


def masked_bytes(mask: Mask, data: bytes) -> bytes:
    return os.fsencode(mask(os.fsdecode(data))) if mask else data


def masked_file(mask: Mask, data: bytes) -> bytes:
    """Masking would corrupt a file that is not text, so one that holds a secret is left out."""
    masked = masked_bytes(mask, data)
    if masked != data and b"\0" in data:
        raise LeftOut("it is not text, and holds a secret")
    return masked


def why(error: Failure | OSError) -> str:
    return error.message if isinstance(error, Failure) else error.strerror or str(error)


def left_out_note(left_out: dict[str, str]) -> str:
    listed = "; ".join(f"{name} ({reason})" for name, reason in list(left_out.items())[:10])
    return f"Left out: {listed}{f'; and {len(left_out) - 10} more' * (len(left_out) > 10)}."
