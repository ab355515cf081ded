"""How many tokens a request takes. Providers count only after the call, so what is new since then is estimated."""

from dataclasses import dataclass

MIN_REPLY = 256
"""No call is worth making with less room than this for its reply."""
BYTES_PER_TOKEN = 3
"""Prose has about four, and code and JSON about three."""


@dataclass
class TokenCount:
    """The size of a conversation: the provider's last count, and the bytes that have been added since."""

    counted: int = 0
    """The provider's count for the conversation as far as its last reply."""
    new_bytes: int = 0
    all_bytes: int = 0

    def add(self, size: int) -> None:
        self.new_bytes += size
        self.all_bytes += size

    def count(self, tokens: int) -> None:
        """Take the provider's count of everything so far, if it gave one."""
        if tokens:
            self.counted, self.new_bytes = tokens, 0

    @property
    def tokens(self) -> int:
        """The likely size. A server that drops what does not fit counts too few, so the bytes set a lower bound."""
        return max(self.counted + self.new_bytes // BYTES_PER_TOKEN, self.all_bytes // 4)

    @property
    def at_most(self) -> int:
        """A cautious estimate, for reserving money: an overflow can be retried, but overspending cannot be undone."""
        return self.counted + self.new_bytes // 2


def utf8(text: str) -> bytes:
    """The text's bytes, with "?" for anything that UTF-8 cannot encode."""
    return text.encode(errors="replace")
