"""Files for content that is too large for a conversation or for the journal."""

from hashlib import sha256
from pathlib import Path


def spill(folder: Path, data: bytes, suffix: str) -> Path:
    """Write the data to a file and return its path. The file is named after its content, so it is kept once."""
    path = folder / f"{sha256(data).hexdigest()[:16]}{suffix}"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
