"""Searches a file for secrets, including inside archives and documents, where masking cannot reach."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from base64 import a85decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.store.masking import Mask

CHUNK_BYTES = 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_NESTING = 5
MAX_IN_MEMORY_BYTES = 256 * 2**20

_ZIP, _PDF = b"PK\x03\x04", b"%PDF-"
_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_PDF_STREAM = re.compile(rb"(?<!end)stream\r?\n")
_DAMAGED_OR_ENCRYPTED = (BadZipFile, EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zlib.error)


def contains_secret(mask: Mask, file: IO[bytes]) -> bool:
    """Whether a secret is in the file as UTF-8 or UTF-16. Raises Failure if the file unpacks to too much to tell.

    It looks inside zip files (so .xlsx and .docx too), gzip, bzip2 and xz files, and the streams of a PDF.
    """
    return bool(mask) and _Search(mask).finds_in(file, depth=0)


def is_container(data: bytes) -> bool:
    """Whether the bytes are of a kind that `contains_secret` looks inside."""
    return data.startswith((_ZIP, _PDF, *_COMPRESSED))


class _Search:
    def __init__(self, mask: Mask) -> None:
        forms = mask.forms()
        # Without its last zero byte, ASCII in little-endian UTF-16 is found in big-endian text too.
        wide = (os.fsdecode(form).encode("utf-16-le", "replace").removesuffix(b"\0") for form in forms)
        self._needles = [*forms, *wide]
        self._overlap = max(map(len, self._needles))
        self._unpacked_bytes = 0

    def finds_in(self, file: IO[bytes], depth: int) -> bool:
        if depth > MAX_NESTING:
            raise _too_large(f"nests archives more than {MAX_NESTING} deep")
        start = window = chunk = file.read(CHUNK_BYTES)
        while chunk:
            self._count(len(chunk) if depth else 0)
            if any(needle in window for needle in self._needles):
                return True
            chunk = file.read(CHUNK_BYTES)
            window = window[-self._overlap :] + chunk
        if is_container(start):
            file.seek(0)
            with suppress(*_DAMAGED_OR_ENCRYPTED):
                return any(self._finds_in_part(part, depth + 1) for part in _parts(start, file, depth))
        return False

    def _finds_in_part(self, open_part: Callable[[], IO[bytes]], depth: int) -> bool:
        with suppress(*_DAMAGED_OR_ENCRYPTED), open_part() as part:
            return self.finds_in(part, depth)
        return False

    def _count(self, size: int) -> None:
        self._unpacked_bytes += size
        if self._unpacked_bytes > MAX_UNPACKED_BYTES:
            raise _too_large(f"unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")


def _parts(start: bytes, file: IO[bytes], depth: int) -> Iterator[Callable[[], IO[bytes]]]:
    """A function that opens each part of a container."""
    if start.startswith(_ZIP):
        # Seeking backwards in a compressed stream unpacks it again, so an inner archive is read into memory.
        with ZipFile(BytesIO(_read_whole(file)) if depth else file) as archive:
            yield from (partial(archive.open, member) for member in archive.infolist())
    elif start.startswith(_PDF):
        for section in _read_whole(file).split(b"endstream"):
            if stream := _PDF_STREAM.search(section):
                yield partial(_decode_pdf_stream, section[stream.end() :])
    else:
        yield from (partial(opener, file) for magic, opener in _COMPRESSED.items() if start.startswith(magic))


def _decode_pdf_stream(data: bytes) -> IO[bytes]:
    if data.rstrip().endswith(b"~>"):
        data = a85decode(data.strip(), adobe=True)
    with suppress(zlib.error):  # it is not compressed
        data = zlib.decompressobj().decompress(data, MAX_IN_MEMORY_BYTES + 1)
    return BytesIO(_read_whole(BytesIO(data)))


def _read_whole(file: IO[bytes]) -> bytes:
    if len(data := file.read(MAX_IN_MEMORY_BYTES + 1)) > MAX_IN_MEMORY_BYTES:
        raise _too_large(f"is or holds a PDF or an inner archive of more than {MAX_IN_MEMORY_BYTES >> 20} MB")
    return data


def _too_large(problem: str) -> Failure:
    return Failure(ErrorCode.TOO_LARGE, f"it {problem}, so it cannot be checked for secrets")
