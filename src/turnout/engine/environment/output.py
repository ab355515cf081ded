"""Keeping what a process prints, in bounded space."""

from collections import deque
from collections.abc import Callable


class BoundedOutput:
    """Delivers the first `head` characters of output as they come, and the last `tail` of the rest on `close`."""

    def __init__(self, deliver: Callable[[str], None], *, head: int, tail: int) -> None:
        self._deliver = deliver
        self._head_left = head
        self._tail_limit = tail
        self._tail_pieces: deque[str] = deque()
        self._tail_size = self._dropped = 0

    def write(self, lines: str) -> None:
        # Pieces are kept or dropped whole: a cut could split a secret, which would then not be masked.
        if self._head_left > 0:
            self._head_left -= len(lines)
            self._deliver(lines)
            return
        self._tail_pieces.append(lines)
        self._tail_size += len(lines)
        while self._tail_size - len(self._tail_pieces[0]) >= self._tail_limit:
            size = len(self._tail_pieces.popleft())
            self._tail_size -= size
            self._dropped += size

    def close(self) -> None:
        if self._tail_pieces:
            gap = f"[{self._dropped} characters left out]\n" if self._dropped else ""
            self._deliver(gap + "".join(self._tail_pieces))
