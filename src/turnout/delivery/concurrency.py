"""Waiting for slow disks, networks and other processes without holding up the runs on the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from turnout.store.home import Home
from turnout.store.locks import Lock

T = TypeVar("T")

# Not the loop's own pool, which a few unreachable hosts would take away from every operation.
_threads = ThreadPoolExecutor(16, thread_name_prefix="turnout-delivery")


async def in_thread(function: Callable[[], T]) -> T:
    """Work that has begun is waited for even when cancelled, so that it never outlives the lock that covers it."""
    work = _threads.submit(function)
    result = asyncio.wrap_future(work)
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        if not work.cancel():
            await asyncio.gather(result, return_exceptions=True)
        raise


@asynccontextmanager
async def turn(home: Home, name: str) -> AsyncIterator[None]:
    """Wait until no other task or process is in a block of this name."""
    pause = 0.01
    while not (lock := Lock.take(home.lock_path(name))):  # noqa: ASYNC110 (the holder may be another process)
        await asyncio.sleep(pause := min(pause * 2, 0.5))
    try:
        yield
    finally:
        lock.release()
