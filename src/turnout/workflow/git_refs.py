"""Reading a workflow's definition as it is at a git ref, without touching the working tree."""

import os
import subprocess
from io import BytesIO
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.snapshot import MAX_TOTAL_BYTES, PLAN, Snapshot, is_definition, verify_size

TIMEOUT_SECONDS = 60
_REGULAR_FILE = b"100"


def snapshot_at(folder: Path, ref: str) -> Snapshot:
    """The definition files that the folder has in the commit that `ref` names."""
    blobs, total = dict[str, bytes](), 0
    for entry in filter(None, _git(folder, ref, "ls-tree", "-r", "-l", "-z", "--end-of-options", ref).split(b"\0")):
        facts, _, path = entry.partition(b"\t")
        mode, _, digest, size = facts.split()
        if not is_definition(name := os.fsdecode(path)):
            continue
        if not mode.startswith(_REGULAR_FILE):
            raise Refusal(ErrorCode.GIT, f"{name} is a link at {ref}. Check that ref out, and give its folder instead.")
        blobs[name], total = digest, total + int(size)
    if PLAN not in blobs:
        raise Refusal(ErrorCode.GIT, f"{folder} has no {PLAN} at {ref}. Name a commit that has this workflow.")
    if total > MAX_TOTAL_BYTES:
        raise Refusal(ErrorCode.TOO_LARGE, f"The workflow's files exceed {MAX_TOTAL_BYTES >> 20} MB at {ref}.")
    stream = BytesIO(_git(folder, ref, "cat-file", "--batch", stdin=b"\n".join(blobs.values()) + b"\n"))
    files = {name: _next_blob(stream) for name in blobs}
    verify_size(files)
    return Snapshot.of(files)


def _next_blob(stream: BytesIO) -> bytes:
    """`git cat-file --batch` writes a line that ends with the size, then the content, and then a line break."""
    size = int(stream.readline().split()[-1])
    return stream.read(size + 1)[:size]


def _git(folder: Path, ref: str, *arguments: str, stdin: bytes = b"") -> bytes:
    problem = f'The git ref "{ref}" cannot be read in {folder}'
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, input=stdin, capture_output=True, timeout=TIMEOUT_SECONDS, check=False
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise Refusal(ErrorCode.GIT, f"{problem}: {error}") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split()).rstrip(".")
        raise Refusal(ErrorCode.GIT, f"{problem} ({said}). Name a branch, a tag or a commit of its repository.")
    return done.stdout
