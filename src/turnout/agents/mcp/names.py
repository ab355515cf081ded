"""What a model calls an MCP tool."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from hashlib import sha256

MAX_LENGTH = 64


def tool_names(addresses: Sequence[str], taken: Collection[str]) -> dict[str, str]:
    """A distinct name for each "server:tool": the tool's own if that is free, or else server__tool."""
    plain = {address: _acceptable(address.partition(":")[2]) for address in addresses}
    uses = Counter([*taken, *plain.values()])
    names = {}
    for address, name in plain.items():
        if uses[name] > 1:
            name = _acceptable(address.replace(":", "__", 1))
            while name in uses:
                name = f"{name[: MAX_LENGTH - 9]}_{sha256(f'{name} {address}'.encode()).hexdigest()[:8]}"
            uses[name] = 1
        names[address] = name
    return names


def _acceptable(name: str) -> str:
    """The name, cut down to the characters and the length that OpenAI, Anthropic and Google all allow."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (name if re.match(r"[A-Za-z_]", name) else f"_{name}")[:MAX_LENGTH]
