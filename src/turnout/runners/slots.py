"""A limit on how many runs execute at once, shared fairly between workflows."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

RESERVED_SHARE = 8
"""One slot in this many is kept for workflows that have few."""


class Slots:
    """A semaphore that gives each free slot to the waiting workflow with the fewest.

    Within the last eighth, a workflow gets a slot only if it has fewer than are still free. So of 64 slots the first
    busy workflow gets 56, the next 4, the next 2, and a quiet one does not wait for any of them.
    """

    def __init__(self, limit: int) -> None:
        self._reserved = limit // RESERVED_SHARE
        self._free = limit
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    def has_room(self, workflow_key: str) -> bool:
        return self._free > self._reserved or self._free > self._held[workflow_key]

    @asynccontextmanager
    async def held(self, workflow_key: str) -> AsyncIterator[None]:
        await self.acquire(workflow_key)
        try:
            yield
        finally:
            self.release(workflow_key)

    @asynccontextmanager
    async def released(self, workflow_key: str) -> AsyncIterator[None]:
        """Give a held slot up for the block. One that ends with an exception is unwinding, and does not queue again."""
        self.release(workflow_key)
        try:
            yield
            await self.acquire(workflow_key)
        except BaseException:
            self._take(workflow_key)
            raise

    async def acquire(self, workflow_key: str) -> None:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(workflow_key, deque()).append(granted)
        self._grant()
        try:
            await granted
        except asyncio.CancelledError:
            if not granted.cancelled():
                self.release(workflow_key)
            raise

    def release(self, workflow_key: str) -> None:
        self._free += 1
        self._held[workflow_key] -= 1
        self._grant()

    def _take(self, workflow_key: str) -> None:
        self._free -= 1
        self._held[workflow_key] += 1

    def _grant(self) -> None:
        while self._waiting and self.has_room(key := min(self._waiting, key=self._held.__getitem__)):
            # Taking the key out and putting it back makes workflows with equal shares take turns.
            granted = (queue := self._waiting.pop(key)).popleft()
            if queue:
                self._waiting[key] = queue
            if not granted.cancelled():
                self._take(key)
                granted.set_result(None)
