"""How many runs Temporal may give a worker at once. A parent that waits for its children is not counted."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)


class RunPermits(CustomSlotSupplier):
    """A semaphore on the event loop that polls Temporal. Other threads release and lend its permits."""

    def __init__(self, limit: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._free = asyncio.Semaphore(limit)

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        await self._free.acquire()
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        return None  # so every run goes through the task queue, where any worker can get it

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._release()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Let Temporal send one more run during the block. The permit is taken back when one next comes free."""
        self._release()
        try:
            yield
        finally:
            if not self._loop.is_closed():
                asyncio.run_coroutine_threadsafe(self._free.acquire(), self._loop)

    def _release(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._free.release)
