"""How many tokens a request takes. Providers count only after the call, so what is new since then is estimated."""

from dataclasses import dataclass

MIN_REPLY = 256
"""No call is worth making with less room than this for its reply."""
BYTES_PER_TOKEN = 3
"""Prose has about four, and code and JSON about three."""


@dataclass
class TokenCount:
    counted: int = 0
    """The provider's count for the conversation as far as its last reply."""
    new_bytes: int = 0
    all_bytes: int = 0

    def add(self, size: int) -> None:
        self.new_bytes += size
        self.all_bytes += size

    def count(self, tokens: int) -> None:
        if tokens:
            self.counted, self.new_bytes = tokens, 0

    @property
    def tokens(self) -> int:
        # Ollama drops what does not fit and counts only the rest, so a count is not believed below all reason.
        return max(self.counted + self.new_bytes // BYTES_PER_TOKEN, self.all_bytes // 4)

    @property
    def at_most(self) -> int:
        """For money, which unlike an overflow cannot be taken back."""
        return self.counted + self.new_bytes // 2


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")
